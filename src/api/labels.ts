// The label, annotation and finalizer keys of workflows, pods and ConfigMaps.

export const LABEL = {
  workflow: 'workflows.argoproj.io/workflow',
  completed: 'workflows.argoproj.io/completed',
  phase: 'workflows.argoproj.io/phase',
  instanceId: 'workflows.argoproj.io/controller-instanceid',
  onExit: 'workflows.argoproj.io/on-exit',
  component: 'workflows.argoproj.io/component',
  creator: 'workflows.argoproj.io/creator',
  cronWorkflow: 'workflows.argoproj.io/cron-workflow',
  workflowTemplate: 'workflows.argoproj.io/workflow-template',
  clusterWorkflowTemplate: 'workflows.argoproj.io/cluster-workflow-template',
  resubmittedFrom: 'workflows.argoproj.io/resubmitted-from-workflow',
  reportOutputsCompleted: 'workflows.argoproj.io/report-outputs-completed',
  parallelismLimit: 'workflows.argoproj.io/parallelism-limit',
  configMapType: 'workflows.argoproj.io/configmap-type',
  archivingStatus: 'workflows.argoproj.io/workflow-archiving-status',
  cronCompleted: 'cronworkflows.argoproj.io/completed',
} as const;

export const ANNOTATION = {
  nodeName: 'workflows.argoproj.io/node-name',
  nodeId: 'workflows.argoproj.io/node-id',
  podNameFormat: 'workflows.argoproj.io/pod-name-format',
  progress: 'workflows.argoproj.io/progress',
  scheduledTime: 'workflows.argoproj.io/scheduled-time',
  podGCStrategy: 'workflows.argoproj.io/pod-gc-strategy',
  artifactGCStrategy: 'workflows.argoproj.io/artifact-gc-strategy',
  displayName: 'workflows.argoproj.io/display-name',
  lastUsedSchedule: 'cronworkflows.argoproj.io/last-used-schedule',
  defaultArtifactRepository: 'workflows.argoproj.io/default-artifact-repository',
  defaultContainer: 'kubectl.kubernetes.io/default-container',
} as const;

export const FINALIZER = {
  artifactGC: 'workflows.argoproj.io/artifact-gc',
  podStatus: 'workflows.argoproj.io/status',
} as const;

// Tiphys's keys on Workflows. Those of a rerun request and of the controller's response end in the request's ID.
export const RERUN_REQUEST_PREFIX = 'repair.tiphys.io/';
export const RERUN_RESPONSE_PREFIX = 'repair-answer.tiphys.io/';
export const STUBS_ANNOTATION = 'tiphys.io/stubs';
export const INHERITED_SPEC_ANNOTATION = 'tiphys.io/inherited-spec';
export const TEMPORAL_WORKFLOW_ANNOTATION = 'tiphys.io/temporal-workflow-id';
export const TEMPORAL_NAMESPACE_ANNOTATION = 'tiphys.io/temporal-namespace';
export const HISTORY_POSITION_ANNOTATION = 'tiphys.io/history-position';
/** Changes with each retry of a completed workflow, so that its Temporal steps get new executions. */
export const RETRY_ID_ANNOTATION = 'tiphys.io/retry-id';
/** The Temporal identity of the replica that wrote the status, and so has the workflow's session. */
export const REPLICA_ANNOTATION = 'tiphys.io/replica';
/** The ID of the session that writes the status. A session that reads another ID here has been superseded. */
export const WRITER_ANNOTATION = 'tiphys.io/status-writer';
/** Marks a workflow whose object omits nodes or values. */
export const SUMMARY_ANNOTATION = 'tiphys.io/status-summary';
export const MANIFEST_ANNOTATION = 'tiphys.io/status-chunks';
/** The namespace of the controller's history Service. */
export const CONTROLLER_ANNOTATION = 'tiphys.io/controller-namespace';
/** `EXPIRY.SECRET`, for the history API. */
export const TICKET_ANNOTATION = 'tiphys.io/history-ticket';

// On pods and their WorkflowTaskResults.
export const LAYOUT_ANNOTATION = 'tiphys.io/layout';
export const PASSWD_ANNOTATION = 'tiphys.io/passwd';
export const OVERDUE_ANNOTATION = 'tiphys.io/overdue-at';
/** The ISO 8601 time at which the controller requested the pod to stop. */
export const STOPPED_ANNOTATION = 'tiphys.io/stopped-at';
/** The pod is not released before this time. */
export const KEEP_UNTIL_ANNOTATION = 'tiphys.io/keep-until';
/** The key of an annotation, and of a label that selects the pods that have it. */
export const HELD_LOCKS_KEY = 'tiphys.io/held-locks';
/** The UID of the pod that wrote the task result, since a retried workflow reuses node IDs. */
export const POD_UID_ANNOTATION = 'tiphys.io/pod-uid';
/** The JSON of the task result's `PartCounts`. */
export const PART_COUNTS_ANNOTATION = 'tiphys.io/output-part-counts';

// On CronWorkflows.
/** The time up to which scheduled times were skipped, or SUSPENDED. `lastScheduledTime` has the last submitted one. */
export const SKIPPED_UNTIL_ANNOTATION = 'tiphys.io/skipped-until';
/** The last scheduled time whose Workflow was rejected with a retryable error, such as an exceeded quota. */
export const PENDING_TIME_ANNOTATION = 'tiphys.io/pending-tick';

// On ConfigMaps and local containers.
export const DRAIN_ANNOTATION = 'tiphys.io/drain';
export const RUN_LABEL = 'tiphys.io/run';
/** On a cache that is not shared: the namespace whose workflows use it. */
export const NAMESPACE_LABEL = 'tiphys.io/cache-namespace';
export const CHUNK_OWNER_LABEL = 'tiphys.io/status-of';
/** On a detached status chunk: the Workflow's name. */
export const DETACHED_LABEL = 'tiphys.io/detached-from';

/** For a workflow that was copied from a cluster, so that any controller treats it as new. */
export function omitControllerLabels(labels: Record<string, string> = {}): Record<string, string> {
  const controllerKeys: string[] = [LABEL.instanceId, LABEL.completed, LABEL.phase];
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !controllerKeys.includes(key)));
}
