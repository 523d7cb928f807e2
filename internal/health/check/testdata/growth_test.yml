rule_files: [../../../../packaging/alerts.yml]
evaluation_interval: 1h
tests:
  # Steady growth fires. One step, a daily peak, a small table and the tenants' own tables do not.
  - interval: 1h
    input_series:
      - {series: 'ovndb_table_rows{instance="sick",table="MAC_Binding"}', values: 20000+100x96}
      - {series: 'ovndb_table_rows{instance="step",table="MAC_Binding"}', values: 20000x40 90000x56}
      - {series: 'ovndb_table_rows{instance="small",table="FDB"}', values: 10+10x96}
      - {series: 'ovndb_table_rows{instance="tenants",table="Port_Binding"}', values: 20000+100x96}
      - {series: 'ovndb_server_memory_bytes{instance="sick"}', values: 1000000000+10000000x96}
      - {series: 'ovndb_server_memory_bytes{instance="peaks"}', values: 2e9+1e8x23 2e9+2e8x23 2e9+3e8x23 2e9+4e8x24}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing",instance!=""})
        eval_time: 95h
        exp_samples:
          - {labels: '{alertname="OVNDBTableGrowing",instance="sick"}', value: 1}
          - {labels: '{alertname="OVNDBMemoryGrowing",instance="sick"}', value: 1}
