// Schemas of the fields that both a workflow and a template can set.
import * as z from 'zod/mini';
import { isRecord } from '../json/values.ts';
import { defineList, defineStruct, makeOptional, makeRequired, preprocessSchema, type Schema } from './fields.ts';
import { configMapKey, localReference } from './kubernetes.ts';
import { emptyStruct, flag, intOrString, requiredFlag, requiredText, text } from './scalars.ts';
import { inputs } from './values.ts';

export const templateRef = defineStruct({ name: text, template: text, clusterScope: flag });

export const lifecycleHook = defineStruct({
  template: text,
  templateRef: makeOptional(templateRef),
  arguments: makeOptional(inputs),
  expression: text,
});

const backoff = defineStruct({ duration: text, factor: makeOptional(intOrString), cap: text, maxDuration: text });

export const retryStrategy = defineStruct({
  limit: makeOptional(intOrString),
  retryPolicy: text,
  expression: text,
  backoff: makeOptional(backoff),
  affinity: makeOptional(defineStruct({ nodeAntiAffinity: emptyStruct })),
});

/** Argo 3's singular fields, and the lists that replace them in Argo 4. */
export const PLURAL_FIELDS = { mutex: 'mutexes', semaphore: 'semaphores', schedule: 'schedules' } as const;

/** Appends each of `singularFields` to its list. */
export function acceptSingularFields<T>(singularFields: (keyof typeof PLURAL_FIELDS)[], schema: Schema<T>): Schema<T> {
  return preprocessSchema((value) => {
    if (!isRecord(value)) return value;
    const fields = { ...value };
    for (const field of singularFields) {
      const items = value[PLURAL_FIELDS[field]] ?? [];
      if (value[field] && Array.isArray(items)) fields[PLURAL_FIELDS[field]] = [...items, value[field]];
    }
    return fields;
  }, schema);
}

const mutex = defineStruct({ name: text, namespace: text, database: flag });

const semaphoreRef = defineStruct({
  configMapKeyRef: configMapKey,
  database: makeOptional(defineStruct({ key: requiredText })),
  namespace: text,
});

export const synchronization = acceptSingularFields(
  ['mutex', 'semaphore'],
  defineStruct({ mutexes: defineList(mutex), semaphores: defineList(semaphoreRef) }),
);

export const memoize = defineStruct({
  key: requiredText,
  maxAge: requiredText,
  cache: makeRequired(defineStruct({ configMap: makeRequired(localReference) })),
});

/** Non-numeric text is unchanged, so that the error message can quote it. */
const bucket = preprocessSchema(
  (value) => (typeof value === 'string' && Number.isFinite(Number(value)) ? Number(value) : value),
  z.number(),
);

const prometheus = defineStruct({
  name: requiredText,
  help: requiredText,
  labels: defineList(defineStruct({ key: requiredText, value: requiredText })),
  when: text,
  counter: makeOptional(defineStruct({ value: requiredText })),
  gauge: makeOptional(defineStruct({ value: requiredText, realtime: requiredFlag, operation: text })),
  histogram: makeOptional(defineStruct({ value: requiredText, buckets: makeRequired(z.array(bucket), []) })),
});

export const metrics = defineStruct({ prometheus: makeRequired(z.array(prometheus), []) });

export const executorConfig = defineStruct({ serviceAccountName: text });
