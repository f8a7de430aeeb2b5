// The engine's request for a pod, and the pod's report. Both are serialized, so their keys are stable.

import type { ArtifactLocation, Outputs, Template, WorkflowSpec } from './index.ts';
import type { HeldLocks } from './metadata/held-locks.ts';

/** The fields of a workflow's spec that affect its pods. */
export const POD_SPEC_FIELDS = [
  'affinity',
  'archiveLogs',
  'artifactGC',
  'automountServiceAccountToken',
  'dnsConfig',
  'dnsPolicy',
  'executor',
  'executorPlugins',
  'hostAliases',
  'hostNetwork',
  'imagePullSecrets',
  'nodeSelector',
  'podGC',
  'podMetadata',
  'podPriorityClassName',
  'podResources',
  'podSpecPatch',
  'resourceClaims',
  'schedulerName',
  'securityContext',
  'serviceAccountName',
  'tolerations',
  'volumes',
] as const;

/** One attempt of a container, script, containerSet, resource, data, http or plugin template, with tags resolved. */
export interface PodRequest {
  podName: string;
  nodeName: string;
  nodeId: string;
  /** With `templateDefaults` merged, and input values and artifact locations resolved. */
  template: Template;
  /** `volumes` includes those created from `volumeClaimTemplates`. */
  workflow: Pick<WorkflowSpec, (typeof POD_SPEC_FIELDS)[number]>;
  /** The workflow's artifact repository, if any, with this pod's key. It completes key-only artifacts. */
  repository?: ArtifactLocation;
  /** Whether anything reads `outputs.result`. */
  capturesResult: boolean;
  /** When the engine will stop the pod, in milliseconds since the epoch. */
  deadlineMs?: number;
  /** When the template's `timeout` expires. Unlike the workflow's deadline, no client can change it. */
  timeoutAtMs?: number;
  /** True in an exit handler, which `argo stop` does not cancel. */
  onExit: boolean;
  /** Hosts of earlier attempts, under `retryStrategy.affinity.nodeAntiAffinity`. */
  avoidHosts?: string[];
  /** The locks that the node and its ancestors hold. */
  heldLocks?: HeldLocks;
  /** The UID of a pod with this name that failed before it started, and must be deleted first. */
  replaces?: string;
}

export type AttemptPhase = 'Pending' | 'Running' | 'Succeeded' | 'Failed' | 'Error';

/** A pod's state in Argo's terms. A terminal phase comes with all of the attempt's outputs. */
export interface PodReport {
  phase: AttemptPhase;
  message?: string;
  /** Parameters, artifacts, result and exit code, in the format of a node's status. */
  outputs?: Outputs;
  /** The pod was disrupted (preemption, shutdown, eviction, deletion), so every retry policy retries it. */
  lost?: true;
  /**
   * A pre-start failure: no main container started, so the pod can safely be recreated. With `isShimMissing`, the
   * executor's container started late. The replacement installs the shim by init container, so that cannot recur.
   */
  falseStart?: { reason: string; podUid: string; isShimMissing?: true };
  /** Set while a daemon's containers are all ready. */
  daemonIp?: string;
  hostNodeName?: string;
  /** Self-reported, as `N/M`. */
  progress?: string;
  /** The containers of a container set, by name. */
  containers?: Record<string, { phase: AttemptPhase; message?: string }>;
  resourcesDuration?: Record<string, number>;
}
