// The spec that workflows, workflow templates and cron workflows share.
import { metadata, workflowArtifactGC } from './artifacts.ts';
import { defineList, defineMap, defineStruct, type Fields, makeOptional, makeRequired, type Schema } from './fields.ts';
import * as kubernetes from './kubernetes.ts';
import { lifecycleHook } from './policies.ts';
import { flag, integer, requiredText, text, textMap } from './scalars.ts';
import { inheritedFields, template } from './template.ts';
import { inputs } from './values.ts';

export const workflowTemplateRef = defineStruct({ name: text, clusterScope: flag });
export const artifactRepositoryRef = defineStruct({ configMap: text, key: text });

const podGC = defineStruct({
  strategy: text,
  labelSelector: makeOptional(kubernetes.labelSelector),
  deleteDelayDuration: text,
});

export const ttlStrategy = defineStruct({
  secondsAfterCompletion: integer,
  secondsAfterSuccess: integer,
  secondsAfterFailure: integer,
});

const pluginSidecar = defineStruct({
  container: makeRequired(kubernetes.extendContainer({ name: requiredText })),
  automountServiceAccountToken: flag,
});

export const executorPlugin = defineStruct({
  metadata: makeRequired(kubernetes.objectMeta),
  spec: makeRequired(defineStruct({ sidecar: makeRequired(pluginSidecar) })),
});

const workflowMetadata = defineStruct({
  labels: textMap,
  annotations: textMap,
  labelsFrom: defineMap(defineStruct({ expression: requiredText })),
});

const specFields = {
  entrypoint: text,
  arguments: makeOptional(inputs),
  templates: defineList(template),
  templateDefaults: makeOptional(template),
  workflowTemplateRef: makeOptional(workflowTemplateRef),
  workflowMetadata: makeOptional(workflowMetadata),
  onExit: text,
  hooks: defineMap(lifecycleHook),
  suspend: flag,
  shutdown: text,
  priority: integer,
  activeDeadlineSeconds: integer,
  ttlStrategy: makeOptional(ttlStrategy),
  podGC: makeOptional(podGC),
  archiveLogs: flag,
  artifactRepositoryRef: makeOptional(artifactRepositoryRef),
  artifactGC: makeOptional(workflowArtifactGC),
  volumeClaimTemplates: defineList(kubernetes.volumeClaim),
  volumeClaimGC: makeOptional(defineStruct({ strategy: text })),
  podMetadata: makeOptional(metadata),
  podPriorityClassName: text,
  podDisruptionBudget: makeOptional(kubernetes.disruptionBudget),
  imagePullSecrets: defineList(kubernetes.localReference),
  hostNetwork: flag,
  dnsPolicy: text,
  dnsConfig: makeOptional(kubernetes.dnsConfig),
  executorPlugins: defineList(executorPlugin),
  ...inheritedFields,
};

export interface WorkflowSpec extends Fields<typeof specFields> {}

export const workflowSpec: Schema<WorkflowSpec> = defineStruct(specFields);
