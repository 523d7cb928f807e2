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
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 6h
        exp_samples: [{labels: '{instance="sick"}', value: 10}]
