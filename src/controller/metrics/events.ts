// Kubernetes Events with Argo's reasons, messages and annotations.

import { randomInt } from 'node:crypto';
import type { ResourceType } from '../../api/cluster.ts';
import type { Event, NodeStatus, Pod } from '../../api/index.ts';
import { ANNOTATION } from '../../api/labels.ts';
import { PODS, WORKFLOWS } from '../../api/resources.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import type { Identity, WorkflowRef } from '../../api/workflow.ts';
import { getIdentity } from '../../api/workflow.ts';

const COMPONENT = 'workflow-controller';
const MAX_MESSAGE_LENGTH = 1024;
/** Leaves space for the suffix in a name of 253 characters. */
const MAX_NAME_PREFIX_LENGTH = 230;

let sequenceNumber = randomInt(1e6);

type InvolvedObject = Identity & { apiVersion: string; kind: string };

function buildEvent(
  involvedObject: InvolvedObject,
  type: 'Normal' | 'Warning',
  reason: string,
  message: string,
): Event {
  const nowMs = Date.now();
  const prefix = involvedObject.name.slice(0, MAX_NAME_PREFIX_LENGTH).replace(/[-.]+$/, '');
  // Names sort chronologically, which timestamps with a resolution of one second do not.
  const name = `${prefix}.${(BigInt(nowMs) * 1_000_000n + BigInt(sequenceNumber++)).toString(16)}`;
  // The client library declares a Date, but the wire format is a string.
  const timestamp = formatTimestamp(nowMs) as unknown as Event['firstTimestamp'];
  return {
    metadata: { namespace: involvedObject.namespace, name },
    involvedObject,
    type,
    reason,
    message: message.slice(0, MAX_MESSAGE_LENGTH),
    source: { component: COMPONENT },
    reportingComponent: COMPONENT,
    firstTimestamp: timestamp,
    lastTimestamp: timestamp,
    count: 1,
  };
}

function toInvolvedObject({ apiVersion, kind }: ResourceType, identity: Identity): InvolvedObject {
  return { apiVersion, kind, ...identity };
}

export function buildWorkflowEvent(workflowRef: WorkflowRef, phase: string, message: string): Event | undefined {
  const workflow = toInvolvedObject(WORKFLOWS, workflowRef);
  if (isFailurePhase(phase)) return buildEvent(workflow, 'Warning', 'WorkflowFailed', message);
  if (phase === 'Running') return buildEvent(workflow, 'Normal', 'WorkflowRunning', 'Workflow Running');
  return phase === 'Succeeded' ? buildEvent(workflow, 'Normal', 'WorkflowSucceeded', 'Workflow completed') : undefined;
}

export function buildTimeoutEvent(workflowRef: WorkflowRef): Event {
  return buildEvent(toInvolvedObject(WORKFLOWS, workflowRef), 'Warning', 'WorkflowTimedOut', 'Workflow timed out');
}

/** `rejectionCause` is undefined if the request stopped the workflow. */
export function buildCancellationEvent(workflowRef: WorkflowRef, rejectionCause?: string): Event {
  const workflow = toInvolvedObject(WORKFLOWS, workflowRef);
  return rejectionCause
    ? buildEvent(
        workflow,
        'Warning',
        'TemporalCancelRejected',
        `Cancellation from Temporal was rejected: ${rejectionCause}`,
      )
    : buildEvent(workflow, 'Normal', 'TemporalCancelAccepted', 'Stopping after a cancellation request from Temporal');
}

/** The involved object is `pod` if it is defined, otherwise the workflow. */
export function buildNodeEvent(workflowRef: WorkflowRef, node: NodeStatus, phase: string, pod?: Pod): Event {
  const involvedObject = pod ? toInvolvedObject(PODS, getIdentity(pod)) : toInvolvedObject(WORKFLOWS, workflowRef);
  const detail = node.message && phase === node.phase ? `: ${node.message}` : '';
  const type = isFailurePhase(phase) ? 'Warning' : 'Normal';
  const event = buildEvent(involvedObject, type, `WorkflowNode${phase}`, `${phase} node ${node.name}${detail}`);
  const { name, uid } = workflowRef;
  event.metadata.annotations = {
    [ANNOTATION.nodeId]: node.id,
    [ANNOTATION.nodeName]: node.name,
    'workflows.argoproj.io/node-type': node.type,
    'workflows.argoproj.io/node-start-time': String(BigInt(Date.parse(node.startedAt ?? '') || 0) * 1_000_000n),
    ...(pod && { 'workflows.argoproj.io/workflow-name': name, 'workflows.argoproj.io/workflow-uid': uid }),
  };
  return event;
}
