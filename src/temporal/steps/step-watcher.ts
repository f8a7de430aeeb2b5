// Waits for the callees of Temporal steps. It only reads, so a wait of any length adds to no history.
import { setTimeout as sleep } from 'node:timers/promises';
import type { PayloadCodec } from '@temporalio/common';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import type { Callee, TemporalStepReport } from '../../api/temporal-step.ts';
import { fetchHistoryEvents, type HistoryEvent, ignoreNotFound } from '../client/history-events.ts';
import type { StepKey } from './contract.ts';
import { buildInterruptedReport, findCalleeOutcome } from './outcome.ts';
import { PacedQueue } from './paced-queue.ts';
import { readProgress, type StepProgress } from './progress.ts';
import type { StepClient } from './step-client.ts';

/** A namespace allows 1,200 long polls, which its other clients need too. Further steps are checked periodically. */
const MAX_LONG_POLLS = 100;
const MIN_INTERVAL_MS = 1000;
const MAX_CHECK_INTERVAL_MS = 60_000;
/** An interval is this fraction of the time already waited, which bounds the relative delay of a report. */
const INTERVAL_PER_AGE = 0.25;
const FIRST_PROBE_DELAY_MS = 500;
const MAX_PROBE_INTERVAL_MS = { Pending: 3000, Running: 300_000 };
const LOST_MESSAGE = 'Temporal has lost the execution of this step, or its retention period has expired';
const STALL_REASON = "its history is behind a worker's cache";
/** The `WorkflowTaskFailedCause`s of an invalid call of each kind, a disabled feature, and oversized payloads. */
const REJECTED_COMMAND_CAUSES = [2, 16, 32, 35, 36, 37, 40];

export interface WatchedStep {
  key: StepKey;
  callee: Callee;
  codec?: PayloadCodec;
  /** Requests are queued fairly between values of this. */
  ownerUid: string;
}

export interface StepListener {
  signal: AbortSignal;
  /** False while the listener holds too many results. */
  hasCapacity(): boolean;
  onReport(report: TemporalStepReport): void;
}

interface HistoryCursor {
  nextPageToken?: Uint8Array;
  lastEventId: number;
}

function waitForInterval(startedAtMs: number, maxIntervalMs: number, signal: AbortSignal): Promise<void> {
  const intervalMs = Math.max((Date.now() - startedAtMs) * INTERVAL_PER_AGE, MIN_INTERVAL_MS);
  return sleep(Math.min(intervalMs, maxIntervalMs), undefined, { signal });
}

export class StepWatcher {
  private readonly checks = new PacedQueue({ concurrency: 4, minPauseMs: 10, pauseFactor: 3 });
  private readonly probes = new PacedQueue({ concurrency: 2, minPauseMs: 50, pauseFactor: 10 });
  private readonly client: StepClient;
  private longPollCount = 0;

  constructor(client: StepClient) {
    this.client = client;
  }

  /** Reports each change of `step`, until its final report or until `listener.signal` aborts. Never rejects. */
  async watch(step: WatchedStep, listener: StepListener): Promise<void> {
    const completion = new AbortController();
    const signal = AbortSignal.any([listener.signal, completion.signal]);
    let lastReport: TemporalStepReport = { phase: 'Pending' };
    function reportChange({ phase, message, resultJson }: TemporalStepReport): void {
      if (signal.aborted || (phase === lastReport.phase && message === lastReport.message)) return;
      lastReport = { phase, message, resultJson };
      listener.onReport(lastReport);
    }
    let readError: string | undefined;
    const onReadError = (error: unknown): void => {
      readError = error ? `cannot read the step's result; retrying: ${getErrorMessage(error)}` : undefined;
      if (readError) reportChange({ phase: lastReport.phase, message: readError });
    };
    const onProgress = (progress: StepProgress): void => (readError ? undefined : reportChange(progress));
    // Both loops reject only once `signal` has aborted.
    this.watchProgress(step, signal, onProgress).catch(() => {});
    await this.waitForOutcome(step, { ...listener, signal }, onReadError).then(reportChange, () => {});
    completion.abort();
  }

  /** Returns undefined if the progress is unknown. */
  probeProgress({ key, callee, codec, ownerUid }: WatchedStep, signal: AbortSignal): Promise<StepProgress | undefined> {
    const probe = (): Promise<StepProgress | undefined> =>
      this.client.call(key.namespace, (client) => readProgress(client, key.workflowId, callee, codec));
    return this.probes.run(ownerUid, signal, probe).catch(() => undefined);
  }

  private async watchProgress(
    step: WatchedStep,
    signal: AbortSignal,
    onProgress: (progress: StepProgress) => void,
  ): Promise<never> {
    const startedAtMs = Date.now();
    await sleep(FIRST_PROBE_DELAY_MS, undefined, { signal });
    for (let wasStalled = false; ;) {
      const progress = await this.probeProgress(step, signal);
      // The next probe retries a failed termination.
      if (progress?.isStalled && wasStalled) await this.client.terminate(step.key, STALL_REASON).catch(() => {});
      else if (progress && !progress.isStalled) onProgress(progress);
      wasStalled = progress?.isStalled === true;
      const phase = progress?.phase === 'Running' ? 'Running' : 'Pending';
      await waitForInterval(startedAtMs, MAX_PROBE_INTERVAL_MS[phase], signal);
    }
  }

  /** `onReadError` is called with undefined after each read that succeeds. */
  private async waitForOutcome(
    step: WatchedStep,
    { signal, hasCapacity }: StepListener,
    onReadError: (error: unknown) => void,
  ): Promise<TemporalStepReport> {
    const startedAtMs = Date.now();
    for (let cursor: HistoryCursor = { lastEventId: 0 }; ; signal.throwIfAborted()) {
      try {
        const outcome = hasCapacity() ? await this.readOutcome(step, cursor, signal) : 'unchanged';
        onReadError(undefined);
        if (typeof outcome === 'object') return outcome;
        if (outcome === 'advanced') continue;
      } catch (error) {
        if (error instanceof UserError) return { phase: 'Error', message: error.message };
        onReadError(error);
        // After a database restore, the cursor may be ahead of the history.
        cursor = { lastEventId: 0 };
      }
      await waitForInterval(startedAtMs, MAX_CHECK_INTERVAL_MS, signal);
    }
  }

  /** Long-polls if that limit allows it, and otherwise checks first whether the step workflow has closed. */
  private async readOutcome(
    step: WatchedStep,
    cursor: HistoryCursor,
    signal: AbortSignal,
  ): Promise<TemporalStepReport | 'advanced' | 'unchanged'> {
    if (this.longPollCount < MAX_LONG_POLLS) {
      this.longPollCount++;
      return this.readNextEvents(step, cursor).finally(() => this.longPollCount--);
    }
    const { namespace, workflowId } = step.key;
    const description = await this.checks.run(step.ownerUid, signal, () =>
      this.client.call(namespace, (client) => client.workflow.getHandle(workflowId).describe()).catch(ignoreNotFound),
    );
    if (description?.status.name === 'RUNNING') {
      await this.client.connection.ensureWorker(namespace);
      // Only a failing task, which may be a rejected call, is worth reading before the step workflow closes.
      const isFailing = (description.raw.pendingWorkflowTask?.attempt ?? 0) > 1;
      if (!isFailing || description.historyLength <= cursor.lastEventId) return 'unchanged';
    }
    return this.readNextEvents(step, cursor);
  }

  private async readNextEvents(
    { key, codec }: WatchedStep,
    cursor: HistoryCursor,
  ): Promise<TemporalStepReport | 'advanced'> {
    const { namespace, workflowId } = key;
    const request = { namespace, execution: { workflowId }, waitNewEvent: true, nextPageToken: cursor.nextPageToken };
    const response = await this.client
      .call(namespace, (client) => client.workflowService.getWorkflowExecutionHistory(request))
      .catch(ignoreNotFound);
    if (!response) return { phase: 'Error', message: LOST_MESSAGE };
    const isOpen = response.nextPageToken.length > 0;
    // The step workflow needs a worker to close, also after its callee has.
    if (isOpen) await this.client.connection.ensureWorker(namespace);
    const outcome = await this.findOutcome(key, response.history?.events ?? [], codec);
    if (outcome) return outcome;
    if (!isOpen) {
      const events = await this.client.call(namespace, (client) => fetchHistoryEvents(client, workflowId));
      return (await this.findOutcome(key, events, codec)) ?? buildInterruptedReport(events.at(-1));
    }
    const events = response.history?.events ?? [];
    // Temporal would retry the task forever, as for a Nexus endpoint that does not exist.
    const rejection = events
      .map((event) => event.workflowTaskFailedEventAttributes)
      .find((failedTask) => REJECTED_COMMAND_CAUSES.includes(failedTask?.cause ?? 0));
    if (rejection) await this.client.terminate(key, `Temporal rejected the call: ${rejection.failure?.message}`);
    cursor.nextPageToken = response.nextPageToken;
    cursor.lastEventId = Number(events.at(-1)?.eventId ?? cursor.lastEventId);
    return 'advanced';
  }

  private async findOutcome(
    key: StepKey,
    events: HistoryEvent[],
    codec: PayloadCodec | undefined,
  ): Promise<TemporalStepReport | undefined> {
    for (const event of events) {
      const outcome = await findCalleeOutcome(event, codec);
      if (!outcome) continue;
      this.client.closingSteps.set(key.workflowId, key);
      return outcome;
    }
    return undefined;
  }
}
