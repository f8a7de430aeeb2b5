// The interface between the routes and the origin of the workflows: a target or history files.
import type { NodeStatus, Workflow } from '../../api/index.ts';
import type { ExplanationInput } from '../../replay/explain.ts';
import type { Replayer } from '../../replay/replayer.ts';
import type { WorkflowRevision, WorkflowSummary } from '../api.ts';

export interface WorkflowSource {
  description: string;
  list(): Promise<WorkflowSummary[]>;
  /** @throws UserError if no workflow has this `key`. */
  open(key: string): Promise<WorkflowProvider>;
  close(): void;
}

export interface WorkflowProvider {
  readonly workflow: Workflow;
  getRevision(): Promise<WorkflowRevision>;
  /** @throws UserError if the history is unavailable. */
  getReplayer(): Promise<Replayer>;
  /** Returns the data for explaining the current state, without waiting for the history. */
  getExplanationInput(): Promise<ExplanationInput>;
  readLogs(pod: NodeStatus, container: string, tailLines: number): AsyncIterable<string[]>;
}
