# Every alert fires for an instance that has every fault, and none for a healthy one.
rule_files: [../../../../packaging/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'ovndb_master_present{instance="sick"}', values: 0x400}
      - {series: 'ovndb_master_present{instance="well"}', values: 1x400}
      - {series: 'ovndb_copy_refused{instance="sick"}', values: 1x400}
      - {series: 'ovndb_copy_refused{instance="well"}', values: 0x400}
      - {series: 'ovndb_follower_in_sync{instance="sick"}', values: 0x400}
      - {series: 'ovndb_follower_in_sync{instance="well"}', values: 1x400}
      - {series: 'ovndb_collapse{instance="sick"}', values: 1x400}
      - {series: 'ovndb_collapse{instance="well"}', values: 0x400}
      - {series: 'ovndb_snapshot_timestamp_seconds{instance="sick"}', values: 0x400}
      - {series: 'ovndb_snapshot_timestamp_seconds{instance="well"}', values: 0x400}
      - {series: 'ovndb_snapshot_current{instance="sick"}', values: 0x400}
      - {series: 'ovndb_snapshot_current{instance="well"}', values: 1x400}
      - {series: 'ovndb_throwaway_storage{instance="sick"}', values: 1x400}
      - {series: 'ovndb_throwaway_storage{instance="well"}', values: 0x400}
      - {series: 'ovndb_raft_clusters{instance="sick"}', values: 2x400}
      - {series: 'ovndb_raft_clusters{instance="well"}', values: 1x400}
      - {series: 'ovndb_raft_quorum{instance="sick"}', values: 0x400}
      - {series: 'ovndb_raft_quorum{instance="well"}', values: 1x400}
      - {series: 'ovndb_raft_problems{instance="sick"}', values: 1x400}
      - {series: 'ovndb_raft_problems{instance="well"}', values: 0x400}
      - {series: 'ovndb_raft_member_fault{instance="sick"}', values: 1x400}
      - {series: 'ovndb_raft_member_fault{instance="well"}', values: 0x400}
      - {series: 'ovndb_raft_term{instance="sick"}', values: 1+1x400}
      - {series: 'ovndb_raft_term{instance="well"}', values: 7x400}
      - {series: 'ovndb_raft_lag_entries{instance="sick"}', values: 1001x400}
      - {series: 'ovndb_raft_lag_entries{instance="well"}', values: 1000x400}
      - {series: 'ovndb_raft_log_entries{instance="sick"}', values: 100001x400}
      - {series: 'ovndb_raft_log_entries{instance="well"}', values: 100000x400}
      - {series: 'ovndb_raft_compaction_index{instance="sick"}', values: 9x400}
      - {series: 'ovndb_raft_compaction_index{instance="well"}', values: 9x400}
      - {series: 'ovndb_metrics_timestamp_seconds{instance="sick"}', values: 0x400}
      - {series: 'ovndb_metrics_timestamp_seconds{instance="well"}', values: 21600x400}
      - {series: 'ovndb_status_level{instance="sick"}', values: 2x400}
      - {series: 'ovndb_status_level{instance="well"}', values: 1x400}
      - {series: 'ovndb_pacemaker_up{instance="sick"}', values: 0x400}
      - {series: 'ovndb_pacemaker_up{instance="well"}', values: 1x400}
      - {series: 'ovndb_file_damaged{instance="sick"}', values: 1x400}
      - {series: 'ovndb_file_damaged{instance="well"}', values: 0x400}
      - {series: 'ovndb_disk_full{instance="sick"}', values: 1x400}
      - {series: 'ovndb_disk_full{instance="well"}', values: 0x400}
      - {series: 'ovndb_disk_low{instance="sick"}', values: 1x400}
      - {series: 'ovndb_disk_low{instance="well"}', values: 0x400}
      - {series: 'ovndb_unmonitored{instance="sick"}', values: 1x400}
      - {series: 'ovndb_unmonitored{instance="well"}', values: 0x400}
      - {series: 'ovndb_unguarded{instance="sick"}', values: 1x400}
      - {series: 'ovndb_unguarded{instance="well"}', values: 0x400}
      - {series: 'ovndb_snapshot_failed{instance="sick"}', values: 1x400}
      - {series: 'ovndb_snapshot_failed{instance="well"}', values: 0x400}
      - {series: 'ovndb_failover_term{instance="sick"}', values: 1+1x400}
      - {series: 'ovndb_failover_term{instance="well"}', values: 7x400}
      - {series: 'ovndb_open_loss{instance="sick"}', values: 1x400}
      - {series: 'ovndb_open_loss{instance="well"}', values: 0x400}
      - {series: 'ovndb_event_timestamp_seconds{instance="sick",kind="damage"}', values: 21000x400}
      - {series: 'ovndb_event_timestamp_seconds{instance="well",kind="damage"}', values: 0x400}
      - {series: 'ovndb_lost_rows{instance="sick"}', values: 104x400}
      - {series: 'ovndb_possible_loss{instance="sick"}', values: 1x400}
      - {series: 'ovndb_possible_loss{instance="well"}', values: 0x400}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 6h
        exp_samples: [{labels: '{instance="sick"}', value: 27}]
      - expr: count by (alertname) (ALERTS{alertstate="firing",severity="critical"})
        eval_time: 6h
        exp_samples:
          - {labels: '{alertname="OVNDBNoMaster"}', value: 1}
          - {labels: '{alertname="OVNDBCollapse"}', value: 1}
          - {labels: '{alertname="OVNDBCritical"}', value: 1}
          - {labels: '{alertname="OVNDBPacemakerDown"}', value: 1}
          - {labels: '{alertname="OVNDBLostWrites"}', value: 1}
          - {labels: '{alertname="OVNDBFileDamaged"}', value: 1}
          - {labels: '{alertname="OVNDBFileWasDamaged"}', value: 1}
          - {labels: '{alertname="OVNDBDiskFull"}', value: 1}
          - {labels: '{alertname="OVNDBUnmonitored"}', value: 1}
          - {labels: '{alertname="OVNDBUnguarded"}', value: 1}
          - {labels: '{alertname="OVNDBRaftSplit"}', value: 1}
          - {labels: '{alertname="OVNDBRaftNoQuorum"}', value: 1}
          - {labels: '{alertname="OVNDBRaftMemberFault"}', value: 1}
          - {labels: '{alertname="OVNDBMetricsStale"}', value: 1}
  # One controller's metrics stop arriving after ten minutes, and the other's after an hour.
  - interval: 1m
    input_series:
      - {series: 'ovndb_metrics_timestamp_seconds{instance="first"}', values: 0+60x10}
      - {series: 'ovndb_metrics_timestamp_seconds{instance="second"}', values: 0+60x60}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing",severity="critical"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertstate="firing",severity="critical"})
        eval_time: 30m
        exp_samples: [{labels: '{instance="first"}', value: 1}]
      - expr: count(ALERTS{alertstate="firing",severity="critical"})
        eval_time: 26h
        exp_samples: [{labels: '{}', value: 1}]
  # A member's alerts name it, and pass over a fault or a lag that soon ends.
  - interval: 1m
    input_series:
      - {series: 'ovndb_raft_member_fault{db="nb",member="192.0.2.1"}', values: 1x20}
      - {series: 'ovndb_raft_member_fault{db="nb",member="192.0.2.2"}', values: 0x8 1 1 0x10}
      - {series: 'ovndb_raft_lag_entries{db="sb",member="192.0.2.3"}', values: 5000x20}
      - {series: 'ovndb_raft_lag_entries{db="sb",member="192.0.2.2"}', values: 0x6 5000x3 0x10}
    alert_rule_test:
      - alertname: OVNDBRaftMemberFault
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, db: nb, member: 192.0.2.1}
            exp_annotations: {summary: The member 192.0.2.1 of nb has a fault that it cannot repair.}
      - alertname: OVNDBRaftLagging
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, db: sb, member: 192.0.2.3}
            exp_annotations: {summary: The member 192.0.2.3 of sb does not keep up.}
  # A rolling restart costs three elections, and a cluster that is created anew begins at term 1.
  - interval: 1m
    input_series:
      - {series: 'ovndb_raft_term{db="sb"}', values: 1+1x20}
      - {series: 'ovndb_raft_term{db="nb"}', values: 7x10 8 9 10x8}
      - {series: 'ovndb_raft_term{db="ic-nb"}', values: 900x10 1x10}
    alert_rule_test:
      - alertname: OVNDBRaftElections
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, db: sb}
            exp_annotations: {summary: The Raft cluster of sb keeps electing; its election timer may be too short.}
  # A long log is no fault while it is compacted at least once a day.
  - interval: 1m
    input_series:
      - {series: 'ovndb_raft_log_entries{db="nb"}', values: 200000x1600}
      - {series: 'ovndb_raft_compaction_index{db="nb"}', values: 9x10 5000x1590}
    alert_rule_test:
      - alertname: OVNDBRaftLogLong
        eval_time: 24h
        exp_alerts: []
      - alertname: OVNDBRaftLogLong
        eval_time: 26h
        exp_alerts:
          - exp_labels: {severity: warning, db: nb}
            exp_annotations: {summary: "The Raft log of nb is long, and is not being compacted."}
  - interval: 1m
    input_series:
      - {series: ovndb_brake_held, values: 0 1x20}
      - {series: ovndb_brake_unarmed, values: 1x3 0x17}
      - {series: ovndb_journal_paused, values: 1x20}
      - {series: 'ovndb_backup_late{place="/mnt"}', values: 1x20}
      - {series: 'ovndb_backup_verified_timestamp_seconds{place="/mnt"}', values: -690000x1500}
    alert_rule_test:
      - alertname: OVNDBBrakeHeld
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The brake holds northd, so no network change takes effect. Run: ovndb-ocf undo, or: ovndb-ocf brake release"}
      - {alertname: OVNDBBrakeUnarmed, eval_time: 3m, exp_alerts: []}
      - alertname: OVNDBJournalPaused
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The journal has no room, so changes may not be there to undo."}
      - alertname: OVNDBBackupLate
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, place: /mnt}
            exp_annotations: {summary: "The backup lacks this node's latest writes."}
      - {alertname: OVNDBBackupUnverified, eval_time: 24h, exp_alerts: []}
      - alertname: OVNDBBackupUnverified
        eval_time: 25h
        exp_alerts:
          - exp_labels: {severity: warning, place: /mnt}
            exp_annotations: {summary: "The backup has not been verified for over a week. Run: ovndb-ocf backup verify"}
