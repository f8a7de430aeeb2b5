# Prometheus alerting rules for a scrape job named `tiphys`.
groups:
  - name: tiphys
    rules:
      # A replica reports this gauge only after it becomes ready.
      - alert: TiphysDown
        expr: absent(tiphys_temporal_up{job="tiphys"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of Tiphys is ready
          description: Running steps go on, but no new one starts. Read the log of the controller's pods.
      - alert: TiphysCannotReachTemporal
        expr: tiphys_temporal_up{job="tiphys"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} gets no answer from Temporal"
          description: Workflows wait until it does. Check Temporal, and whether the credentials have expired.
      - alert: TiphysStatusNotWritten
        expr: tiphys_oldest_unwritten_status_seconds{job="tiphys"} > 60
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write a Workflow's status"
          description: The API server or an admission webhook refuses the write. The log has its answer.
      - alert: TiphysFallingBehind
        expr: max by (job) (tiphys_temporal_backlog_age_seconds{job="tiphys"}) > 30
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Work waits {{ $value | humanizeDuration }} for a replica
          description: Add replicas, or give them more CPU.
      - alert: TiphysKubernetesRequestsFailing
        expr: |
          sum by (job) (rate(argo_workflows_k8s_request_total{job="tiphys", status_code=~"0|401|429|5.."}[5m]))
            / sum by (job) (rate(argo_workflows_k8s_request_total{job="tiphys"}[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to Kubernetes fail"
          description: The API server is away or overloaded, or does not accept the controller's token.
      - alert: TiphysHistoryNearLimit
        expr: tiphys_largest_history_bytes{job="tiphys"} > 40e6
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A run's history in Temporal has reached {{ $value | humanize }}B
          description: Temporal ends a run at 50 MB by default. Split the workflow, or raise limit.historySize.error.
      - alert: TiphysCronWorkflowFailing
        # A counter has no series until its first error, which `increase` would miss.
        expr: |
          argo_workflows_error_count{job="tiphys"} > argo_workflows_error_count{job="tiphys"} offset 15m
            or (argo_workflows_error_count{job="tiphys"} unless argo_workflows_error_count{job="tiphys"} offset 15m)
        labels: { severity: warning }
        annotations:
          summary: A CronWorkflow has met a {{ $labels.cause }}
          description: Its status.conditions have the message.
