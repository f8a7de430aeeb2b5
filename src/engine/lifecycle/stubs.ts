import { getOwnValue } from '../../api/json/values.ts';
import type { EngineState, Node, NodeResult } from '../state/state.ts';

export function findSkipResult(state: EngineState, node: Node): NodeResult | undefined {
  const outputs = getOwnValue(state.repairs.skips, node.status.name);
  return outputs && { phase: 'Succeeded', message: 'skipped on request, with supplied outputs', outputs };
}

/** A stub matches a suffix of the step's path without indexes, so it applies to every item of a loop. */
export function findStubResult({ stubs, workflow }: EngineState, node: Node): NodeResult | undefined {
  if (!stubs) return undefined;
  const path = node.status.name.slice(workflow.name.length).replace(/\([^)]*\)|\[\d+\]/g, '');
  const outputs = stubs.findLast(({ step }) => path.endsWith(`.${step}`))?.outputs;
  return outputs && { phase: 'Succeeded', message: 'stubbed, with supplied outputs', outputs };
}
