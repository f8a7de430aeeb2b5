# Tries three learning rates on spot nodes, and selects the best. A trial whose node is preempted is retried, and
# prefers an on-demand node from its third attempt on. A trial that fails for another reason is not retried.
#   tiphys run examples/spot-training.yaml -p preemptions=2
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: spot-training-
spec:
  entrypoint: sweep
  arguments:
    parameters:
      # The number of simulated preemptions per trial, to demonstrate the retries in a local run.
      - { name: preemptions, value: "1" }
  templates:
    - name: sweep
      steps:
        - - name: train
            template: train
            withItems: ["0.01", "0.1", "0.99"]
            arguments:
              parameters:
                - { name: rate, value: "{{item}}" }
        - - name: choose
            template: choose
            arguments:
              parameters:
                - { name: trials, value: "{{steps.train.outputs.result}}" }

    - name: train
      inputs:
        parameters:
          - name: rate
      retryStrategy:
        limit: 4
        retryPolicy: Always
        # A preempted or evicted pod ends in Error. 143 is the exit code after SIGTERM.
        expression: lastRetry.status == "Error" || lastRetry.exitCode == "143"
      podSpecPatch: |
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                preference:
                  matchExpressions:
                    - key: karpenter.sh/capacity-type
                      operator: In
                      values: [{{= asInt(retries) < 2 ? 'spot' : 'on-demand' }}]
      script:
        image: python:3.13-alpine
        command: [python3]
        env:
          - { name: RATE, value: "{{inputs.parameters.rate}}" }
          - { name: IS_PREEMPTED, value: "{{= asInt(retries) < asInt(workflow.parameters.preemptions) }}" }
        source: |
          import json, os, sys
          if os.environ["IS_PREEMPTED"] == "true":
              sys.exit(143)
          rate, weight = float(os.environ["RATE"]), 0.0
          for _ in range(20):
              weight -= rate * 2 * (weight - 3)
          print(json.dumps({"rate": rate, "loss": round((weight - 3) ** 2, 4)}))

    - name: choose
      inputs:
        parameters:
          - name: trials
      script:
        image: python:3.13-alpine
        command: [python3]
        env:
          - { name: TRIALS, value: "{{inputs.parameters.trials}}" }
        source: |
          import json, os
          best = min(json.loads(os.environ["TRIALS"]), key=lambda trial: trial["loss"])
          print("the best rate is", best["rate"])
