# Prometheus alert rules for predictd, to adjust to your load. docs/monitoring.md has the scrape job and the metrics.
groups:
  - name: predictd
    rules:
      - alert: PredictdDown
        expr: up{job="predictd"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: PredictdRestarting
        expr: resets(predictd_uptime_seconds[30m]) >= 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting, which ends its episodes."

      - alert: PredictdOverloaded
        expr: >
          sum without (cause) (rate(predictd_request_errors_total{cause=~"overloaded|timed_out"}[5m]))
          / rate(predictd_requests_total[5m]) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of the requests to {{ $labels.model }} are refused or late."

      - alert: PredictdFailing
        expr: increase(predictd_errors_total{cause="system"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is short of memory or descriptors."

      - alert: PredictdBadRequests
        expr: rate(predictd_errors_total{cause=~"bad_.*|unknown_model"}[5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Clients of {{ $labels.instance }} keep getting {{ $labels.cause }}."

      - alert: PredictdSlowQueue
        expr: histogram_quantile(0.99, rate(predictd_queue_seconds_bucket[5m])) > 0.005
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the requests to {{ $labels.model }} wait more than 5 ms."

      # Connections fill one worker before they spread, so one busy worker is no cause for alarm.
      - alert: PredictdWorkersBusy
        expr: >
          min without (worker) (rate(predictd_worker_busy_seconds_total{worker!="http"}[5m])) > 0.8
          or rate(predictd_worker_busy_seconds_total{worker="http"}[5m]) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Every worker of {{ $labels.instance }}, or its HTTP thread, is over 80% busy."

      - alert: PredictdNearlyFull
        expr: >
          sum without (worker) (predictd_connections) / predictd_max_connections > 0.9
          or predictd_episodes / predictd_max_episodes > 0.9
          or predictd_episode_bytes / predictd_max_episode_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at 90% of its limit on connections or episodes."

      - alert: PredictdDroppingConnections
        expr: rate(predictd_connections_dropped_total{cause!="unavailable"}[5m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps dropping connections as {{ $labels.cause }}. Its log names them."

      - alert: PredictdReloadFailed
        expr: predictd_last_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new settings or models, and would fail to start with them."

      - alert: PredictdPublishFailed
        expr: increase(predictd_publishes_total{result="failed"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a new version, and serves the one before."
