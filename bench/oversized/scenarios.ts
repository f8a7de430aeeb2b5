// The oversized specs: one at a time, many concurrently, and with a controller restart.
import type { WorkflowSpec } from '../../src/api/index.ts';
import {
  buildPodLoop,
  buildSuspendLoop,
  OVERSIZED_CASES,
  type OversizedCase,
} from '../../test/support/oversized-specs.ts';

export interface Scenario {
  spec: WorkflowSpec;
  expectedPhase: 'Succeeded' | 'Error';
  /** The number of copies that are submitted together. */
  workflowCount?: number;
  /** The controller is killed and started again this long after the submission. */
  restartAfterMs?: number;
}

export interface OversizedTrialConfig {
  scenarioName: string;
  timeoutSeconds: number;
  maxMebibytes: number;
}

function toScenario({ spec, limits }: OversizedCase): Scenario {
  return { spec, expectedPhase: limits.length > 0 ? 'Error' : 'Succeeded' };
}

export const SCENARIOS: Record<string, Scenario> = {
  ...Object.fromEntries(
    Object.entries(OVERSIZED_CASES).map(([name, oversizedCase]) => [name, toScenario(oversizedCase)]),
  ),
  'restart-costly-expression': { ...toScenario(OVERSIZED_CASES['costly-expression']), restartAfterMs: 15_000 },
  'restart-distinct-values': { ...toScenario(OVERSIZED_CASES['distinct-values']), restartAfterMs: 8000 },
  'many-loops': { spec: buildSuspendLoop(40_000), expectedPhase: 'Succeeded', workflowCount: 10 },
  'many-distinct-values': { ...toScenario(OVERSIZED_CASES['distinct-values']), workflowCount: 5 },
  'pod-loop': { spec: buildPodLoop(100_000), expectedPhase: 'Succeeded' },
};

/** `pod-loop` takes a quarter of an hour, so it runs only on request. */
export const DEFAULT_SCENARIO_NAMES = Object.keys(SCENARIOS).filter((name) => name !== 'pod-loop');
