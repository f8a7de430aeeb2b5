// The fields of Argo's schema that Tiphys does not support.
import type { FieldPath, Severity } from './diagnostics.ts';

interface UnsupportedField {
  /** The fields whose values, or items, can contain `field`. */
  parentFields: readonly string[];
  field: string;
  message: string;
}

const ARTIFACT_FIELDS = ['artifacts', 'artifact', 'artifactPaths', 'archiveLocation'];

export const UNSUPPORTED_FIELDS: readonly UnsupportedField[] = [
  {
    parentFields: ARTIFACT_FIELDS,
    field: 'hdfs',
    message: 'Tiphys does not support hdfs artifacts; use WebHDFS through http',
  },
  { parentFields: ARTIFACT_FIELDS, field: 'plugin', message: 'Tiphys does not support artifact plugins' },
];

/** These contain user data with arbitrary keys. */
const OPAQUE_FIELDS = new Set(['withItems', 'plugin']);

export function checkSupportedFields(specOrTemplate: object, fieldPath: FieldPath, severity: Severity): void {
  const path: (string | number)[] = [];
  function visitObject(value: object, parentField: string): void {
    for (const [key, child] of Object.entries(value)) {
      if (!child) continue;
      const unsupportedField = UNSUPPORTED_FIELDS.find(
        ({ field, parentFields }) => field === key && parentFields.includes(parentField),
      );
      if (unsupportedField) fieldPath.join(...path, key).report(severity, unsupportedField.message);
      if (typeof child !== 'object' || OPAQUE_FIELDS.has(key)) continue;
      path.push(Array.isArray(value) ? Number(key) : key);
      visitObject(child, Array.isArray(value) ? parentField : key);
      path.pop();
    }
  }
  visitObject(specOrTemplate, '');
}
