import type { NodePhase } from '../index.ts';

export function isTerminalPhase(phase: NodePhase | string | undefined): boolean {
  return phase === 'Succeeded' || phase === 'Skipped' || phase === 'Omitted' || isFailurePhase(phase);
}

export function isFailurePhase(phase: NodePhase | string | undefined): phase is 'Failed' | 'Error' {
  return phase === 'Failed' || phase === 'Error';
}
