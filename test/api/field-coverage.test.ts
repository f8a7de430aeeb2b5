// A field that is accepted and then ignored silently changes a workflow's behavior.
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import { type AnySchema, getElementSchema, getFieldSchemas, unwrapSchema } from '../../src/api/schema/inspect.ts';
import kubernetesFields from '../../src/api/schema/kubernetes-fields.json' with { type: 'json' };
import { workflowSpec } from '../../src/api/schema/spec.ts';
import { UNSUPPORTED_FIELDS } from '../../src/spec/unsupported.ts';

const CLIENT_ONLY_FIELDS: Record<string, string> = {
  'parameters.description': "shown in the submit form of Argo's UI",
  'parameters.enum': 'offered by the submit form; the validator checks a value against it',
  'http.saveStreamViaFile':
    "configures the uploads that Argo Server makes for its UI; a step's artifact is a file already",
  'valueFrom.event': 'evaluated by Argo Server when an event submits a workflow',
};

/** Declaring or checking a field is not implementing it. */
const DECLARATION_FILES =
  /^(api\/(schema\/|index\.ts|attempt\.ts|json\/strategic-merge\.ts)|spec\/(rules\/|unsupported|restrictions))/;

/** Kubernetes implements its own fields, which Tiphys forwards unchanged. */
const KUBERNETES_FIELDS = new Set(Object.values(kubernetesFields).flatMap(Object.keys));

/** The names that the source reads as a property, binds by destructuring, or lists as a string. */
function listReadNames(): Set<string> {
  const root = path.join(import.meta.dirname, '../../src');
  const code = readdirSync(root, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts') && !DECLARATION_FILES.test(file))
    .map((file) => readFileSync(path.join(root, file), 'utf8').replace(/^\s*(\/\/|\/?\*).*/gm, ''))
    .join('\n');
  const accesses = code.match(/\.\w+|'\w+'|\{[^{}();]*\}(?=\s*(?:[=:)}]|of\b))/g) ?? [];
  return new Set(accesses.flatMap((access) => access.match(/\w+/g) ?? []));
}

function listSpecFields(schema: AnySchema, parentField: string, visitedSchemas = new Set<AnySchema>()): string[] {
  const innerSchema = unwrapSchema(schema);
  const element = getElementSchema(innerSchema);
  if (element) return listSpecFields(element, parentField, visitedSchemas);
  if (visitedSchemas.has(innerSchema)) return [];
  visitedSchemas.add(innerSchema);
  const isKubernetes = 'catchall' in innerSchema._zod.def;
  return Object.entries(getFieldSchemas(innerSchema) ?? {})
    .filter(([name]) => !(isKubernetes && KUBERNETES_FIELDS.has(name)))
    .filter(
      ([name]) =>
        !UNSUPPORTED_FIELDS.some(({ field, parentFields }) => field === name && parentFields.includes(parentField)),
    )
    .flatMap(([name, field]) => [`${parentField}.${name}`, ...listSpecFields(field, name, visitedSchemas)]);
}

const fields = listSpecFields(workflowSpec, 'spec');

it('implements or rejects every field of a workflow spec', () => {
  const readNames = listReadNames();
  expect(fields.length).toBeGreaterThan(300);
  expect(fields.filter((field) => !readNames.has(field.split('.')[1] ?? '') && !CLIENT_ONLY_FIELDS[field])).toEqual([]);
});

it('lists only existing fields as client-only', () => {
  expect(fields).toEqual(expect.arrayContaining(Object.keys(CLIENT_ONLY_FIELDS)));
});
