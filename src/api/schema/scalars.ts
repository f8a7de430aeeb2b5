// Schemas of scalar fields, and of lists and maps of strings.
import * as z from 'zod/mini';
import { unwrapLargeInteger } from '../json/large-integers.ts';
import { defineList, defineMap, defineStruct, makeRequired, preprocessSchema, type Schema } from './fields.ts';

const QUANTITY_PATTERN = /^[+-]?(\d+\.?\d*|\.\d+)([numkMGTPE]|[KMGTPE]i|[eE][+-]?\d+)?$/;

/** Accepts any string, as Go does, but has the narrower type `T`. */
export function defineEnum<T extends string>(): Schema<T> {
  return z.string() as Schema<string> as Schema<T>;
}

/** `description` completes the message "must be ...". */
export function defineScalar<T>(description: string, isValid: (value: unknown) => boolean): Schema<T> {
  return z.custom<T>(isValid, { error: description });
}

/** Formats `value` without an exponent. */
function formatDecimal(value: number): string {
  const [, sign, digit, fraction = '', exponent] = /^(-?)(\d)(?:\.(\d+))?e(.+)$/.exec(String(value)) ?? [];
  if (exponent === undefined) return String(value);
  const power = Number(exponent);
  return sign + (power < 0 ? `0.${'0'.repeat(-power - 1)}${digit}${fraction}` : digit + fraction.padEnd(power, '0'));
}

/** Undefined for null, a list or a map. */
export function formatScalar(value: unknown): string | undefined {
  if (typeof value === 'object') return unwrapLargeInteger(value)?.toString();
  return typeof value === 'number' ? formatDecimal(value) : String(value);
}

/** A parameter's value. Numbers and booleans become text; lists and maps become the empty string, as in Argo. */
export const anyString: Schema<string> = z.transform((value: unknown) => formatScalar(value) ?? '');

/** Minimal CRDs accept an unquoted number or boolean for a string. It is converted to text, but lint reports it. */
export const textItem = preprocessSchema((value) => formatScalar(value) ?? value ?? '', z.string());
/** Durations, sizes and counts, for which the nearest double is precise enough. */
export const integerItem = preprocessSchema(
  (value) => (unwrapLargeInteger(value) === undefined ? value : Number(unwrapLargeInteger(value))),
  defineScalar<number>('an integer', Number.isInteger),
);
export const intOrString = defineScalar<number | string>(
  'an integer or a string',
  (value) => typeof value === 'string' || (typeof value === 'number' && (value | 0) === value),
);
export const quantity = preprocessSchema(
  (value) => formatScalar(value ?? 0)?.trim() ?? value,
  defineScalar<string>(
    'a quantity such as 500m or 2Gi',
    (value) => typeof value === 'string' && QUANTITY_PATTERN.test(value),
  ),
);
export const timestamp = defineScalar<string>(
  'a time such as 2026-01-31T12:00:00Z',
  (value) => typeof value === 'string' && /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/.test(value),
);

export const text = z.optional(textItem);
export const requiredText = makeRequired(textItem, '');
export const texts = defineList(textItem);
export const textMap = defineMap(textItem);
export const flag = z.optional(z.boolean());
export const requiredFlag = makeRequired(z.boolean(), false);
export const integer = z.optional(integerItem);
/** A field that is only present or absent, written `{}`. */
export const emptyStruct: z.ZodMiniOptional<Schema<object>> = z.optional(defineStruct({}));
