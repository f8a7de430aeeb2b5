// Schemas for the Kubernetes types inside Argo's, built on first use from the generated table of their fields.
import * as z from 'zod/mini';
import type * as kubernetes from '../kubernetes.ts';
import { defineList, defineMap, defineOpenStruct, makeOptional, makeRequired, type Schema } from './fields.ts';
import generatedFields from './kubernetes-fields.json' with { type: 'json' };
import { integerItem, intOrString, quantity, textItem, timestamp } from './scalars.ts';

const FIELDS: Record<string, Record<string, string>> = generatedFields;

const schemas = new Map<string, Schema<unknown>>([
  ['string', textItem],
  ['number', integerItem],
  ['boolean', z.boolean()],
  ['any', z.unknown()],
  ['Date', timestamp],
  ['IntOrString', intOrString],
  ['Quantity', quantity],
]);

function defineField(type: string): z.ZodMiniType {
  if (type.startsWith('[]')) return defineList(getSchema(type.slice(2)));
  if (type.startsWith('{}')) return defineMap(getSchema(type.slice(2)));
  return makeOptional(getSchema(type));
}

/** Fields that are not in the table are preserved, so that a newer cluster's features can be used. */
function extendSchema<T>(name: string, extraFields: z.core.$ZodShape = {}): Schema<T> {
  return z.lazy(() => {
    const shape = Object.entries(FIELDS[name] ?? {}).map(([field, type]) => [field, defineField(type)]);
    return defineOpenStruct({ ...Object.fromEntries(shape), ...extraFields });
  }) as Schema<T>;
}

function getSchema<T>(name: string): Schema<T> {
  return schemas.getOrInsertComputed(name, extendSchema) as Schema<T>;
}

export function extendContainer<S extends z.core.$ZodShape>(
  extraFields: S,
): Schema<Omit<kubernetes.Container, keyof S> & z.output<z.ZodMiniObject<S>>> {
  return extendSchema('Container', extraFields);
}

export const affinity = getSchema<kubernetes.Affinity>('Affinity');
export const configMapKey = makeOptional(getSchema<kubernetes.ConfigMapKeySelector>('ConfigMapKeySelector'));
export const disruptionBudget = getSchema<kubernetes.PodDisruptionBudgetSpec>('PodDisruptionBudgetSpec');
export const dnsConfig = getSchema<kubernetes.PodDNSConfig>('PodDNSConfig');
export const hostAlias = getSchema<kubernetes.HostAlias>('HostAlias');
export const labelSelector = getSchema<kubernetes.LabelSelector>('LabelSelector');
export const localReference = getSchema<kubernetes.LocalObjectReference>('LocalObjectReference');
export const objectMeta = getSchema<kubernetes.ObjectMeta>('ObjectMeta');
export const objectReference = getSchema<kubernetes.ObjectReference>('ObjectReference');
export const podSecurityContext = getSchema<kubernetes.PodSecurityContext>('PodSecurityContext');
export const resourceClaim = getSchema<kubernetes.PodResourceClaim>('PodResourceClaim');
export const resources = getSchema<kubernetes.ResourceRequirements>('ResourceRequirements');
export const secretKey = makeOptional(getSchema<kubernetes.SecretKeySelector>('SecretKeySelector'));
export const toleration = getSchema<kubernetes.Toleration>('Toleration');
export const volume = getSchema<kubernetes.Volume>('Volume');
export const volumeMount = getSchema<kubernetes.VolumeMount>('VolumeMount');
export const volumeClaim = extendSchema<kubernetes.PersistentVolumeClaim>('PersistentVolumeClaim', {
  metadata: makeRequired(objectMeta),
});
