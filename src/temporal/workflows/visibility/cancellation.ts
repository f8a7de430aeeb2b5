// A cancellation request from Temporal never interrupts the event loop. The `handleCancellation` activity accepts or rejects it.
import { CancellationScope } from '@temporalio/workflow';
import type { WorkflowRef } from '../../../api/workflow.ts';
import { createActivityProxy } from '../controller-calls.ts';

export class CancellationRequest {
  isPending = false;
  /** Temporal ignores further requests to the same run, so after a rejection the workflow continues as new. */
  isRejected?: true;
  private readonly workflowRef: WorkflowRef;

  /** Call from the root scope. */
  constructor(workflowRef: WorkflowRef) {
    this.workflowRef = workflowRef;
    CancellationScope.current().cancelRequested.catch(() => {
      this.isPending = true;
    });
  }

  /** Call only if `isPending`. */
  async forward(): Promise<void> {
    this.isPending = false;
    const { handleCancellation } = createActivityProxy('handle a cancellation request');
    if (!(await handleCancellation(this.workflowRef))) this.isRejected = true;
  }
}
