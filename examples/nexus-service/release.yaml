# A pipeline that Temporal workflows can call through the Nexus service. caller.py has the commands.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: release
  annotations:
    tiphys.io/nexus: "true"
spec:
  entrypoint: release
  arguments:
    parameters:
      - name: version
      - { name: environment, value: staging, enum: [staging, production] }
  templates:
    - name: release
      steps:
        - - name: deploy
            template: deploy
      outputs:
        parameters:
          - name: url
            valueFrom:
              expression: "'https://' + workflow.parameters.environment + '.example.com/' + workflow.parameters.version"

    # The caller's value is passed as a variable, so the shell does not parse it.
    - name: deploy
      container:
        image: alpine:3.22
        command: [sh, -c, 'echo "deploying $VERSION"']
        env:
          - { name: VERSION, value: "{{workflow.parameters.version}}" }
