# Lists customers with a Temporal activity, and charges each with a Temporal workflow. No step has a pod.
#   temporal server start-dev
#   uv run examples/temporal-steps/worker.py
#   tiphys run examples/temporal-steps/billing.yaml --temporal-address localhost:7233
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: billing-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: customers
            template: list-customers
        - - name: charge
            template: charge
            withParam: "{{steps.customers.outputs.result}}"
            arguments:
              parameters:
                - { name: customer, value: "{{item}}" }

    - name: list-customers
      timeout: 5m
      retryStrategy: { limit: 2 }
      plugin:
        temporal:
          activity: listCustomers
          taskQueue: billing

    - name: charge
      inputs:
        parameters:
          - name: customer
      plugin:
        temporal:
          workflow: chargeCustomer
          taskQueue: billing
          args:
            - { customer: "{{inputs.parameters.customer}}", cents: 1200 }
      outputs:
        parameters:
          - name: receipt
            valueFrom: { jsonPath: $.receipt }
