# A report that runs every night and can also be submitted manually. The mutex serializes scheduled and manual runs,
# which concurrencyPolicy cannot do. A local run ignores the CronWorkflow, and runs the Workflow at the end of the file.
#   tiphys run examples/nightly-report.yaml
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: sales-report
spec:
  entrypoint: report
  synchronization:
    mutexes:
      - name: sales-report
  templates:
    - name: report
      steps:
        - - name: export
            template: export
        - - name: summarise
            template: summarise
            arguments:
              artifacts:
                - { name: orders, from: "{{steps.export.outputs.artifacts.orders}}" }

    # A real report would query a database here.
    - name: export
      script:
        image: alpine:3.22
        command: [sh, -e]
        source: |
          printf '%s\n' north,120 south,80 north,45 >/tmp/orders.csv
      outputs:
        artifacts:
          - { name: orders, path: /tmp/orders.csv }

    - name: summarise
      inputs:
        artifacts:
          - { name: orders, path: /tmp/orders.csv }
      script:
        image: alpine:3.22
        command: [sh, -e]
        source: |
          awk -F, '{ sold[$1] += $2 } END { for (region in sold) print region, sold[region] }' /tmp/orders.csv | sort
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: nightly-report
spec:
  schedules: ["30 3 * * *"]
  timezone: Europe/Athens
  concurrencyPolicy: Forbid
  # A scheduled run that was missed during an outage still starts, if it is less than four hours late.
  startingDeadlineSeconds: 14400
  workflowSpec:
    workflowTemplateRef: { name: sales-report }
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: report-by-hand-
spec:
  workflowTemplateRef: { name: sales-report }
