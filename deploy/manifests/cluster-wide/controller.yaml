# Made by `npm run manifests`: do not edit.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tiphys
  namespace: "argo"
  labels:
    app.kubernetes.io/name: tiphys
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      app.kubernetes.io/name: tiphys
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tiphys
    spec:
      serviceAccountName: tiphys
      # A Service named `temporal` in this namespace would otherwise add variables that start with TEMPORAL_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tiphys
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: controller
          image: "registry.example.com/tiphys/controller"
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - "--executor-image=registry.example.com/tiphys/executor"
            - "--configmap=workflow-controller-configmap"
            - "--loglevel=info"
          env:
            - name: TEMPORAL_ADDRESS
              value: "temporal.example.com:7233"
            - name: TEMPORAL_NAMESPACE
              value: "default"
          ports:
            - { name: health, containerPort: 6060 }
            - { name: history, containerPort: 6061 }
            - { name: metrics, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 2
            failureThreshold: 60
          # The timeout is long, because a replica responds slowly while it processes a very large workflow.
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 30
            timeoutSeconds: 30
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 5
            timeoutSeconds: 10
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 250m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
# `tiphys history` finds the controller by this Service's name and port name.
apiVersion: v1
kind: Service
metadata:
  name: tiphys
  namespace: "argo"
  labels:
    app.kubernetes.io/name: tiphys
spec:
  selector:
    app.kubernetes.io/name: tiphys
  ports:
    - { name: history, port: 6061, targetPort: history }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tiphys
  namespace: "argo"
  labels:
    app.kubernetes.io/name: tiphys
spec:
  maxUnavailable: 1
  # A replica that cannot start must not block a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: tiphys
