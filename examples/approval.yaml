# Deploys to staging, then suspends until someone approves the release. From another terminal:
#   tiphys resume --local @latest    approves
#   tiphys stop --local @latest      rejects
# By default it resumes automatically after 15 s. To disable the timeout:
#   tiphys run examples/approval.yaml -p go-ahead-after=
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: release-
spec:
  entrypoint: release
  arguments:
    parameters:
      - { name: version, value: 1.4.0 }
      - { name: go-ahead-after, value: 15s }
  templates:
    - name: release
      steps:
        - - name: staging
            template: deploy
            arguments:
              parameters:
                - { name: environment, value: staging }
        - - name: approval
            template: approval
        - - name: production
            template: deploy
            arguments:
              parameters:
                - { name: environment, value: production }

    - name: approval
      suspend:
        duration: "{{workflow.parameters.go-ahead-after}}"

    - name: deploy
      inputs:
        parameters:
          - name: environment
      container:
        image: alpine:3.22
        command: [echo, "{{workflow.parameters.version}} is live in {{inputs.parameters.environment}}"]
