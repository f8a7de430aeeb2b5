import { hashFnv1a } from '../api/node-names.ts';
import type { TransitionResult } from './state/protocol.ts';

/** The history records this for each transition, so that a nondeterministic replay is detected. */
export function computeDigest(result: Omit<TransitionResult, 'update'> & Partial<TransitionResult>): number {
  const phases = result.update?.nodes.map(({ id, phase }) => id + phase);
  return hashFnv1a(`${result.commands.map(({ kind, node }) => kind + node)} ${phases} ${result.finished}`);
}
