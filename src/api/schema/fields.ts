// Builders of field schemas. They decode as Go does: null is absent, or the zero value inside a collection.
import * as z from 'zod/mini';
import { isRecord } from '../json/values.ts';

export type Schema<T> = z.ZodMiniType<T>;
export type Fields<S extends z.core.$ZodShape> = z.output<z.ZodMiniObject<S>>;

export function preprocessSchema<T>(transformValue: (value: unknown) => unknown, schema: Schema<T>): Schema<T> {
  return z.pipe(z.transform(transformValue), schema);
}

function omitNulls(value: unknown): unknown {
  if (!isRecord(value)) return value ?? {};
  if (!Object.values(value).includes(null)) return value;
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
}

/** Unknown fields are dropped. */
export function defineStruct<S extends z.core.$ZodShape>(shape: S): Schema<Fields<S>> {
  return preprocessSchema(omitNulls, z.object(shape));
}

/** Unknown fields are preserved. */
export function defineOpenStruct(shape: z.core.$ZodShape): Schema<unknown> {
  return preprocessSchema(omitNulls, z.looseObject(shape));
}

export function makeOptional<T>(schema: Schema<T>): z.ZodMiniOptional<Schema<T>> {
  return z.optional(schema);
}

/** The field is `zeroValue` when absent. The validation rules decide whether that is valid. */
export function makeRequired<T>(schema: Schema<T>, zeroValue: unknown = {}): Schema<T> {
  return z.prefault(schema, zeroValue);
}

export function defineList<T>(item: Schema<T>): z.ZodMiniOptional<Schema<T[]>> {
  return z.optional(z.array(item));
}

export function defineMap<T>(entry: Schema<T>): z.ZodMiniOptional<Schema<Record<string, T>>> {
  return z.optional(z.record(z.string(), entry));
}
