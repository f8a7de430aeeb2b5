// The interface between the controller and the step workflow, whose histories store these names and keys.
import type { Callee } from '../../api/temporal-step.ts';

export const STEP_WORKFLOW_TYPE = 'temporalStep';
export const STEP_ID_PREFIX = 'tiphys-step/';

/** The step workflow's first argument. The callee's arguments follow it. */
export interface StepInput {
  callee: Callee;
  /** The time that a canceled callee has to close, before it is terminated. */
  gracePeriodMs: number;
}

/** Identifies a step workflow. */
export interface StepKey {
  namespace: string;
  workflowId: string;
}
