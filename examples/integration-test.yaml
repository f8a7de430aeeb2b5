# Starts a service as a daemon, and tests it once it is ready. The daemon stops when the workflow completes.
# Its page comes from a ConfigMap, which a local run reads from its input files.
#   tiphys run examples/integration-test.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: service-pages
data:
  health.json: '{"status": "ok"}'
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: integration-test-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: service
            template: service
        - - name: test
            template: test
            arguments:
              parameters:
                - { name: url, value: "http://{{steps.service.ip}}:18080/health.json" }

    - name: service
      daemon: true
      volumes:
        - { name: pages, configMap: { name: service-pages } }
      container:
        image: python:3.13-alpine
        env:
          - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
        command: [python3, -m, http.server, --directory, /pages, --bind, $(POD_IP), "18080"]
        volumeMounts:
          - { name: pages, mountPath: /pages }
        readinessProbe:
          periodSeconds: 1
          httpGet: { path: /health.json, port: 18080 }

    - name: test
      inputs:
        parameters:
          - name: url
      script:
        image: python:3.13-alpine
        command: [python3]
        env:
          - { name: URL, value: "{{inputs.parameters.url}}" }
        source: |
          import json, os, urllib.request
          health = json.load(urllib.request.urlopen(os.environ["URL"]))
          assert health["status"] == "ok", health
          print("the service is healthy")
