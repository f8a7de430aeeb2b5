// The status format of an input value that many nodes repeat. One node stores the text; the others reference it.
import type { Inputs, NodeStatus, Parameter } from '../index.ts';
import { getOwnValue } from '../json/values.ts';

export interface SharedValueRef {
  /** Derived from the text's length and hash. */
  shared: string;
}

export interface SharedParameter extends Parameter {
  /** Concatenated, these are the value. `value` then holds only a labelled preview. */
  valueParts?: (string | SharedValueRef)[];
}

export interface NodeWithSharedValues extends NodeStatus {
  /** Text by key, for the `valueParts` of this node and of any other. */
  sharedValues?: Record<string, string>;
}

/** Returns `inputs` with full values. A parameter keeps its preview if `findText` lacks one of its keys. */
export function expandInputs(
  inputs: Inputs | undefined,
  findText: (key: string) => string | undefined,
): Inputs | undefined {
  if (!inputs?.parameters?.some(({ valueParts }: SharedParameter) => valueParts)) return inputs;
  const parameters = inputs.parameters.map(({ valueParts, ...parameter }: SharedParameter): Parameter => {
    const texts = valueParts?.map((part) => (typeof part === 'string' ? part : findText(part.shared)));
    return !texts || texts.includes(undefined) ? parameter : { ...parameter, value: texts.join('') };
  });
  return { ...inputs, parameters };
}

/** Returns the full inputs of `node`, which is one of `nodes`. */
export function getNodeInputs(nodes: NodeWithSharedValues[], node: NodeStatus): Inputs | undefined {
  return expandInputs(node.inputs, (key) =>
    nodes.map(({ sharedValues }) => getOwnValue(sharedValues, key)).find((text) => text !== undefined),
  );
}

/** Returns `retainedNodes`, moving each text that a removed node stored to the first node that references it. */
export function preserveSharedValues(
  retainedNodes: NodeWithSharedValues[],
  allNodes: NodeWithSharedValues[],
): NodeStatus[] {
  const removedTexts = new Map(allNodes.flatMap(({ sharedValues = {} }) => Object.entries(sharedValues)));
  for (const { sharedValues } of retainedNodes) for (const key in sharedValues) removedTexts.delete(key);
  if (removedTexts.size === 0) return retainedNodes;
  return retainedNodes.map((node): NodeWithSharedValues => {
    const movedTexts: Record<string, string> = {};
    for (const part of node.inputs?.parameters?.flatMap(({ valueParts = [] }: SharedParameter) => valueParts) ?? []) {
      if (typeof part === 'string' || !removedTexts.has(part.shared)) continue;
      movedTexts[part.shared] = removedTexts.get(part.shared) as string;
      removedTexts.delete(part.shared);
    }
    if (Object.keys(movedTexts).length === 0) return node;
    return { ...node, sharedValues: { ...node.sharedValues, ...movedTexts } };
  });
}
