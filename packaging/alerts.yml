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
          summary: "NB has lost much that instances need. If nobody meant that, run: ovndb-ocf undo"
      - alert: OVNDBBrakeHeld
        expr: ovndb_brake_held == 1
        labels: {severity: critical}
        annotations:
          summary: "The brake holds northd, so no network change takes effect. Run: ovndb-ocf undo, or: ovndb-ocf brake release"
      - alert: OVNDBCritical
        expr: ovndb_status_level >= 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "OVN does not work, or has lost data."
      - alert: OVNDBPacemakerDown
        expr: ovndb_pacemaker_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Pacemaker does not answer on this controller."
      - alert: OVNDBPossibleLoss
        expr: ovndb_open_loss == 1
        labels: {severity: warning}
        annotations:
          summary: "NB has had a small loss, or one that may be a tenant's teardown. See: ovndb-ocf losses"
      - alert: OVNDBLostWrites
        expr: ovndb_lost_rows > 0
        labels: {severity: critical}
        annotations:
          summary: "Acknowledged writes to {{ $value }} rows were lost, and {{ $labels.node }} keeps them. See: ovndb-ocf status"
      - alert: OVNDBFormerMasterUnchecked
        expr: ovndb_possible_loss == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A master has crashed and not returned, so nothing tells whether its last writes were lost."
      - alert: OVNDBFileDamaged
        expr: ovndb_file_damaged == 1
        labels: {severity: critical}
        annotations:
          summary: "The file of {{ $labels.db }} is damaged, so a restart would lose data."
      - alert: OVNDBFileWasDamaged
        expr: time() - ovndb_event_timestamp_seconds{kind="damage"} < 3600
        labels: {severity: critical}
        annotations:
          summary: "A database's file was found damaged. Check the disk, and see: ovndb-ocf events"
      - alert: OVNDBDiskFull
        expr: ovndb_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "The disk on {{ $labels.node }} is full, so its databases take no writes."
      - alert: OVNDBDiskLow
        expr: ovndb_disk_low == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk on {{ $labels.node }} is nearly full."
      - alert: OVNDBUnmonitored
        expr: ovndb_unmonitored == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "A node is in maintenance or has stopped reporting, so nothing would fail over."
      - alert: OVNDBUnguarded
        expr: ovndb_unguarded == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A node runs the shell agent, which promotes any copy."
      - alert: OVNDBFrequentFailovers
        expr: changes(ovndb_failover_term[1h]) > 4
        labels: {severity: warning}
        annotations:
          summary: "The master has changed more than four times in an hour."
      - alert: OVNDBSnapshotFailed
        expr: ovndb_snapshot_failed == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Snapshots fail on {{ $labels.node }}."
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
          summary: "The Raft cluster of {{ $labels.db }} has a member that is dead, down or unfit."
      - alert: OVNDBRaftMemberFault
        expr: ovndb_raft_member_fault == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The member {{ $labels.member }} of {{ $labels.db }} has a fault that it cannot repair."
      - alert: OVNDBRaftElections
        expr: delta(ovndb_raft_term[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "The Raft cluster of {{ $labels.db }} keeps electing; its election timer may be too short."
      - alert: OVNDBRaftLagging
        expr: ovndb_raft_lag_entries > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The member {{ $labels.member }} of {{ $labels.db }} does not keep up."
      - alert: OVNDBRaftLogLong
        expr: ovndb_raft_log_entries > 100000 and changes(ovndb_raft_compaction_index[1d]) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The Raft log of {{ $labels.db }} is long, and is not being compacted."
      - alert: OVNDBMetricsStale
        expr: time() - ovndb_metrics_timestamp_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: "The metrics of OVN's databases are no longer written."
      - alert: OVNDBMetricsMissing
        expr: absent(ovndb_metrics_timestamp_seconds) or max_over_time(ovndb_metrics_timestamp_seconds[1d]) unless ovndb_metrics_timestamp_seconds
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The metrics of OVN's databases no longer arrive."
  - name: ovndb-ocf-checks
    rules:
      - alert: OVNDBNorthdStalled
        expr: ovndb_northd_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Changes to networks do not take effect: northd does not carry them from NB to SB."
      - alert: OVNDBCertificateFault
        expr: ovndb_certificate_fault == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.file }} has expired, cannot be read, or does not fit its key."
      - alert: OVNDBCertificateExpiring
        expr: ovndb_certificate_expiry_timestamp_seconds - time() < 30 * 86400 unless ovndb_certificate_fault == 1
        labels: {severity: warning}
        annotations:
          summary: "The certificate in {{ $labels.file }} expires within 30 days."
      - alert: OVNDBRelayCutOff
        expr: ovndb_relay_cut_off == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The relay at {{ $labels.relay }} serves old rows."
      - alert: OVNDBProbeDrops
        expr: ovndb_probe_too_short == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A short inactivity probe keeps dropping a busy client."
      - alert: OVNDBNeutronDiffers
        expr: ovndb_neutron_differences > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} rows of NB differ from Neutron ({{ $labels.state }}). Run: ovndb-ocf neutron check"
      - alert: OVNDBNeutronSuspect
        expr: ovndb_neutron_suspect == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Neutron's database looks blank or restored. Do not run its sync tool."
      - alert: OVNDBNeutronUnchecked
        expr: ovndb_neutron_unchecked == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "This node cannot compare NB with Neutron, so it mends no loss."
      - alert: OVNDBStaleChassis
        expr: ovndb_stale_chassis > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "SB has {{ $value }} stale chassis ({{ $labels.reason }})."
      # Both go by the least of each day, so a peak is no growth, and neither is a single step.
      - alert: OVNDBTableGrowing
        expr: >-
          min_over_time(ovndb_table_rows{table=~"MAC_Binding|FDB"}[1d]) > 10000
          and min_over_time(ovndb_table_rows{table=~"MAC_Binding|FDB"}[1d]) > 1.02 * min_over_time(ovndb_table_rows{table=~"MAC_Binding|FDB"}[1d] offset 1d)
          and min_over_time(ovndb_table_rows{table=~"MAC_Binding|FDB"}[1d] offset 1d) > 1.02 * min_over_time(ovndb_table_rows{table=~"MAC_Binding|FDB"}[1d] offset 2d)
          and min_over_time(ovndb_table_rows{table=~"MAC_Binding|FDB"}[1d] offset 2d) > 1.02 * min_over_time(ovndb_table_rows{table=~"MAC_Binding|FDB"}[1d] offset 3d)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has grown on three days running, to {{ $value }} rows."
      - alert: OVNDBMemoryGrowing
        expr: >-
          min_over_time(ovndb_server_memory_bytes[1d]) > 1e9
          and min_over_time(ovndb_server_memory_bytes[1d]) > 1.05 * min_over_time(ovndb_server_memory_bytes[1d] offset 1d)
          and min_over_time(ovndb_server_memory_bytes[1d] offset 1d) > 1.05 * min_over_time(ovndb_server_memory_bytes[1d] offset 2d)
          and min_over_time(ovndb_server_memory_bytes[1d] offset 2d) > 1.05 * min_over_time(ovndb_server_memory_bytes[1d] offset 3d)
        labels: {severity: warning}
        annotations:
          summary: "The memory of the server of {{ $labels.db }} has grown on three days running."
      - alert: OVNDBRecorderStopped
        expr: ovndb_recorder_stopped == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nothing on this node records the journal or works the brake."
      - alert: OVNDBBrakeUnarmed
        expr: ovndb_brake_unarmed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The brake is on, but this node would not notice a loss."
      - alert: OVNDBJournalPaused
        expr: ovndb_journal_paused == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The journal has no room, so changes may not be there to undo."
      - alert: OVNDBBackupLate
        expr: ovndb_backup_late == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The backup lacks this node's latest writes."
      - alert: OVNDBBackupUnverified
        expr: time() - ovndb_backup_verified_timestamp_seconds > 8 * 86400
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "The backup has not been verified for over a week. Run: ovndb-ocf backup verify"
