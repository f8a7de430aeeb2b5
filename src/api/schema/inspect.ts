// Reads the structure of the schemas.
import type * as z from 'zod/mini';

export type AnySchema = z.core.$ZodType;

/** The object, list, map or scalar inside a schema's wrappers. */
export function unwrapSchema(schema: AnySchema): z.core.$ZodTypes {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  switch (def.type) {
    case 'optional':
    case 'prefault':
      return unwrapSchema(def.innerType);
    case 'pipe':
      return unwrapSchema(def.out);
    case 'lazy':
      return unwrapSchema((schema as z.core.$ZodLazy)._zod.innerType);
    default:
      return schema as z.core.$ZodTypes;
  }
}

export function getFieldSchemas(schema: AnySchema): Readonly<Record<string, AnySchema>> | undefined {
  const { def } = unwrapSchema(schema)._zod;
  return def.type === 'object' ? def.shape : undefined;
}

/** The schema of a list's items or a map's values. */
export function getElementSchema(schema: AnySchema): AnySchema | undefined {
  const { def } = unwrapSchema(schema)._zod;
  if (def.type === 'array') return def.element;
  return def.type === 'record' ? def.valueType : undefined;
}
