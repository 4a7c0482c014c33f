groups:
  - name: ubtools
    rules:
      - alert: UBCritical
        expr: ub_health_finding{severity="critical"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.check }} at {{ $labels.where }}"
          description: "Run 'ubtools health' on {{ $labels.instance }} for the evidence and what to do."
      - alert: UBWarning
        expr: ub_health_finding{severity="warning"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.check }} at {{ $labels.where }}"
          description: "Run 'ubtools health' on {{ $labels.instance }} for the evidence and what to do."
      # A link that fails now and then is up at most readings.
      - alert: UBLinkKeepsFailing
        expr: increase(ub_port_link_downs_total[1h]) > 2 unless ub_port_acknowledged == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }}:{{ $labels.port }} went down several times within an hour"
      - alert: UBHealthUnknown
        expr: ub_health_status == 3
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The fabric's health cannot be told on {{ $labels.instance }}"
      - alert: UBMetricsStale
        expr: time() - ub_last_run_timestamp_seconds > 600
        labels:
          severity: warning
        annotations:
          summary: "ubtools-metrics has not run on {{ $labels.instance }} for 10 minutes"
