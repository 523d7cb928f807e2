# Every alert fires for an instance that has every fault, and none for a healthy one.
rule_files: [../../../packaging/alerts.yml]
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
      - {series: 'ovndb_event_timestamp_seconds{instance="sick",kind="loss"}', values: 21000x400}
      - {series: 'ovndb_event_timestamp_seconds{instance="well",kind="loss"}', values: 0x400}
      - {series: 'ovndb_event_timestamp_seconds{instance="sick",kind="damage"}', values: 21000x400}
      - {series: 'ovndb_event_timestamp_seconds{instance="well",kind="damage"}', values: 0x400}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 6h
        exp_samples: [{labels: '{instance="sick"}', value: 21}]
      - expr: count by (alertname) (ALERTS{alertstate="firing",severity="critical"})
        eval_time: 6h
        exp_samples:
          - {labels: '{alertname="OVNDBNoMaster"}', value: 1}
          - {labels: '{alertname="OVNDBCollapse"}', value: 1}
          - {labels: '{alertname="OVNDBCritical"}', value: 1}
          - {labels: '{alertname="OVNDBPacemakerDown"}', value: 1}
          - {labels: '{alertname="OVNDBPossibleLoss"}', value: 1}
          - {labels: '{alertname="OVNDBFileDamaged"}', value: 1}
          - {labels: '{alertname="OVNDBFileWasDamaged"}', value: 1}
          - {labels: '{alertname="OVNDBDiskFull"}', value: 1}
          - {labels: '{alertname="OVNDBUnmonitored"}', value: 1}
          - {labels: '{alertname="OVNDBUnguarded"}', value: 1}
          - {labels: '{alertname="OVNDBRaftSplit"}', value: 1}
          - {labels: '{alertname="OVNDBRaftNoQuorum"}', value: 1}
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
