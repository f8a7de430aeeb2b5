# The chart's values for chart.yaml. The controller itself is a service of docker-compose.yml.
rbac:
  stepAccounts: { default: [default] }
settings:
  artifactRepository:
    s3:
      # Pods cannot resolve the names of Compose's services, so MinIO has a fixed address.
      endpoint: 172.30.87.200:9000
      insecure: true
      bucket: artifacts
      accessKeySecret: { name: minio, key: user }
      secretKeySecret: { name: minio, key: password }
