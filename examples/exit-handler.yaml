# A migration whose exit handler always releases the lock, and rolls back unless it succeeded.
# The handler also runs after Ctrl-C.
#   tiphys run examples/exit-handler.yaml -p rows=-1
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: migration-
spec:
  entrypoint: migrate
  onExit: clean-up
  arguments:
    parameters:
      - { name: rows, value: "1200" }
  templates:
    - name: migrate
      script:
        image: alpine:3.22
        env:
          - { name: ROWS, value: "{{workflow.parameters.rows}}" }
        command: [sh, -e]
        source: |
          [ "$ROWS" -ge 0 ] || { echo "cannot migrate $ROWS rows" >&2; exit 1; }
          echo "migrated $ROWS rows"

    - name: clean-up
      steps:
        - - name: roll-back
            when: "{{workflow.status}} != Succeeded"
            template: say
            arguments:
              parameters:
                - { name: text, value: rolled back }
        - - name: unlock
            template: say
            arguments:
              parameters:
                - { name: text, value: "lock released; the migration {{workflow.status}}" }

    - name: say
      inputs:
        parameters:
          - name: text
      container:
        image: alpine:3.22
        command: [echo, "{{inputs.parameters.text}}"]
