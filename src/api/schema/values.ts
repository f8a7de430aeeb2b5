// Schemas of parameters, inputs and outputs.
import { artifact } from './artifacts.ts';
import { defineList, defineStruct, makeOptional } from './fields.ts';
import { configMapKey } from './kubernetes.ts';
import { anyString, emptyStruct, requiredText, text } from './scalars.ts';

const valueFrom = defineStruct({
  path: text,
  jsonPath: text,
  jqFilter: text,
  parameter: text,
  expression: text,
  event: text,
  supplied: emptyStruct,
  configMapKeyRef: configMapKey,
  default: makeOptional(anyString),
});

export const parameter = defineStruct({
  name: requiredText,
  default: makeOptional(anyString),
  value: makeOptional(anyString),
  valueFrom: makeOptional(valueFrom),
  globalName: text,
  enum: defineList(anyString),
  description: makeOptional(anyString),
});

const valueFields = { parameters: defineList(parameter), artifacts: defineList(artifact) };

/** Arguments and inputs have the same fields. */
export const inputs = defineStruct(valueFields);
export const outputs = defineStruct({ ...valueFields, result: text, exitCode: text });
