// The schema of the supported config keys. Any other key is dropped and reported as ignored.

import * as z from 'zod/mini';
import type { ControllerConfig } from '../../api/config.ts';
import { matchesSelector } from '../../api/metadata/label-selector.ts';
import { artifactRepository } from '../../api/schema/artifacts.ts';
import type { Fields } from '../../api/schema/fields.ts';
import {
  defineList,
  defineMap,
  defineStruct,
  makeOptional,
  makeRequired,
  type Schema,
} from '../../api/schema/fields.ts';
import { extendContainer, labelSelector, objectMeta } from '../../api/schema/kubernetes.ts';
import { anyString, defineScalar, flag, text, texts } from '../../api/schema/scalars.ts';
import { workflowSpec } from '../../api/schema/spec.ts';
import { parseGoDurationMs } from '../../expr/duration.ts';
import { parseTtlMs } from './ttl.ts';

function canEvaluate(computeValue: () => unknown): boolean {
  try {
    computeValue();
    return true;
  } catch {
    return false;
  }
}

function createDurationSchema(parseMs: (text: string) => number, example: string): Schema<string> {
  return defineScalar(
    `a duration such as ${example}`,
    (value) => typeof value === 'string' && !value.startsWith('-') && canEvaluate(() => parseMs(value)),
  );
}

function createEnumSchema<const T extends string>(...values: T[]): Schema<T> {
  return defineScalar(`one of ${values.join(', ')}`, (value) => values.includes(value as T));
}

function defineSection<S extends z.core.$ZodShape>(shape: S): z.ZodMiniOptional<Schema<Fields<S>>> {
  return makeOptional(defineStruct(shape));
}

const isCount = (value: unknown): boolean => Number.isInteger(value) && Number(value) >= 0;
const requiredCount = defineScalar<number>('a non-negative integer', isCount);
const optionalCount = makeOptional(requiredCount);
const optionalString = makeOptional(anyString);
const numberSchema = defineScalar<number>('a number', Number.isFinite);
const nonEmptyString = defineScalar<string>('a non-empty string', (value) => typeof value === 'string' && value !== '');
const optionalTtl = makeOptional(createDurationSchema(parseTtlMs, '12h or 7d'));
const secretReference = defineStruct({ name: nonEmptyString, key: nonEmptyString });
const optionalContainer = makeOptional(extendContainer({}));

const databaseFields = {
  host: nonEmptyString,
  port: optionalCount,
  database: nonEmptyString,
  // The name is interpolated into SQL statements.
  tableName: makeOptional(
    defineScalar<string>('an unquoted SQL identifier', (value) => /^[a-z_]\w*$/i.test(String(value))),
  ),
  userNameSecret: secretReference,
  passwordSecret: secretReference,
};

const sslMode = makeOptional(createEnumSchema('disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'));

const persistence = defineSection({
  postgresql: defineSection({ ...databaseFields, ssl: flag, sslMode }),
  mysql: defineSection({ ...databaseFields, options: defineSection({ tls: optionalString }) }),
  connectionPool: defineSection({ maxOpenConns: optionalCount }),
  connectionTimeoutSeconds: optionalCount,
  nodeStatusOffLoad: flag,
  archive: flag,
  archiveLabelSelector: makeOptional(
    labelSelector.check(z.refine((selector) => canEvaluate(() => matchesSelector(selector)), 'a valid label selector')),
  ),
  archiveTTL: optionalTtl,
  clusterName: optionalString,
  skipMigration: flag,
});

const lockDatabase = defineSection({ host: optionalString });

export const configSchema: Schema<Omit<ControllerConfig, 'shimDelivery'>> = defineStruct({
  instanceID: optionalString,
  namespace: optionalString,
  workflowDefaults: defineSection({ metadata: makeOptional(objectMeta), spec: makeOptional(workflowSpec) }),
  mainContainer: optionalContainer,
  executor: optionalContainer,
  images: defineMap(defineStruct({ entrypoint: texts, cmd: texts })),
  artifactRepository: makeOptional(artifactRepository),
  workflowRestrictions: defineSection({ templateReferencing: makeOptional(createEnumSchema('Strict', 'Secure')) }),
  parallelism: optionalCount,
  namespaceParallelism: optionalCount,
  synchronization: defineSection({ postgresql: lockDatabase, mysql: lockDatabase }),
  resourceRateLimit: defineSection({ limit: numberSchema, burst: makeRequired(requiredCount, 1) }),
  retentionPolicy: defineSection({ completed: optionalCount, failed: optionalCount, errored: optionalCount }),
  podGCGracePeriodSeconds: optionalCount,
  podGCDeleteDelayDuration: makeOptional(createDurationSchema(parseGoDurationMs, '30s')),
  nodeEvents: defineSection({ enabled: flag, sendAsPod: flag }),
  workflowEvents: defineSection({ enabled: flag }),
  failedPodRestart: defineSection({ enabled: flag, maxRestarts: optionalCount }),
  metricsConfig: defineSection({
    enabled: flag,
    path: text,
    port: optionalCount,
    secure: flag,
    metricsTTL: optionalTtl,
    modifiers: defineMap(
      defineStruct({ disabled: flag, disabledAttributes: texts, histogramBuckets: defineList(numberSchema) }),
    ),
  }),
  persistence,
});
