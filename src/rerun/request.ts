// Requests to retry, skip or stub steps. Annotations and histories store their keys.

import type { Outputs } from '../api/index.ts';

export interface RerunRequest {
  id: string;
  action: 'retry' | 'skip';
  /** Published node names. Empty for a retry of all failures of a completed workflow. */
  nodes: string[];
  /** The outputs to record for a skipped node. */
  outputs?: Outputs;
  /** Describes the client's other changes, for readers of the history. */
  note?: string;
}

/** Any other response to a rerun request is the reason for its rejection. */
export const RERUN_APPLIED = 'applied';

export interface Stub {
  /** The name of a step or task, optionally prefixed by those of its ancestors: `build.compile`. */
  step: string;
  outputs: Outputs;
}
