// Rewrites src/api/schema/kubernetes-fields.json from the Kubernetes client's models, which are slow to load.
// Run it after upgrading @kubernetes/client-node: `node scripts/kubernetes-fields.ts && npx biome format --write src`.
import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import * as client from '@kubernetes/client-node';

interface Model {
  attributeTypeMap: { baseName: string; type: string }[];
}

const ROOT_MODELS = ['PodSpec', 'PersistentVolumeClaim', 'PodDisruptionBudgetSpec', 'ObjectReference'];
// The client types quantities as strings, but manifests may also use numbers.
const QUANTITY_FIELDS = ['limits', 'requests', 'overhead', 'capacity', 'allocatedResources', 'sizeLimit', 'divisor'];

const models = client as unknown as Record<string, Model | undefined>;
const fieldsByModel: Record<string, Record<string, string>> = {};

/** Returns `Name`, `[]Name` for a list or `{}Name` for a map, and adds the referenced models to `fieldsByModel`. */
function registerType(field: string, type: string): string {
  const itemType = /^Array<(.+)>$/.exec(type)?.[1];
  if (itemType) return `[]${registerType(field, itemType)}`;
  const valueType = /^\{ \[key: string\]: (.+); \}$/.exec(type)?.[1];
  if (valueType) return `{}${registerType(field, valueType)}`;
  if (type === 'string' && QUANTITY_FIELDS.includes(field)) return 'Quantity';
  const model = models[type];
  if (!model) return type;
  const name = type.replace(/^V1/, '');
  fieldsByModel[name] ??= Object.fromEntries(
    model.attributeTypeMap.map((attribute) => [attribute.baseName, registerType(attribute.baseName, attribute.type)]),
  );
  return name;
}

for (const root of ROOT_MODELS) registerType('', `V1${root}`);
// Argo 4.1 is built on Kubernetes 1.35, one release ahead of the client.
fieldsByModel.PodCertificateProjection = { ...fieldsByModel.PodCertificateProjection, userAnnotations: '{}string' };
const outputFile = path.join(import.meta.dirname, '../src/api/schema/kubernetes-fields.json');
await writeFile(outputFile, JSON.stringify(fieldsByModel));
