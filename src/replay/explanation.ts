// The input and output types of `tiphys why`.
import type { NodePhase, Workflow } from '../api/index.ts';
import type { Replayer } from './replayer.ts';

export interface DetailField {
  label: string;
  value: string;
}

/** Any string in it may contain unescaped user input. */
export interface Explanation {
  /** Absent for the workflow itself. `id` is absent for a node that is not in the status yet. */
  node?: { id?: string; name: string };
  phase: NodePhase;
  /** The predicate that follows the node's name, such as "is waiting for the lock default/Mutex/deploy". */
  summary: string;
  /** Details, such as an expression, the values of its variables, or a lock's holder. */
  facts: DetailField[];
  /** The nodes that caused this state, root cause first. */
  causes: Explanation[];
  /** The number of causes that were truncated. */
  omittedCauses?: number;
  /** Set for a failed pod, whose last log lines should be shown. */
  showsLog?: true;
}

export interface ExplanationInput {
  /** With decompressed nodes: the live object, or `replayer.getWorkflow(frameIndex)`. */
  workflow: Workflow;
  /** Without it, the explanation is based on `workflow` alone. */
  replayer?: Replayer;
  /** Defaults to the last frame. */
  frameIndex?: number;
  /** Candidates for the holders of the locks that `workflow` waits for. */
  otherWorkflows?: Workflow[];
}
