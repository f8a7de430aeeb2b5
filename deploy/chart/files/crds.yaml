# Made by `npm run manifests`: do not edit.
apiVersion: v1
kind: List
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: workflows.argoproj.io
    spec:
      group: argoproj.io
      scope: Namespaced
      names:
        kind: Workflow
        plural: workflows
        shortNames:
          - wf
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              description: An object of Argo Workflows, as defined by Tiphys
              properties:
                apiVersion:
                  type: string
                kind:
                  type: string
                metadata:
                  type: object
                spec:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                status:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - metadata
                - spec
          additionalPrinterColumns:
            - name: Status
              type: string
              jsonPath: .status.phase
            - name: Age
              type: date
              jsonPath: .status.startedAt
            - name: Message
              type: string
              jsonPath: .status.message
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: workflowtemplates.argoproj.io
    spec:
      group: argoproj.io
      scope: Namespaced
      names:
        kind: WorkflowTemplate
        plural: workflowtemplates
        shortNames:
          - wftmpl
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              description: An object of Argo Workflows, as defined by Tiphys
              properties:
                apiVersion:
                  type: string
                kind:
                  type: string
                metadata:
                  type: object
                spec:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - metadata
                - spec
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: clusterworkflowtemplates.argoproj.io
    spec:
      group: argoproj.io
      scope: Cluster
      names:
        kind: ClusterWorkflowTemplate
        plural: clusterworkflowtemplates
        shortNames:
          - clusterwftmpl
          - cwft
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              description: An object of Argo Workflows, as defined by Tiphys
              properties:
                apiVersion:
                  type: string
                kind:
                  type: string
                metadata:
                  type: object
                spec:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - metadata
                - spec
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: cronworkflows.argoproj.io
    spec:
      group: argoproj.io
      scope: Namespaced
      names:
        kind: CronWorkflow
        plural: cronworkflows
        shortNames:
          - cwf
          - cronwf
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              description: An object of Argo Workflows, as defined by Tiphys
              properties:
                apiVersion:
                  type: string
                kind:
                  type: string
                metadata:
                  type: object
                spec:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                status:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - metadata
                - spec
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: workfloweventbindings.argoproj.io
    spec:
      group: argoproj.io
      scope: Namespaced
      names:
        kind: WorkflowEventBinding
        plural: workfloweventbindings
        shortNames:
          - wfeb
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              description: An object of Argo Workflows, as defined by Tiphys
              properties:
                apiVersion:
                  type: string
                kind:
                  type: string
                metadata:
                  type: object
                spec:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - metadata
                - spec
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: workflowtaskresults.argoproj.io
    spec:
      group: argoproj.io
      scope: Namespaced
      names:
        kind: WorkflowTaskResult
        plural: workflowtaskresults
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              description: An object of Argo Workflows, as defined by Tiphys
              properties:
                apiVersion:
                  type: string
                kind:
                  type: string
                metadata:
                  type: object
                phase:
                  type: string
                message:
                  type: string
                outputs:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                progress:
                  type: string
              required:
                - metadata
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: workflowtasksets.argoproj.io
    spec:
      group: argoproj.io
      scope: Namespaced
      names:
        kind: WorkflowTaskSet
        plural: workflowtasksets
        shortNames:
          - wfts
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              description: An object of Argo Workflows, as defined by Tiphys
              properties:
                apiVersion:
                  type: string
                kind:
                  type: string
                metadata:
                  type: object
                spec:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                status:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - metadata
                - spec
          subresources:
            status: {}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: workflowartifactgctasks.argoproj.io
    spec:
      group: argoproj.io
      scope: Namespaced
      names:
        kind: WorkflowArtifactGCTask
        plural: workflowartifactgctasks
        shortNames:
          - wfat
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              description: An object of Argo Workflows, as defined by Tiphys
              properties:
                apiVersion:
                  type: string
                kind:
                  type: string
                metadata:
                  type: object
                spec:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                status:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - metadata
                - spec
          subresources:
            status: {}
