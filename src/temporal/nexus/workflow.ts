// The Temporal workflow behind one Nexus operation. Temporal delivers its result or failure to the caller.
//
// It is separate from the Workflow's own Temporal workflow, which can be terminated and restarted from the object.
import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  defineSignal,
  proxyActivities,
  setHandler,
} from '@temporalio/workflow';
import { markPlaintextFailure, toPlaintextValue } from '../codec/plaintext.ts';
import { POLL_SIGNAL } from '../contract.ts';
import { HEARTBEAT_TIMEOUT_MS, type NexusActivities, type OperationOutcome, type RunRequest } from './contract.ts';

const activities = proxyActivities<NexusActivities>({
  startToCloseTimeout: '5 minutes',
  heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
  retry: { maximumInterval: '30 seconds' },
});

/** Sets no timer, so a running Workflow adds nothing to the history. The controller signals when it has completed. */
async function waitForOutcome(request: RunRequest, rootScope: CancellationScope): Promise<OperationOutcome> {
  const key = { namespace: request.namespace, name: request.name };
  let isSignaled = false;
  let isStopped = false;
  setHandler(defineSignal(POLL_SIGNAL), () => {
    isSignaled = true;
  });
  const rejection = await activities.submitWorkflow(request);
  if (rejection) return rejection;
  for (;;) {
    await condition(() => isSignaled || (rootScope.consideredCancelled && !isStopped));
    if (isSignaled) {
      isSignaled = false;
      const outcome = await activities.readWorkflowOutcome(key);
      if (outcome) return outcome;
    } else {
      await activities.stopWorkflow(key);
      isStopped = true;
    }
  }
}

export async function runNexusOperation(request: RunRequest): Promise<unknown> {
  const rootScope = CancellationScope.current();
  if (rootScope.consideredCancelled) throw new CancelledFailure('the operation was cancelled before submission');
  const outcome = await CancellationScope.nonCancellable(() => waitForOutcome(request, rootScope));
  if (outcome.kind === 'succeeded') return toPlaintextValue(outcome.output);
  if (rootScope.consideredCancelled) throw new CancelledFailure(outcome.message);
  throw markPlaintextFailure(ApplicationFailure.nonRetryable(outcome.message, outcome.type));
}
