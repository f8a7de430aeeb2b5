# The objects, in addition to the chart's, that the Compose cluster requires to run workflows in the namespace `default`.
apiVersion: v1
kind: Namespace
metadata:
  name: argo
---
apiVersion: v1
kind: Secret
metadata:
  name: minio
  namespace: default
stringData:
  user: tiphys
  password: tiphys-trial
---
# `tiphys history` connects through a Service, which the API server proxies only to a pod. This idle pod has the node's
# IP address, on which the controller listens.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller-address
  namespace: argo
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: tiphys }
  strategy: { type: Recreate }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tiphys }
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      containers:
        - name: idle
          image: tiphys/executor:compose
          command: [sleep, "2147483647"]
          ports: [{ name: history, containerPort: 6061 }]
