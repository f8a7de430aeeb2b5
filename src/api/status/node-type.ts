import type { NodeType } from '../index.ts';

export function isPodBacked(type: NodeType): boolean {
  return type === 'Pod' || type === 'HTTP' || type === 'Plugin';
}

export function hasOwnProgress(type: NodeType): boolean {
  return type === 'Pod' || type === 'Container' || type === 'Suspend' || type === 'HTTP' || type === 'Plugin';
}
