// Determines the Kubernetes namespace of a payload, by which the codec server authorizes its readers.
import type { SerializationContext } from '@temporalio/common';

/** The end of the ID of a workflow that stores an external payload of another. */
const PAYLOAD_PART_SUFFIX = /(\/payload\/[^/]+\/\d+)+$/;

export function buildWorkflowContext(namespace: string, workflowId: string): SerializationContext {
  return { type: 'workflow', namespace, workflowId };
}

function findOwnerId(context: SerializationContext | undefined): string | undefined {
  return context?.type === 'nexus' ? undefined : context?.workflowId?.replace(PAYLOAD_PART_SUFFIX, '');
}

/** The ID of the lock workflow has no namespace. */
function parseNamespace(workflowId: string): string | undefined {
  return /^([^/]+)\//.exec(workflowId)?.[1];
}

/**
 * A client of Temporal can copy a payload into a workflow whose ID names the client's own namespace. A worker must not
 * decrypt that payload and then encrypt what it derives from it for that namespace.
 */
export class PayloadScopes {
  /** The workflows that have read a payload without a namespace, such as those that version 0.1.0 started. */
  private readonly unscopedWorkflowIds = new Set<string>();

  /** Returns the namespace of a new payload, or undefined if reading it requires access to all namespaces. */
  findNamespace(context: SerializationContext | undefined): string | undefined {
    const workflowId = findOwnerId(context);
    return workflowId && !this.unscopedWorkflowIds.has(workflowId) ? parseNamespace(workflowId) : undefined;
  }

  /** Returns false if the workflow of `context` must not read a payload that has the authenticated `namespace`. */
  admitPayload(namespace: string | undefined, context: SerializationContext | undefined): boolean {
    const workflowId = findOwnerId(context);
    if (workflowId === undefined) return true;
    if (namespace !== undefined) return namespace === parseNamespace(workflowId);
    this.unscopedWorkflowIds.add(workflowId);
    return true;
  }
}
