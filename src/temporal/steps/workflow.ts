// The step workflow: runs the callee of one attempt of a Temporal step. Its ID makes the start idempotent, and it
// outlives the Temporal runs of its Argo Workflow. The controller reads the callee's result from its history.
//
// Running steps replay this file after an upgrade, so it must keep emitting the same commands.
import { defaultPayloadConverter, type RawValue } from '@temporalio/common';
import {
  ApplicationFailure,
  CancellationScope,
  createNexusServiceClient,
  executeChild,
  isCancellation,
  scheduleActivity,
  sleep,
} from '@temporalio/workflow';
import * as nexus from 'nexus-rpc';
import type { Callee } from '../../api/temporal-step.ts';
import type { StepInput } from './contract.ts';

/** Temporal requires a timeout. The engine enforces the step's own. */
const ACTIVITY_TIMEOUT = '3650 days';

function executeCallee(callee: Callee, args: RawValue[]): Promise<unknown> {
  const cancellationType = 'WAIT_CANCELLATION_COMPLETED';
  switch (callee.kind) {
    case 'workflow': {
      const { name, taskQueue, workflowId } = callee;
      return executeChild(name, { taskQueue, workflowId, args, cancellationType, parentClosePolicy: 'TERMINATE' });
    }
    case 'activity':
      return scheduleActivity(callee.name, args, {
        taskQueue: callee.taskQueue,
        startToCloseTimeout: callee.timeoutMs ?? ACTIVITY_TIMEOUT,
        heartbeatTimeout: callee.heartbeatTimeoutMs,
        retry: { maximumAttempts: 1 },
        cancellationType,
      });
    case 'nexus': {
      const { name, endpoint, service } = callee;
      const definition = nexus.service(service, { call: nexus.operation<RawValue | undefined, RawValue>({ name }) });
      const client = createNexusServiceClient({ endpoint, service: definition });
      return client.executeOperation('call', args[0], { cancellationType });
    }
  }
}

async function runStep(input: RawValue, ...args: RawValue[]): Promise<void> {
  const { callee, gracePeriodMs } = defaultPayloadConverter.fromPayload<StepInput>(input.payload);
  // Closing this workflow terminates a child workflow, and fails an activity's next heartbeat.
  const gracePeriodExpiry = CancellationScope.current().cancelRequested.catch(async (cancellation) => {
    await CancellationScope.nonCancellable(() => sleep(gracePeriodMs));
    throw cancellation;
  });
  try {
    await Promise.race([gracePeriodExpiry, executeCallee(callee, args)]);
  } catch (error) {
    // The callee's failure is already in the history, and may be too large to record again.
    if (isCancellation(error) && CancellationScope.current().consideredCancelled) throw error;
    throw ApplicationFailure.nonRetryable(`the ${callee.kind} ${callee.name} did not succeed`);
  }
}

export { runStep as temporalStep };
