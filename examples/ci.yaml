# A build pipeline: check out once, lint and test in parallel, then package.
#   tiphys run examples/ci.yaml -p version=2.0.0
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: ci-
spec:
  entrypoint: pipeline
  arguments:
    parameters:
      - { name: version, value: 1.4.0 }
  templates:
    - name: pipeline
      dag:
        tasks:
          - name: checkout
            template: checkout
          - name: lint
            depends: checkout
            template: lint
            arguments:
              artifacts: &source
                - { name: source, from: "{{tasks.checkout.outputs.artifacts.source}}" }
          - name: test
            depends: checkout
            template: test
            withItems: [spaces, capitals, punctuation]
            arguments:
              artifacts: *source
              parameters:
                - { name: case, value: "{{item}}" }
          - name: package
            depends: lint && test
            template: package
            arguments:
              artifacts: *source

    # A real pipeline would have a `git` input artifact here.
    - name: checkout
      script:
        image: alpine:3.22
        workingDir: /src
        command: [sh, -e]
        source: |
          cat >slugify.sh <<'END'
          printf '%s\n' "$1" | tr 'A-Z' 'a-z' | sed 's/[^a-z0-9]\{1,\}/-/g; s/^-//; s/-$//'
          END
          mkdir cases
          printf 'two words\ntwo-words\n' >cases/spaces
          printf 'ArgoNauts\nargonauts\n' >cases/capitals
          printf 'Ready? Row!\nready-row\n' >cases/punctuation
          echo "checked out $(find . -type f | wc -l) files"
      outputs:
        artifacts:
          - { name: source, path: /src }

    - name: lint
      inputs:
        artifacts: &checked-out
          - { name: source, path: /src }
      container:
        image: alpine:3.22
        command: [sh, -c, 'sh -n /src/slugify.sh && echo "no syntax errors"']

    - name: test
      inputs:
        artifacts: *checked-out
        parameters:
          - name: case
      script:
        image: alpine:3.22
        workingDir: /src
        env:
          - { name: CASE, value: "{{inputs.parameters.case}}" }
        command: [sh, -e]
        source: |
          { read -r given; read -r expected; } <"cases/$CASE"
          actual=$(sh slugify.sh "$given")
          echo "$given -> $actual"
          [ "$actual" = "$expected" ]

    - name: package
      inputs:
        artifacts: *checked-out
      script:
        image: alpine:3.22
        env:
          - { name: VERSION, value: "{{workflow.parameters.version}}" }
        command: [sh, -e]
        source: |
          { echo '#!/bin/sh'; echo "# slugify $VERSION"; cat /src/slugify.sh; } >/tmp/slugify
          chmod +x /tmp/slugify
          echo "built slugify $VERSION ($(wc -c </tmp/slugify) bytes)"
      outputs:
        artifacts:
          - { name: release, path: /tmp/slugify }
