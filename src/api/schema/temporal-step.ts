// The schema of `plugin.temporal`. The CRDs omit it, as they do the body of any plugin.
import * as z from 'zod/mini';
import type { Json } from '../json/values.ts';
import { defineList, defineStruct, makeOptional, type Schema } from './fields.ts';
import { requiredText, text } from './scalars.ts';

export const temporalStep = defineStruct({
  workflow: text,
  activity: text,
  nexus: makeOptional(defineStruct({ endpoint: requiredText, service: requiredText, operation: requiredText })),
  taskQueue: text,
  args: defineList(z.unknown() as Schema<Json>),
  namespace: text,
  workflowId: text,
  heartbeatTimeout: text,
});

export type TemporalStep = z.output<typeof temporalStep>;
