# Counts words: one step splits a text, one step per part counts its words, and one step sums the counts.
# The parts are passed as artifacts, and their number is determined at run time.
#   tiphys run examples/map-reduce.yaml -p lines-per-part=1
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: map-reduce-
spec:
  entrypoint: main
  arguments:
    parameters:
      - { name: lines-per-part, value: "2" }
  templates:
    - name: main
      steps:
        - - name: split
            template: split
        - - name: map
            template: map
            withParam: "{{steps.split.outputs.result}}"
            arguments:
              parameters:
                - { name: part, value: "{{item}}" }
              artifacts:
                - { name: text, from: "{{steps.split.outputs.artifacts.parts}}", subPath: "{{item}}" }
        - - name: reduce
            template: reduce

    - name: split
      inputs:
        artifacts:
          - name: text
            path: /tmp/text
            raw:
              data: |
                the ship left the harbour at dawn
                the crew rowed and the helmsman steered
                the rocks clashed behind the ship
                the crew slept and the helmsman watched
                the ship came home
      script:
        image: python:3.13-alpine
        command: [python3]
        env:
          - { name: LINES_PER_PART, value: "{{workflow.parameters.lines-per-part}}" }
        source: |
          import json, os, pathlib
          size = int(os.environ["LINES_PER_PART"])
          lines = pathlib.Path("/tmp/text").read_text().splitlines()
          parts = {f"part-{at // size}": lines[at:at + size] for at in range(0, len(lines), size)}
          os.mkdir("/tmp/parts")
          for name, part in parts.items():
              pathlib.Path("/tmp/parts", name).write_text("\n".join(part))
          print(json.dumps(list(parts)))
      outputs:
        artifacts:
          - { name: parts, path: /tmp/parts, archive: { none: {} } }

    - name: map
      inputs:
        parameters:
          - name: part
        artifacts:
          - { name: text, path: /tmp/text }
      script:
        image: python:3.13-alpine
        command: [python3]
        source: |
          import collections, json, pathlib
          counts = collections.Counter(pathlib.Path("/tmp/text").read_text().split())
          pathlib.Path("/tmp/counts.json").write_text(json.dumps(counts))
          print(sum(counts.values()), "words")
      outputs:
        artifacts:
          - name: counts
            path: /tmp/counts.json
            archive: { none: {} }
            s3: { key: "{{workflow.name}}/counts/{{inputs.parameters.part}}.json" }

    - name: reduce
      inputs:
        artifacts:
          - { name: counts, path: /tmp/counts, s3: { key: "{{workflow.name}}/counts" } }
      script:
        image: python:3.13-alpine
        command: [python3]
        source: |
          import collections, json, pathlib
          total = collections.Counter()
          for file in sorted(pathlib.Path("/tmp/counts").iterdir()):
              total.update(json.loads(file.read_text()))
          print(", ".join(f"{word}: {count}" for word, count in total.most_common(2)))
