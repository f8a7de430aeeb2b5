# Retries a download while its failure is transient (exit code 75), and fails immediately on any other exit code.
#   tiphys run examples/retries.yaml -p outages=9
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: retries-
spec:
  entrypoint: download
  arguments:
    parameters:
      - { name: outages, value: "2" }
  templates:
    - name: download
      retryStrategy:
        limit: 3
        expression: lastRetry.exitCode == "75"
        backoff: { duration: 500ms, factor: 2 }
      script:
        image: alpine:3.22
        env:
          - { name: ATTEMPT, value: "{{retries}}" }
          - { name: OUTAGES, value: "{{workflow.parameters.outages}}" }
        command: [sh, -e]
        source: |
          if [ "$ATTEMPT" -lt "$OUTAGES" ]; then
            echo "503 Service Unavailable" | tee /dev/termination-log
            exit 75
          fi
          echo "downloaded on attempt $((ATTEMPT + 1))"
