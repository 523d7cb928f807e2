rule_files: [../../../../packaging/alerts.yml]
evaluation_interval: 1m
tests:
  # Each alert fires for a fault that stays, and none for one that passes within a minute.
  - interval: 1m
    input_series:
      - {series: 'ovndb_northd_stalled{instance="sick"}', values: 1x20}
      - {series: 'ovndb_northd_stalled{instance="well"}', values: 0x19 1}
      - {series: 'ovndb_certificate_fault{instance="sick",file="old"}', values: 1x20}
      - {series: 'ovndb_certificate_fault{instance="sick",file="short"}', values: 0x20}
      - {series: 'ovndb_certificate_fault{instance="well",file="new"}', values: 0x19 1}
      - {series: 'ovndb_certificate_expiry_timestamp_seconds{instance="sick",file="old"}', values: 0x20}
      - {series: 'ovndb_certificate_expiry_timestamp_seconds{instance="sick",file="short"}', values: 2500000x20}
      - {series: 'ovndb_certificate_expiry_timestamp_seconds{instance="well",file="new"}', values: 2700000x20}
      - {series: 'ovndb_relay_cut_off{instance="sick"}', values: 1x20}
      - {series: 'ovndb_relay_cut_off{instance="well"}', values: 0x19 1}
      - {series: 'ovndb_probe_too_short{instance="sick"}', values: 1x20}
      - {series: 'ovndb_probe_too_short{instance="well"}', values: 0x19 1}
      - {series: 'ovndb_stale_chassis{instance="sick"}', values: 3x20}
      - {series: 'ovndb_stale_chassis{instance="well"}', values: 0x19 1}
      - {series: 'ovndb_neutron_differences{instance="sick"}', values: 1x20}
      - {series: 'ovndb_neutron_differences{instance="well"}', values: 0x19 1}
      - {series: 'ovndb_neutron_suspect{instance="sick"}', values: 1x20}
      - {series: 'ovndb_neutron_suspect{instance="well"}', values: 0x19 1}
      - {series: 'ovndb_neutron_unchecked{instance="sick"}', values: 1x20}
      - {series: 'ovndb_neutron_unchecked{instance="well"}', values: 0x19 1}
      - {series: 'ovndb_recorder_stopped{instance="sick"}', values: 1x20}
      - {series: 'ovndb_recorder_stopped{instance="well"}', values: 0x19 1}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing",instance!=""})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="OVNDBNorthdStalled",instance="sick"}', value: 1}
          - {labels: '{alertname="OVNDBCertificateFault",instance="sick"}', value: 1}
          - {labels: '{alertname="OVNDBCertificateExpiring",instance="sick"}', value: 1}
          - {labels: '{alertname="OVNDBRelayCutOff",instance="sick"}', value: 1}
          - {labels: '{alertname="OVNDBProbeDrops",instance="sick"}', value: 1}
          - {labels: '{alertname="OVNDBStaleChassis",instance="sick"}', value: 1}
          - {labels: '{alertname="OVNDBNeutronDiffers",instance="sick"}', value: 1}
          - {labels: '{alertname="OVNDBNeutronSuspect",instance="sick"}', value: 1}
          - {labels: '{alertname="OVNDBNeutronUnchecked",instance="sick"}', value: 1}
          - {labels: '{alertname="OVNDBRecorderStopped",instance="sick"}', value: 1}
