apiVersion: v2
name: tiphys
description: A drop-in replacement for the Argo Workflows controller, on Temporal
type: application
version: 0.1.0
appVersion: 0.1.0
annotations:
  artifacthub.io/license: Apache-2.0
