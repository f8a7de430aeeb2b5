// Queries on Workflow objects.
import type { Cluster, KubeObject, ObjectKey } from './cluster.ts';
import type { ControllerConfig } from './config.ts';
import type { NodeStatus, Workflow } from './index.ts';
import { LABEL, SUMMARY_ANNOTATION } from './labels.ts';
import { matchesSelector } from './metadata/label-selector.ts';
import { WORKFLOWS } from './resources.ts';

const MAX_WORKFLOW_ID_LENGTH = 255;

export interface Identity extends ObjectKey {
  uid: string;
}

export type WorkflowRef = Identity;

/** Receives every Workflow watch event. The object is not validated, and may be malformed. */
export interface WorkflowObserver {
  onWorkflowChanged(workflow: Workflow): void;
  onWorkflowRemoved(identity: Identity): void;
  stop(): Promise<void>;
}

export function getIdentity({ metadata: { namespace = '', name = '', uid = '' } }: KubeObject): Identity {
  return { namespace, name, uid };
}

/** Returns undefined if the workflow was deleted, or replaced by one with the same name. */
export async function getWorkflowByUid(cluster: Cluster, identity: Identity): Promise<Workflow | undefined> {
  const workflow = await cluster.get(WORKFLOWS, identity);
  return workflow?.metadata.uid === identity.uid ? workflow : undefined;
}

/** A retry removes the `completed` label, but not the `phase` label. */
export function isCompleted({ metadata }: Workflow): boolean {
  return metadata.labels?.[LABEL.completed] === 'true';
}

/** `reset` has the nodes of an earlier execution, after a retry or a memoized resubmit, and has not started again. */
export function getLifecycleState(workflow: Workflow): 'new' | 'reset' | 'started' | 'completed' {
  if (workflow.metadata.labels?.[LABEL.completed] !== undefined) return isCompleted(workflow) ? 'completed' : 'started';
  const { nodes, compressedNodes, offloadNodeStatusVersion } = workflow.status ?? {};
  return nodes || compressedNodes || offloadNodeStatusVersion || isPartialStatus(workflow) ? 'reset' : 'new';
}

export function isArchivePending(workflow: Workflow, { persistence }: ControllerConfig): boolean {
  if (!persistence?.archive || !isCompleted(workflow)) return false;
  const { labels } = workflow.metadata;
  const archivingStatus = labels?.[LABEL.archivingStatus];
  if (archivingStatus === 'Archived') return false;
  return archivingStatus === 'Pending' || matchesSelector(persistence.archiveLabelSelector ?? '', labels);
}

/** True if `workflow` is completed, not being deleted, and has no pending archival. */
export function canDeleteWorkflow(workflow: Workflow, config: ControllerConfig): boolean {
  return isCompleted(workflow) && !workflow.metadata.deletionTimestamp && !isArchivePending(workflow, config);
}

/** `argo resubmit` copies the annotation but not the status. `argo retry` may remove every node, but sets `startedAt`. */
export function isPartialStatus({ metadata, status }: Workflow): boolean {
  if (!metadata.annotations?.[SUMMARY_ANNOTATION]) return false;
  return Boolean(status?.startedAt) || Object.keys(status?.nodes ?? {}).length > 0;
}

/** Temporal's SQL schemas store at most 255 bytes. Only a name that admission rejects is long enough to be truncated. */
export function formatWorkflowId({ namespace, name, uid }: WorkflowRef): string {
  return `${namespace}/${name.slice(0, MAX_WORKFLOW_ID_LENGTH - `${namespace}//${uid}`.length)}/${uid}`;
}

export function parseWorkflowId(workflowId: string): WorkflowRef {
  const [namespace = '', name = '', uid = ''] = workflowId.split('/');
  return { namespace, name, uid };
}

export type Nodes = Record<string, NodeStatus>;
