// Node IDs and pod names. They must match Argo's, because its clients compute them too.
import type { NodeStatus } from './index.ts';
import { ANNOTATION } from './labels.ts';

const MAX_POD_PREFIX_LENGTH = 242;
/** Encoding is slow in Temporal's sandbox, and ASCII needs none. */
const NON_ASCII_PATTERN = /[\u0080-\uffff]/;
/** Reading a global is slow in Temporal's sandbox, and this is called for each character. */
const { imul } = Math;
const encoder = new TextEncoder();

export function hashFnv1a(text: string): number {
  let hash = 0x811c9dc5;
  const bytes = NON_ASCII_PATTERN.test(text) ? encoder.encode(text) : undefined;
  for (let index = 0; index < (bytes ?? text).length; index++)
    hash = imul(hash ^ (bytes?.[index] ?? text.charCodeAt(index)), 0x01000193);
  return hash >>> 0;
}

/** Returns Argo's ID for `nodeName`, or a longer ID if that one is in use. */
export function generateNodeId(workflowName: string, nodeName: string, isUsed: (id: string) => boolean): string {
  if (nodeName === workflowName) return nodeName;
  let id = `${workflowName}-${hashFnv1a(nodeName)}`;
  while (isUsed(id)) id += `-${hashFnv1a(id + nodeName)}`;
  return id;
}

export function getPodName(
  { name = '', annotations = {} }: { name?: string; annotations?: Record<string, string> },
  node: NodeStatus,
): string {
  if (node.id === name || annotations[ANNOTATION.podNameFormat] === 'v1') return node.id;
  const template = node.templateRef?.template ?? node.templateName;
  const prefix = template ? `${name}-${template}` : name;
  return prefix.slice(0, MAX_POD_PREFIX_LENGTH) + node.id.slice(name.length);
}

export function getDisplayName(nodeName: string, boundaryName: string | undefined): string {
  return boundaryName === undefined ? nodeName : nodeName.slice(boundaryName.length).replace(/^(\[\d+\])?\./, '');
}

/** The suffix of the name under which the replacement of a superseded node is published. */
const GENERATION_SUFFIX = /~(\d+)$/;

export function stripGeneration(publishedName: string): string {
  return publishedName.replace(GENERATION_SUFFIX, '');
}

export function parseGeneration(publishedName: string): number {
  return Number(GENERATION_SUFFIX.exec(publishedName)?.[1] ?? 0);
}

/** Yields the prefixes of `nodeName`: for `a[0].b(1:x)`, `a[0].b`, `a[0]` and `a`. Not every prefix is a node. */
export function* listAncestorNames(nodeName: string): Generator<string> {
  for (let name = nodeName; ;) {
    const separatorIndex = name.lastIndexOf(name.endsWith(')') ? '(' : name.endsWith(']') ? '[' : '.');
    if (separatorIndex <= 0) return;
    name = name.slice(0, separatorIndex);
    yield name;
  }
}

export function isSelfOrDescendant(nodeName: string, ancestorName: string): boolean {
  return nodeName.startsWith(ancestorName) && '.[('.includes(nodeName.charAt(ancestorName.length));
}

/** The name and ID of the unpublished node that represents the workflow. No workflow can have this name. */
export const WORKFLOW_NODE = '.';

/** Returns `nodeName` without the workflow's name and without step group indexes. */
export function getShortNodeName(nodeName: string, workflowName: string): string {
  const path = stripGeneration(nodeName)
    .slice(workflowName.length)
    .replace(/\[\d+\](?=\.)/g, '');
  return path.startsWith('.') ? path.slice(1) : nodeName;
}
