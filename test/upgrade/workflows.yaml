# The objects that record.sh submits. A `blocked` step runs until the file /gate/open exists.
apiVersion: v1
kind: ConfigMap
metadata: { name: limits }
data: { slots: "2" }
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: { name: steps }
spec:
  templates:
    - name: echo
      inputs: { parameters: [{ name: text, value: "" }] }
      container: { image: busybox, command: [echo, "{{inputs.parameters.text}}"] }
    - name: print
      script: { image: busybox, command: [sh], source: echo 42 }
    - name: blocked
      volumes: &volumes [{ name: gate, hostPath: { path: /var/tmp/tiphys-upgrade-gate } }]
      container: &blocked
        image: busybox
        command: [sh, -c, "until [ -e /gate/open ]; do sleep 1; done"]
        volumeMounts: &mounts [{ name: gate, mountPath: /gate }]
    - name: limited
      synchronization: { semaphores: [{ configMapKeyRef: { name: limits, key: slots } }] }
      volumes: *volumes
      container: *blocked
    - name: flaky
      retryStrategy: { limit: 1 }
      volumes: *volumes
      container:
        <<: *blocked
        command: [sh, -c, "[ {{retries}} = 1 ] && until [ -e /gate/open ]; do sleep 1; done"]
    - name: produce
      volumes: *volumes
      script:
        image: busybox
        command: [sh]
        volumeMounts: *mounts
        source: |
          until [ -e /gate/open ]; do sleep 1; done
          printf small >/tmp/small; seq -s, 2000 >/tmp/large; echo done
      outputs:
        parameters: [{ name: small, valueFrom: { path: /tmp/small } }, { name: large, valueFrom: { path: /tmp/large } }]
        artifacts: [{ name: file, path: /tmp/large }]
    - name: produce-small
      volumes: *volumes
      container:
        <<: *blocked
        command: [sh, -c, "until [ -e /gate/open ]; do sleep 1; done; printf tiny >/tmp/value"]
      outputs: { parameters: [{ name: value, valueFrom: { path: /tmp/value } }] }
    - name: produce-result
      volumes: *volumes
      script:
        image: busybox
        command: [sh]
        volumeMounts: *mounts
        source: until [ -e /gate/open ]; do sleep 1; done; echo lean
    - name: fail
      container: { image: busybox, command: ["false"] }
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: { name: outputs }
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - { name: first, templateRef: { name: steps, template: print } }
        - - { name: large, templateRef: { name: steps, template: produce } }
          - { name: small, templateRef: { name: steps, template: produce-small } }
          - { name: lean, templateRef: { name: steps, template: produce-result } }
        - - name: last
            templateRef: { name: steps, template: echo }
            arguments:
              parameters:
                - name: text
                  value: >-
                    {{steps.first.outputs.result}} {{steps.large.outputs.result}} {{steps.large.outputs.parameters.small}}
                    {{steps.small.outputs.parameters.value}} {{steps.lean.outputs.result}}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: { name: holder }
spec:
  entrypoint: blocked
  workflowTemplateRef: { name: steps }
  synchronization: { mutexes: [{ name: deploy }] }
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: { name: semaphore }
spec:
  entrypoint: main
  templates:
    - name: main
      steps: [[{ name: item, templateRef: { name: steps, template: limited }, withItems: [1, 2, 3, 4] }]]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: { name: retrying }
spec: { entrypoint: flaky, workflowTemplateRef: { name: steps } }
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: { name: suspended }
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - { name: before, templateRef: { name: steps, template: echo } }
        - - { name: approve, template: approve }
        - - { name: after, templateRef: { name: steps, template: echo } }
    - { name: approve, suspend: {} }
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: { name: failed }
spec:
  entrypoint: main
  onExit: notify
  templates:
    - name: main
      dag:
        tasks:
          - { name: count, templateRef: { name: steps, template: print } }
          - { name: loop, depends: count, templateRef: { name: steps, template: echo }, withItems: [a, b] }
          - {
              name: skipped,
              depends: count,
              templateRef: { name: steps, template: echo },
              when: "{{tasks.count.outputs.result}} < 0",
            }
          - { name: check, depends: loop, templateRef: { name: steps, template: fail } }
          - { name: publish, depends: check, templateRef: { name: steps, template: echo } }
    - { name: notify, container: { image: busybox, command: [echo, "{{workflow.status}}"] } }
