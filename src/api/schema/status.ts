// The schema of a workflow's status.
import * as z from 'zod/mini';
import { artifactRepository } from './artifacts.ts';
import { defineList, defineMap, defineStruct, type Fields, makeOptional, makeRequired, type Schema } from './fields.ts';
import { volume } from './kubernetes.ts';
import { templateRef } from './policies.ts';
import {
  defineEnum,
  flag,
  integer,
  integerItem,
  requiredFlag,
  requiredText,
  text,
  texts,
  timestamp,
} from './scalars.ts';
import { workflowSpec } from './spec.ts';
import { template } from './template.ts';
import { inputs, outputs } from './values.ts';

export type WorkflowPhase = 'Pending' | 'Running' | 'Succeeded' | 'Failed' | 'Error';
export type NodePhase = WorkflowPhase | 'Skipped' | 'Omitted';
export type NodeType =
  | 'Pod'
  | 'Container'
  | 'Steps'
  | 'StepGroup'
  | 'DAG'
  | 'TaskGroup'
  | 'Retry'
  | 'Skipped'
  | 'Suspend'
  | 'HTTP'
  | 'Plugin';

const executionFields = {
  message: text,
  startedAt: makeOptional(timestamp),
  finishedAt: makeOptional(timestamp),
  estimatedDuration: integer,
  progress: text,
  resourcesDuration: defineMap(integerItem),
  outputs: makeOptional(outputs),
};

const nodeFields = {
  id: requiredText,
  name: requiredText,
  displayName: text,
  type: makeRequired(defineEnum<NodeType>(), ''),
  phase: makeRequired(defineEnum<NodePhase>(), 'Pending'),
  templateName: text,
  templateRef: makeOptional(templateRef),
  templateScope: text,
  boundaryID: text,
  children: texts,
  outboundNodes: texts,
  inputs: makeOptional(inputs),
  podIP: text,
  hostNodeName: text,
  daemoned: flag,
  nodeFlag: makeOptional(defineStruct({ hooked: flag, retried: flag })),
  memoizationStatus: makeOptional(defineStruct({ hit: requiredFlag, key: requiredText, cacheName: requiredText })),
  synchronizationStatus: makeOptional(defineStruct({ waiting: text })),
  taskResultSynced: flag,
  failedPodRestarts: integer,
  restartingPodUID: text,
  ...executionFields,
};

export interface NodeStatus extends Fields<typeof nodeFields> {}

export const condition = defineStruct({ type: text, status: text, message: text });

const mutexHoldings = defineList(defineStruct({ mutex: text, holder: text }));
const semaphoreHoldings = defineList(defineStruct({ semaphore: text, holders: texts }));

export const synchronizationStatus = defineStruct({
  mutex: makeOptional(defineStruct({ holding: mutexHoldings, waiting: mutexHoldings })),
  semaphore: makeOptional(defineStruct({ holding: semaphoreHoldings, waiting: semaphoreHoldings })),
});

export const artifactRepositoryRefStatus = defineStruct({
  configMap: text,
  key: text,
  namespace: text,
  default: flag,
  artifactRepository: makeOptional(artifactRepository),
});

const flagMap = defineMap(z.boolean());

const statusFields = {
  phase: makeOptional(defineEnum<WorkflowPhase>()),
  nodes: defineMap<NodeStatus>(defineStruct(nodeFields)),
  compressedNodes: text,
  offloadNodeStatusVersion: text,
  storedTemplates: defineMap(template),
  storedWorkflowTemplateSpec: makeOptional(workflowSpec),
  persistentVolumeClaims: defineList(volume),
  conditions: defineList(condition),
  synchronization: makeOptional(synchronizationStatus),
  artifactRepositoryRef: makeOptional(artifactRepositoryRefStatus),
  artifactGCStatus: z.optional(
    defineStruct({ notSpecified: flag, strategiesProcessed: flagMap, podsRecouped: flagMap }),
  ),
  taskResultsCompletionStatus: flagMap,
  ...executionFields,
};

export interface WorkflowStatus extends Fields<typeof statusFields> {}

export const workflowStatus: Schema<WorkflowStatus> = defineStruct(statusFields);
