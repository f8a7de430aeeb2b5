// The spec features that Tiphys supports with a different behavior than Argo's.
import { isRecord } from '../api/json/values.ts';
import type { FieldPath } from '../spec/diagnostics.ts';

interface Field {
  name: string;
  value: unknown;
  /** The name of the object that contains the field, or of the array that contains that object. */
  parentName: string;
}

const UNSUPPORTED_SPRIG_CALL = /\bsprig\.(getHostByName|derivePassword|genPrivateKey\(\s*['"][rd]sa)/;

const DIFFERENCES: readonly [matchesField: (field: Field) => boolean, message: string][] = [
  [
    ({ name, parentName }) => name === 'database' && ['mutexes', 'semaphores'].includes(parentName),
    'a database lock is rejected if the config key "synchronization" names a database; otherwise it is local to this installation, with its limit in the ConfigMap tiphys-semaphores',
  ],
  [
    ({ name, parentName }) => name === 'temporal' && parentName === 'plugin',
    'Argo cannot run a Temporal step, and Tiphys runs it only if --allow-task-queue or --allow-nexus-endpoint allows it',
  ],
  [
    ({ name, value, parentName }) =>
      ['http', 'plugin'].includes(name) &&
      ['templates', 'inline'].includes(parentName) &&
      !(isRecord(value) && value.temporal),
    'each attempt runs in a separate pod instead of the agent, so a plugin has no state between steps',
  ],
  [
    ({ name, parentName }) => name === 'retryStrategy' && parentName === 'containerSet',
    'retries are in addition to the first attempt',
  ],
  [({ name }) => name.startsWith('workflows.argoproj.io/kill-cmd-'), 'this is ignored: the kubelet stops the pod'],
  [({ name, value }) => name === 'kubernetes.io/os' && value === 'windows', 'Windows pods are not supported'],
  [({ name }) => name === 'jqFilter', 'the filter is run by jq, not gojq'],
  [
    ({ value, parentName }) => parentName === 'schedules' && String(value).includes('@every'),
    "@every counts from the CronWorkflow's creation",
  ],
  [
    ({ value }) => typeof value === 'string' && /\bARGO_TEMPLATE\b/.test(value),
    'the variable ARGO_TEMPLATE is not set',
  ],
  [
    ({ value }) => typeof value === 'string' && UNSUPPORTED_SPRIG_CALL.test(value),
    'sprig.getHostByName, sprig.derivePassword and the generation of RSA or DSA keys fail the step',
  ],
];

/** Reports each difference as a warning. */
export function reportDifferences(specPart: unknown, fieldPath: FieldPath, parentName: string = ''): void {
  if (!isRecord(specPart) && !Array.isArray(specPart)) return;
  for (const [name, value] of Object.entries(specPart)) {
    if (!value || name === 'withItems') continue;
    const childPath = fieldPath.join(Array.isArray(specPart) ? Number(name) : name);
    for (const [matchesField, message] of DIFFERENCES)
      if (matchesField({ name, value, parentName })) childPath.report('warning', message);
    reportDifferences(value, childPath, Array.isArray(specPart) ? parentName : name);
  }
}
