// The two features that the SDK offers only through its internal interceptors.
import { CancellationScope, setCurrentDetails, type WorkflowInterceptors } from '@temporalio/workflow';

const METADATA_QUERY = '__temporal_workflow_metadata';

/** By the root scope of each workflow, because all workflows of a worker share this module. */
const detailsFormatters = new WeakMap<CancellationScope, () => string>();

/** `formatDetails` runs only when a client reads the current details. Call this from the root scope. */
export function setDetailsFormatter(formatDetails: () => string): void {
  detailsFormatters.set(CancellationScope.current(), formatDetails);
}

const INTERCEPTORS: WorkflowInterceptors = {
  internals: [
    {
      activate(input, next): void {
        if (input.activation.jobs?.some(({ queryWorkflow }) => queryWorkflow?.queryType === METADATA_QUERY))
          setCurrentDetails(detailsFormatters.get(CancellationScope.current())?.() ?? '');
        next(input);
      },
      // The SDK closes a run as cancelled only after a cancellation request, which `argo stop` does not send.
      concludeActivation: ({ commands }, next) =>
        next({
          commands: commands.map((command) =>
            command.failWorkflowExecution?.failure?.canceledFailureInfo ? { cancelWorkflowExecution: {} } : command,
          ),
        }),
    },
  ],
};

function getInterceptors(): WorkflowInterceptors {
  return INTERCEPTORS;
}

export { getInterceptors as interceptors };
