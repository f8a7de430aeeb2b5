export const S3_REPOSITORY = {
  s3: {
    bucket: 'my-bucket',
    endpoint: 'minio:9000',
    insecure: true,
    keyFormat: '{{workflow.namespace}}/{{workflow.name}}/{{pod.name}}',
    accessKeySecret: { name: 'minio', key: 'accesskey' },
    secretKeySecret: { name: 'minio', key: 'secretkey' },
  },
};

/** The cluster cannot reach a registry, so the config lists the commands of well-known images. */
export function buildConfigMapData(config: object = {}): Record<string, string> {
  const images = {
    'argoproj/argosay:v2': { entrypoint: ['/argosay'] },
    busybox: { cmd: ['sh'] },
    alpine: { cmd: ['sh'] },
  };
  return { config: JSON.stringify({ images, ...config }) };
}

export function buildNamespaceObjects(): object[] {
  const rbac = 'rbac.authorization.k8s.io';
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } },
    {
      apiVersion: `${rbac}/v1`,
      kind: 'Role',
      metadata: { name: 'steps' },
      rules: [
        { apiGroups: ['argoproj.io'], resources: ['workflowtaskresults'], verbs: ['create', 'patch'] },
        { apiGroups: ['argoproj.io'], resources: ['workflowartifactgctasks'], verbs: ['list', 'watch'] },
        { apiGroups: ['argoproj.io'], resources: ['workflowartifactgctasks/status'], verbs: ['patch'] },
        // For resource templates.
        {
          apiGroups: ['', 'batch', 'argoproj.io'],
          resources: ['pods', 'configmaps', 'jobs', 'workflows'],
          verbs: ['*'],
        },
      ],
    },
    {
      apiVersion: `${rbac}/v1`,
      kind: 'RoleBinding',
      metadata: { name: 'steps' },
      roleRef: { apiGroup: rbac, kind: 'Role', name: 'steps' },
      subjects: [{ kind: 'ServiceAccount', name: 'default' }],
    },
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'minio' },
      stringData: { accesskey: 'admin', secretkey: 'password' },
    },
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: {
        name: 'artifact-repositories',
        annotations: { 'workflows.argoproj.io/default-artifact-repository': 'minio' },
      },
      data: { minio: JSON.stringify(S3_REPOSITORY) },
    },
  ];
}
