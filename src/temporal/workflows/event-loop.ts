// The Temporal workflow of one Argo Workflow. It sends the engine's commands to the controller, and the controller's
// events to the engine, in batches.
import {
  ApplicationFailure,
  CancellationScope,
  ContinueAsNew,
  condition,
  defineSignal,
  setHandler,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import { buildSnapshot, processEvents, startEngine } from '../../engine/index.ts';
import {
  type AdmittedWorkflow,
  type Checkpoint,
  computeTaskTimeoutMs,
  POLL_SIGNAL,
  SUMMARY_PREFIX,
  type WorkflowInput,
} from '../contract.ts';
import { buildEngineOutcome } from '../visibility/outcome.ts';
import type { WorkflowOutcome, WorkflowResult } from '../visibility/protocol.ts';
import { continueWorkflowAsNew, restoreCheckpoint, saveCheckpoint } from './checkpoint.ts';
import { callController, createActivityProxy, loadWorkflow } from './controller-calls.ts';
import { HistoryBudget } from './history-budget.ts';
import { CancellationRequest } from './visibility/cancellation.ts';
import { unwrapOutcome } from './visibility/closing.ts';
import { RunView } from './visibility/run-view.ts';

/** Signals with other names are ignored, but would fill the history until Temporal rejected `POLL_SIGNAL` too. */
const MAX_IDLE_EVENTS = 200;
/** Other replicas do not signal a workflow that is younger than this. */
const MIN_SIGNAL_AGE_MS = 3000;
const TIMER_SUMMARY = `${SUMMARY_PREFIX}wait for a deadline, a backoff or a suspend duration`;

interface SignalState {
  isReceived: boolean;
  /** False only for a short workflow that has never been idle or requested a lock, which can complete in one task. */
  isExpected: boolean;
}

interface RunContext {
  signal: SignalState;
  cancellation: CancellationRequest;
  view: RunView;
}

export async function runWorkflow(input: WorkflowInput | undefined): Promise<WorkflowResult> {
  if (!input) throw ApplicationFailure.nonRetryable('the input was not encrypted with a key of this controller');
  const signal: SignalState = { isReceived: false, isExpected: !input.offer };
  setHandler(defineSignal(POLL_SIGNAL), () => {
    signal.isReceived = true;
  });
  const context = { signal, cancellation: new CancellationRequest(input.run), view: new RunView(input) };
  return CancellationScope.nonCancellable(async () => {
    try {
      return unwrapOutcome(await executeWorkflow(input, context));
    } catch (error) {
      // The next Temporal run does not inherit a cancellation request.
      if (error instanceof ContinueAsNew && context.cancellation.isPending) await context.cancellation.forward();
      throw error;
    }
  });
}

async function executeWorkflow(input: WorkflowInput, context: RunContext): Promise<WorkflowOutcome> {
  const { run: workflowRef, carried: checkpointHandle, offer: preAdmitted, isRestart } = input;
  const { signal, view } = context;
  const checkpoint =
    (checkpointHandle && (await restoreCheckpoint(checkpointHandle))) ??
    createCheckpoint(preAdmitted ?? (await loadWorkflow(workflowRef, isRestart)));
  let outcome = checkpoint && (await runEventLoop(input, checkpoint, context));
  if (outcome === 'rejected') {
    const loadedCheckpoint = createCheckpoint(await loadWorkflow(workflowRef));
    outcome = loadedCheckpoint && (await runEventLoop({ run: workflowRef }, loadedCheckpoint, context));
  }
  // Temporal fails a task that closes the run while a signal is buffered, and the history would then lack its results.
  if (checkpoint && signal.isExpected) await sleep(1, { summary: `${SUMMARY_PREFIX}record the final results` });
  // A signal may be for a retry that was requested while this run was completing.
  while (typeof outcome !== 'object' || signal.isReceived) {
    signal.isReceived = false;
    const stored = await createActivityProxy("read the Workflow's outcome").readOutcome(workflowRef);
    if (!stored.outcome) return continueWorkflowAsNew({ run: workflowRef });
    if (typeof outcome === 'object') continue;
    outcome = stored.outcome;
    view.indexStoredOutcome(stored);
  }
  return outcome;
}

function createCheckpoint(admitted: AdmittedWorkflow | undefined): Checkpoint | undefined {
  if (!admitted) return undefined;
  const { state, result } = startEngine(admitted.start, admitted.nowMs);
  return { state, token: admitted.token, outgoing: result };
}

/**
 * A controller that has not observed the object as it was pre-admitted rejects the token before any effect.
 * Returns undefined if the Workflow was completed or deleted without the engine's final status.
 */
async function runEventLoop(
  { run: workflowRef, carried: checkpointHandle, offer: preAdmitted }: WorkflowInput,
  checkpoint: Checkpoint,
  { signal, cancellation, view }: RunContext,
): Promise<WorkflowOutcome | 'rejected' | undefined> {
  const { state } = checkpoint;
  view.state = state;
  const budget = new HistoryBudget(state, checkpointHandle);
  for (;;) {
    signal.isReceived = false;
    let result = await callController(workflowRef, checkpoint);
    if (result.kind === 'unknown' && checkpoint.token === preAdmitted?.token) return 'rejected';
    while (result.kind === 'unknown') result = await callController(workflowRef, checkpoint, buildSnapshot(state));
    view.indexState(state, result.searchAttributeNames);
    if (result.kind === 'over')
      return checkpoint.outgoing.finished && !result.isDiscarded ? buildEngineOutcome(state) : undefined;
    if (result.kind === 'reopened') return continueWorkflowAsNew({ run: workflowRef });
    checkpoint.token = result.token;
    signal.isExpected ||=
      result.kind === 'idle' ||
      result.nowMs > workflowInfo().startTime.getTime() + MIN_SIGNAL_AGE_MS ||
      checkpoint.outgoing.commands.some(({ kind }) => kind === 'acquireLocks');
    if (result.kind === 'events') {
      checkpoint.outgoing = processEvents(state, result.events, result.nowMs);
      await budget.chargeResult(result.bytes);
    } else {
      const { wakeAtMs } = checkpoint.outgoing;
      checkpoint.outgoing = { commands: [], finished: false, wakeAtMs };
      const maxHistoryLength = workflowInfo().historyLength + MAX_IDLE_EVENTS;
      const shouldResume = (): boolean =>
        signal.isReceived || cancellation.isPending || workflowInfo().historyLength > maxHistoryLength;
      if (wakeAtMs === undefined) await condition(shouldResume);
      else await condition(shouldResume, Math.max(wakeAtMs - result.nowMs, 1), { summary: TIMER_SUMMARY });
    }
    if (checkpoint.outgoing.finished) continue;
    if (cancellation.isPending) await cancellation.forward();
    if (cancellation.isRejected || budget.shouldContinueAsNew(result)) {
      const timeoutMs = Math.max(computeTaskTimeoutMs(result), workflowInfo().taskTimeoutMs);
      const checkpointHandle = await saveCheckpoint(checkpoint);
      return continueWorkflowAsNew(
        { run: workflowRef, carried: checkpointHandle, isCancellationRejected: cancellation.isRejected },
        timeoutMs,
      );
    }
  }
}
