// Schemas of Argo's kinds.
import * as z from 'zod/mini';
import { defineList, defineStruct, makeOptional, makeRequired } from './fields.ts';
import { objectMeta, objectReference } from './kubernetes.ts';
import { acceptSingularFields } from './policies.ts';
import { defineEnum, flag, integer, requiredText, text, textItem, timestamp } from './scalars.ts';
import { workflowSpec, workflowTemplateRef } from './spec.ts';
import { condition, type NodePhase, workflowStatus } from './status.ts';
import { inputs, outputs } from './values.ts';

const header = { apiVersion: text, kind: text, metadata: makeRequired(objectMeta) };

const templateFields = { ...header, spec: makeRequired(workflowSpec) };

export const workflow = defineStruct({ ...templateFields, status: makeOptional(workflowStatus) });

/** Namespaced and cluster-scoped templates have the same fields. */
export const workflowTemplate = defineStruct(templateFields);

const cronWorkflowSpec = acceptSingularFields(
  ['schedule'],
  defineStruct({
    schedules: makeRequired(z.array(textItem), []),
    timezone: text,
    when: text,
    suspend: flag,
    concurrencyPolicy: text,
    startingDeadlineSeconds: integer,
    successfulJobsHistoryLimit: integer,
    failedJobsHistoryLimit: integer,
    stopStrategy: makeOptional(defineStruct({ expression: requiredText })),
    workflowMetadata: makeOptional(objectMeta),
    workflowSpec: makeRequired(workflowSpec),
  }),
);

const cronWorkflowStatus = defineStruct({
  phase: text,
  active: defineList(objectReference),
  lastScheduledTime: makeOptional(timestamp),
  succeeded: integer,
  failed: integer,
  conditions: defineList(condition),
});

export const cronWorkflow = defineStruct({
  ...header,
  spec: makeRequired(cronWorkflowSpec),
  status: makeOptional(cronWorkflowStatus),
});

export const workflowTaskResult = defineStruct({
  ...header,
  phase: makeOptional(defineEnum<NodePhase>()),
  message: text,
  outputs: makeOptional(outputs),
  progress: text,
});

const submitSchema = defineStruct({
  workflowTemplateRef: makeRequired(workflowTemplateRef),
  metadata: makeOptional(objectMeta),
  arguments: makeOptional(inputs),
});

const eventBindingSpec = defineStruct({
  event: makeRequired(defineStruct({ selector: requiredText })),
  submit: makeOptional(submitSchema),
});

export const workflowEventBinding = defineStruct({ ...header, spec: makeRequired(eventBindingSpec) });
