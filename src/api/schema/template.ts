// Schemas of templates. Inline templates make the step and task types recursive, so those are explicit interfaces.
import * as z from 'zod/mini';
import { isRecord, type Json } from '../json/values.ts';
import { artifact, artifactLocation, metadata } from './artifacts.ts';
import {
  defineList,
  defineMap,
  defineStruct,
  type Fields,
  makeOptional,
  makeRequired,
  preprocessSchema,
  type Schema,
} from './fields.ts';
import * as kubernetes from './kubernetes.ts';
import * as policies from './policies.ts';
import { defineScalar, flag, integer, intOrString, requiredText, text, textMap, texts } from './scalars.ts';
import { inputs, outputs } from './values.ts';

const mainContainer = kubernetes.extendContainer({ name: text });
const scriptTemplate = kubernetes.extendContainer({ name: text, source: requiredText });
export const userContainer = kubernetes.extendContainer({ name: requiredText, mirrorVolumeMounts: flag });
const containerNode = kubernetes.extendContainer({ name: requiredText, dependencies: texts });

export const containerSetTemplate = defineStruct({
  containers: makeRequired(z.array(containerNode), []),
  volumeMounts: defineList(kubernetes.volumeMount),
  retryStrategy: makeOptional(defineStruct({ retries: makeRequired(intOrString, 0), duration: text })),
});

export const resourceTemplate = defineStruct({
  action: requiredText,
  manifest: text,
  manifestFrom: makeOptional(defineStruct({ artifact: makeRequired(artifact) })),
  mergeStrategy: text,
  flags: texts,
  setOwnerReference: flag,
  successCondition: text,
  failureCondition: text,
});

export const dataTemplate = defineStruct({
  source: makeRequired(defineStruct({ artifactPaths: makeOptional(artifact) })),
  transformation: makeRequired(z.array(defineStruct({ expression: requiredText })), []),
});

const httpHeader = defineStruct({
  name: requiredText,
  value: text,
  valueFrom: makeOptional(defineStruct({ secretKeyRef: kubernetes.secretKey })),
});

export const httpTemplate = defineStruct({
  url: requiredText,
  method: text,
  headers: defineList(httpHeader),
  body: text,
  bodyFrom: makeOptional(defineStruct({ bytes: text })),
  timeoutSeconds: integer,
  successCondition: text,
  insecureSkipVerify: flag,
});

const suspendTemplate = defineStruct({ duration: text });

const pluginTemplate = defineScalar<Record<string, Json>>(
  "a map with one key, the plugin's name",
  (value) => isRecord(value) && Object.keys(value).length === 1,
);

export const sequence = defineStruct({
  count: makeOptional(intOrString),
  start: makeOptional(intOrString),
  end: makeOptional(intOrString),
  format: text,
});

const continueOn = defineStruct({ error: flag, failed: flag });

const callFields = {
  name: requiredText,
  template: text,
  templateRef: makeOptional(policies.templateRef),
  arguments: makeOptional(inputs),
  when: text,
  withItems: defineList(z.unknown() as Schema<Json>),
  withParam: text,
  withSequence: makeOptional(sequence),
  continueOn: makeOptional(continueOn),
  onExit: text,
  hooks: defineMap(policies.lifecycleHook),
};

const taskFields = { depends: text, dependencies: texts };
const dagFields = { target: text, failFast: flag };

/** The fields that a workflow's spec sets for all of its templates, and that a template can override. */
export const inheritedFields = {
  parallelism: integer,
  retryStrategy: makeOptional(policies.retryStrategy),
  synchronization: makeOptional(policies.synchronization),
  metrics: makeOptional(policies.metrics),
  volumes: defineList(kubernetes.volume),
  nodeSelector: textMap,
  affinity: makeOptional(kubernetes.affinity),
  tolerations: defineList(kubernetes.toleration),
  schedulerName: text,
  serviceAccountName: text,
  automountServiceAccountToken: flag,
  executor: makeOptional(policies.executorConfig),
  hostAliases: defineList(kubernetes.hostAlias),
  securityContext: makeOptional(kubernetes.podSecurityContext),
  podResources: makeOptional(kubernetes.resources),
  resourceClaims: defineList(kubernetes.resourceClaim),
  podSpecPatch: text,
};

const templateFields = {
  name: text,
  inputs: makeOptional(inputs),
  outputs: makeOptional(outputs),
  metadata: makeOptional(metadata),
  annotations: textMap,
  container: makeOptional(mainContainer),
  script: makeOptional(scriptTemplate),
  containerSet: makeOptional(containerSetTemplate),
  resource: makeOptional(resourceTemplate),
  data: makeOptional(dataTemplate),
  http: makeOptional(httpTemplate),
  plugin: makeOptional(pluginTemplate),
  suspend: makeOptional(suspendTemplate),
  daemon: flag,
  initContainers: defineList(userContainer),
  sidecars: defineList(userContainer),
  archiveLocation: makeOptional(artifactLocation),
  activeDeadlineSeconds: makeOptional(intOrString),
  timeout: text,
  pendingTimeout: text,
  failFast: flag,
  memoize: makeOptional(policies.memoize),
  priorityClassName: text,
  ...inheritedFields,
};

export interface WorkflowStep extends Fields<typeof callFields> {
  inline?: Template;
}

export interface DAGTask extends WorkflowStep, Fields<typeof taskFields> {}

export interface DAGTemplate extends Fields<typeof dagFields> {
  tasks: DAGTask[];
}

export interface Template extends Fields<typeof templateFields> {
  steps?: WorkflowStep[][];
  dag?: DAGTemplate;
}

const inlineTemplate = makeOptional(z.lazy((): Schema<Template> => template));
const step: Schema<WorkflowStep> = defineStruct({ ...callFields, inline: inlineTemplate });
const task: Schema<DAGTask> = defineStruct({ ...callFields, ...taskFields, inline: inlineTemplate });

export const template: Schema<Template> = defineStruct({
  ...templateFields,
  steps: defineList(preprocessSchema((group) => group ?? [], z.array(step))),
  dag: makeOptional(defineStruct({ ...dagFields, tasks: makeRequired(z.array(task), []) })),
});
