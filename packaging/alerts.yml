# Prometheus rules for "ovndb-ocf metrics". For each alert, run "ovndb-ocf status" on the instance.
groups:
  - name: ovndb-ocf
    rules:
      - alert: OVNDBNoMaster
        expr: ovndb_master_present == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "OVN's databases have no master, so no network can be changed."
      - alert: OVNDBCopyRefused
        expr: ovndb_copy_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The copy on {{ $labels.node }} is refused ({{ $labels.reason }})."
      - alert: OVNDBFollowerOutOfSync
        expr: ovndb_follower_in_sync == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} does not replicate from the master."
      - alert: OVNDBCollapse
        expr: ovndb_collapse == 1
        labels: {severity: critical}
        annotations:
          summary: "NB has lost most of its rows. Copy the database files before they are compacted."
      - alert: OVNDBSnapshotOld
        expr: time() - ovndb_snapshot_timestamp_seconds > 3 * 3600 and ovndb_snapshot_current == 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "The databases have changed, and the newest snapshot is hours old."
      - alert: OVNDBThrowawayStorage
        expr: ovndb_throwaway_storage == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The databases or their snapshots would go with the container."
      - alert: OVNDBRaftSplit
        expr: ovndb_raft_clusters > 1
        labels: {severity: critical}
        annotations:
          summary: "More than one Raft cluster answers for {{ $labels.db }}."
      - alert: OVNDBRaftNoQuorum
        expr: ovndb_raft_quorum == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The Raft cluster of {{ $labels.db }} has no quorum."
      - alert: OVNDBRaftDegraded
        expr: ovndb_raft_problems > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The Raft cluster of {{ $labels.db }} has a ghost, or a member that is down."
      - alert: OVNDBMetricsStale
        expr: time() - ovndb_metrics_timestamp_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "The metrics of OVN's databases are no longer written."
