// Caches the latest Workflow object and the last fetched history of a workflow that may still change.
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '../../api/errors.ts';
import type { NodeStatus, Workflow } from '../../api/index.ts';
import { fetchHistory } from '../../client/history.ts';
import { listPossibleLockHolders } from '../../client/lock-holders.ts';
import type { Target, WorkflowHandle } from '../../client/target.ts';
import type { ExplanationInput } from '../../replay/explain.ts';
import { Replayer } from '../../replay/replayer.ts';
import type { WorkflowRevision } from '../api.ts';
import type { WorkflowProvider } from './source.ts';
import { buildSummary, toEpochMs } from './summary.ts';

/** Throttles the updates of a large workflow. */
const UPDATE_DELAY_MS_PER_NODE = 0.15;
const WATCH_RETRY_DELAY_MS = 3000;
const MAX_HISTORY_LAG_MS = 10_000;
const MIN_REPLAY_INTERVAL_MS = 2000;
/** The interval is also at least this multiple of the last replay's duration, which bounds replay's CPU share. */
const REPLAY_INTERVAL_FACTOR = 8;

/** Revisions are timestamps, so that they are not reused after this provider is evicted and created again. */
export class LiveWorkflowProvider implements WorkflowProvider {
  workflow: Workflow;
  readonly #target: Target;
  readonly #handle: WorkflowHandle;
  readonly #abortController = new AbortController();
  #currentRevision = Date.now();
  #historyRevision = Date.now();
  #changedAtMs: number;
  #watchError?: string;
  #replayPromise?: Promise<Replayer>;
  #replayer?: Replayer;
  #lastReplay?: { startMs: number; expiresAtMs: number; hasFailed: boolean };

  constructor(target: Target, handle: WorkflowHandle, workflow: Workflow) {
    this.workflow = workflow;
    this.#changedAtMs = toEpochMs(workflow.status?.finishedAt) ?? Date.now();
    this.#target = target;
    this.#handle = handle;
    void this.#watchWorkflow();
  }

  stop(): void {
    this.#abortController.abort();
  }

  async getRevision(): Promise<WorkflowRevision> {
    const summary = buildSummary(this.#handle.key.uid, this.workflow, !(await this.#handle.isInterrupted()));
    this.#invalidateStaleHistory();
    const [currentRevision, historyRevision] = [this.#currentRevision, this.#historyRevision];
    return { summary, currentRevision, historyRevision, watchError: this.#watchError };
  }

  getReplayer(): Promise<Replayer> {
    this.#replayPromise ??= this.#replayHistory();
    return this.#replayPromise;
  }

  async getExplanationInput(): Promise<ExplanationInput> {
    const otherWorkflows = await listPossibleLockHolders(this.#target, this.workflow);
    return { workflow: this.workflow, replayer: this.#replayer, otherWorkflows };
  }

  readLogs(pod: NodeStatus, container: string, tailLines: number): AsyncIterable<string[]> {
    return this.#handle.readLogs(pod, { container, tailLines, signal: this.#abortController.signal });
  }

  async #watchWorkflow(): Promise<void> {
    const { signal } = this.#abortController;
    while (!signal.aborted) {
      try {
        for await (const workflow of this.#handle.watch(signal)) {
          this.#applyUpdate(workflow);
          await sleep(Object.keys(workflow.status?.nodes ?? {}).length * UPDATE_DELAY_MS_PER_NODE);
        }
        this.#watchError = 'this workflow has been deleted';
        return;
      } catch (error) {
        this.#watchError = `cannot watch this workflow: ${getErrorMessage(error)}`;
        await sleep(WATCH_RETRY_DELAY_MS, undefined, { ref: false });
      }
    }
  }

  #applyUpdate(workflow: Workflow): void {
    this.#watchError = undefined;
    if (workflow.metadata.resourceVersion === this.workflow.metadata.resourceVersion) return;
    this.workflow = workflow;
    this.#changedAtMs = Date.now();
    this.#currentRevision = Math.max(this.#changedAtMs, this.#currentRevision + 1);
  }

  #invalidateStaleHistory(): void {
    if (!this.#lastReplay || Date.now() < this.#lastReplay.expiresAtMs) return;
    const { startMs, hasFailed } = this.#lastReplay;
    if (!hasFailed && startMs > this.#changedAtMs + MAX_HISTORY_LAG_MS) return;
    this.#lastReplay = undefined;
    this.#replayPromise = undefined;
    this.#historyRevision = Date.now();
  }

  async #replayHistory(): Promise<Replayer> {
    const startMs = Date.now();
    try {
      const history = await fetchHistory(this.#handle);
      const fetchedAtMs = Date.now();
      this.#replayer = new Replayer(history);
      const intervalMs = Math.max(MIN_REPLAY_INTERVAL_MS, (Date.now() - fetchedAtMs) * REPLAY_INTERVAL_FACTOR);
      this.#lastReplay = { startMs, expiresAtMs: Date.now() + intervalMs, hasFailed: false };
      return this.#replayer;
    } catch (error) {
      this.#lastReplay = { startMs, expiresAtMs: Date.now() + MAX_HISTORY_LAG_MS, hasFailed: true };
      throw error;
    }
  }
}
