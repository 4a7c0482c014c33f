rule_files:
  - ../../packaging/prometheus/ubtools.rules.yml
tests:
  - interval: 1m
    input_series:
      - series: ub_health_finding{instance="h",check="link-down",severity="critical",where="a:1 b:2"}
        values: _ 1 stale
      - series: ub_health_finding{instance="h",check="link-width",severity="warning",where="a:3 b:4"}
        values: 1x10
      - series: ub_port_link_downs_total{instance="h",node="a",port="1"}
        values: 7x20 8x10 9x10 10x10
      # What is acknowledged raises no alert.
      - series: ub_health_finding{instance="h",check="link-flap",severity="critical",where="a:5 b:6"}
        values: 0x50
      - series: ub_port_link_downs_total{instance="h",node="a",port="5"}
        values: 0+1x50
      - series: ub_port_acknowledged{instance="h",node="a",port="5"}
        values: 1x50
      - series: ub_health_status{instance="h"}
        values: 0 3x20
      - series: ub_last_run_timestamp_seconds{instance="h"}
        values: 0+60x5 300x20
    alert_rule_test:
      - {eval_time: 0m, alertname: UBCritical}
      - eval_time: 1m
        alertname: UBCritical
        exp_alerts:
          - exp_labels: {instance: h, check: link-down, severity: critical, where: "a:1 b:2"}
            exp_annotations:
              summary: link-down at a:1 b:2
              description: Run 'ubtools health' on h for the evidence and what to do.
      - {eval_time: 4m, alertname: UBWarning}
      - eval_time: 6m
        alertname: UBWarning
        exp_alerts:
          - exp_labels: {instance: h, check: link-width, severity: warning, where: "a:3 b:4"}
            exp_annotations:
              summary: link-width at a:3 b:4
              description: Run 'ubtools health' on h for the evidence and what to do.
      - {eval_time: 25m, alertname: UBLinkKeepsFailing}
      - eval_time: 50m
        alertname: UBLinkKeepsFailing
        exp_alerts:
          - exp_labels: {instance: h, node: a, port: "1", severity: warning}
            exp_annotations: {summary: "a:1 went down several times within an hour"}
      - {eval_time: 5m, alertname: UBHealthUnknown}
      - eval_time: 12m
        alertname: UBHealthUnknown
        exp_alerts:
          - exp_labels: {instance: h, severity: warning}
            exp_annotations: {summary: "The fabric's health cannot be told on h"}
      - {eval_time: 14m, alertname: UBMetricsStale}
      - eval_time: 16m
        alertname: UBMetricsStale
        exp_alerts:
          - exp_labels: {instance: h, severity: warning}
            exp_annotations: {summary: ubtools-metrics has not run on h for 10 minutes}
