// Decodes a user's object with a schema, and reports the fields that do not match it.

import type * as z from 'zod/mini';
import { unwrapLargeInteger } from '../api/json/large-integers.ts';
import { getOwnValue, isRecord, type Path } from '../api/json/values.ts';
import { MAX_NESTING_DEPTH } from '../api/limits/maximums.ts';
import type { Schema } from '../api/schema/fields.ts';
import { type AnySchema, getElementSchema, getFieldSchemas, unwrapSchema } from '../api/schema/inspect.ts';
import { PLURAL_FIELDS } from '../api/schema/policies.ts';
import { anyString } from '../api/schema/scalars.ts';
import { NESTING_LIMIT_MESSAGE } from '../api/yaml/parse.ts';
import type { FieldPath } from './diagnostics.ts';

const TYPE_DESCRIPTIONS: Record<string, string> = {
  string: 'a string',
  boolean: 'true or false',
  number: 'a number',
  array: 'a list',
  object: 'a map',
  record: 'a map',
};

function describeValue(rawValue: unknown): string {
  const value = unwrapLargeInteger(rawValue) ?? rawValue;
  if (typeof value === 'object' && value !== null) return Array.isArray(value) ? 'a list' : 'a map';
  return typeof value === 'string' ? JSON.stringify(value.slice(0, 60)) : String(value);
}

function describeIssue(issue: z.core.$ZodIssue): string {
  const expectedType = issue.code === 'invalid_type' ? TYPE_DESCRIPTIONS[issue.expected] : issue.message;
  return `must be ${expectedType}, not ${describeValue(issue.input)}`;
}

function clearField(root: unknown, path: Path): void {
  const parent = path.slice(0, -1).reduce((value, key) => (value as Record<string, unknown>)?.[key], root);
  if (typeof parent === 'object' && parent !== null) (parent as Record<string, unknown>)[path.at(-1) ?? ''] = null;
}

function exceedsDepth(value: unknown, maxDepth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return maxDepth < 0 || Object.values(value).some((child) => exceedsDepth(child, maxDepth - 1));
}

/** Values of the wrong type are reported and omitted, so that the other fields can still be checked. */
export function decodeObject<T>(schema: Schema<T>, rawObject: unknown, fieldPath: FieldPath): T | undefined {
  if (exceedsDepth(rawObject, MAX_NESTING_DEPTH)) {
    fieldPath.error(NESTING_LIMIT_MESSAGE);
    return undefined;
  }
  const result = schema.safeParse(rawObject, { reportInput: true });
  if (result.success) return result.data;
  const sanitizedObject: unknown = JSON.parse(JSON.stringify(rawObject) ?? 'null');
  for (const issue of result.error.issues) {
    fieldPath.join(...(issue.path as Path)).error(describeIssue(issue));
    clearField(sanitizedObject, issue.path as Path);
  }
  return schema.safeParse(sanitizedObject).data;
}

function findFieldSchema(fields: Readonly<Record<string, AnySchema>>, name: string): AnySchema | undefined {
  const fieldSchema = getOwnValue(fields, getOwnValue<string>(PLURAL_FIELDS, name) ?? name);
  return fieldSchema && Object.hasOwn(PLURAL_FIELDS, name) ? getElementSchema(fieldSchema) : fieldSchema;
}

/** Reports what decoding tolerates: unknown fields, unquoted strings, and a list or map as a parameter's value. */
export function checkFields(rootSchema: AnySchema, rawObject: unknown, fieldPath: FieldPath): void {
  const path: (string | number)[] = [];
  function visitValue(schema: AnySchema, rawValue: unknown, stepDepth: number): void {
    const value = unwrapLargeInteger(rawValue) ?? rawValue;
    if (['number', 'bigint', 'boolean'].includes(typeof value) && unwrapSchema(schema)._zod.def.type === 'string') {
      fieldPath.join(...path).error(`must be a string, but YAML reads it as ${value}; put it in quotes`);
    }
    if (typeof value !== 'object' || value === null) return;
    if (unwrapSchema(schema) === unwrapSchema(anyString)) {
      fieldPath.join(...path).warn(`${describeValue(value)} is read as an empty string; write it as JSON text`);
    }
    const fields = getFieldSchemas(schema);
    if (fields && !isRecord(value)) return;
    for (const [key, child] of Object.entries(value)) {
      const childSchema = fields ? findFieldSchema(fields, key) : getElementSchema(schema);
      path.push(Array.isArray(value) ? Number(key) : key);
      if (childSchema) {
        visitValue(childSchema, child, fields && key === 'steps' ? path.length + 2 : stepDepth);
      } else if (fields) {
        // Argo checks the fields of a step, but none inside them.
        const severity = path.length > stepDepth + 1 ? 'warning' : 'error';
        fieldPath.join(...path).report(severity, `unknown field "${key}"`, { lookup: [key, Object.keys(fields)] });
      }
      path.pop();
    }
  }
  visitValue(rootSchema, rawObject, Number.POSITIVE_INFINITY);
}
