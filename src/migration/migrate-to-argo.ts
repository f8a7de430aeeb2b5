// The CLI's half of `tiphys drain`: brings the workflows to a state from which Argo can continue them.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, ObjectKey, Query } from '../api/cluster.ts';
import { ignoreStatusCodes, UserError } from '../api/errors.ts';
import type { Pod } from '../api/index.ts';
import { narrowQuery } from '../api/instance.ts';
import { FINALIZER, LABEL, SUMMARY_ANNOTATION } from '../api/labels.ts';
import { hasNexusFinalizer, NEXUS_RUN_LABEL, removeNexusFinalizer } from '../api/nexus.ts';
import { CONFIG_MAPS, PODS, WORKFLOWS } from '../api/resources.ts';
import { getIdentity } from '../api/workflow.ts';
import { getPodSpec, hasFinalPhase } from '../pod/containers.ts';
import { parsePodLayout } from '../pod/layout.ts';
import { SHIM_BUSYBOX } from '../pod/paths.ts';
import { assessPodStatus } from '../pod/status/assess-pod.ts';
import { trimPod } from '../pod/status/trim-pod.ts';
import { getDrainPhase, setDrainPhase } from './drain.ts';
import { hasStartedTemporalStep } from './temporal-steps.ts';

const POLL_INTERVAL_MS = 1000;
/** A pod creation may be in flight when a controller observes the drain. */
const REQUIRED_CLEAR_POLLS = 3;
const KILL_COMMAND_ANNOTATION = 'workflows.argoproj.io/kill-cmd-';
const UNRELEASED_POD_SELECTOR = [LABEL.workflow, `${LABEL.completed}!=true`];

export interface MigrationOptions {
  cluster: Cluster;
  configMap: ObjectKey;
  instanceQuery: Query;
  deadlineMs: number;
  /** Called after each poll that finds `blockers`. */
  onBlocked(blockers: string[]): void;
}

function formatObjectName(kind: string, { namespace, name }: ObjectKey): string {
  return `${kind} ${namespace}/${name}`;
}

function isReadyTiphysDaemon(pod: Pod): boolean {
  const trimmedPod = trimPod(pod);
  return !parsePodLayout(trimmedPod).argo && assessPodStatus(trimmedPod, Date.now()).report.daemonIp !== undefined;
}

/** Argo cannot read the outputs of Tiphys pods. A daemon is exempt, as it cannot complete during a drain. */
function isBlockingPod(pod: Pod): boolean {
  const component = pod.metadata.labels?.[LABEL.component];
  if (component) return component !== 'agent' && !hasFinalPhase(pod);
  // A pod that a step created may have copied the step's labels.
  const isTiphysPod = pod.metadata.finalizers?.includes(FINALIZER.podStatus) && !parsePodLayout(trimPod(pod)).argo;
  return Boolean(isTiphysPod) && !isReadyTiphysDaemon(pod);
}

async function listBlockers({ cluster, instanceQuery }: MigrationOptions): Promise<string[]> {
  const pods = await cluster.list(PODS, narrowQuery(instanceQuery, ...UNRELEASED_POD_SELECTOR));
  const blockingPods = pods.filter(isBlockingPod).map((pod) => formatObjectName('pod', getIdentity(pod)));
  if (blockingPods.length > 0) return blockingPods;
  const workflows = await cluster.list(WORKFLOWS, narrowQuery(instanceQuery, `${LABEL.completed}!=true`));
  const blockers: string[] = [];
  for (const workflow of workflows) {
    const name = formatObjectName('workflow', getIdentity(workflow));
    if (workflow.metadata.annotations?.[SUMMARY_ANNOTATION]) blockers.push(`${name}, whose status is only a summary`);
    else if (await hasStartedTemporalStep(workflow)) blockers.push(`a Temporal step of ${name}`);
  }
  return blockers;
}

async function waitUntilUnblocked(
  options: MigrationOptions,
  pollBlockers: () => Promise<string[]>,
  requiredClearPolls: number,
): Promise<void> {
  for (let clearPollCount = 0; ; await sleep(POLL_INTERVAL_MS)) {
    const blockers = await pollBlockers();
    clearPollCount = blockers.length > 0 ? 0 : clearPollCount + 1;
    if (clearPollCount === requiredClearPolls) return;
    if (clearPollCount > 0) continue;
    options.onBlocked(blockers);
    if (Date.now() > options.deadlineMs)
      throw new UserError('the drain timed out and still blocks new pods: run it again, or with --undo');
  }
}

/** Without these annotations, Argo stops a container by running its executor in it, which a Tiphys pod lacks. */
function buildKillAnnotations(pod: Pod): Record<string, string> {
  const { containers, hostPID, shareProcessNamespace } = getPodSpec(pod);
  if (hostPID) return {};
  const hasShim = containers.some(({ command }) => command?.[0] === SHIM_BUSYBOX);
  const targetPid = shareProcessNamespace ? '-1' : '1';
  const command = hasShim ? [SHIM_BUSYBOX, 'kill', '-%d', targetPid] : ['sh', '-c', `kill -%d ${targetPid}`];
  return Object.fromEntries(containers.map(({ name }) => [KILL_COMMAND_ANNOTATION + name, JSON.stringify(command)]));
}

/** By default, Argo neither sets nor removes pod finalizers. */
async function transferPodToArgo(cluster: Cluster, key: ObjectKey): Promise<void> {
  const pod = await cluster.get(PODS, key);
  if (!pod) return;
  const { resourceVersion, finalizers = [] } = pod.metadata;
  const otherFinalizers = finalizers.filter((finalizer) => finalizer !== FINALIZER.podStatus);
  const metadata = { resourceVersion, finalizers: otherFinalizers, annotations: buildKillAnnotations(pod) };
  const isPatched = await cluster.patch(PODS, key, { metadata }).catch(ignoreStatusCodes(404, 409));
  if (!isPatched) await transferPodToArgo(cluster, key);
}

/** Idempotent in every phase. @throws UserError after `deadlineMs`. */
export async function migrateToArgo(options: MigrationOptions): Promise<void> {
  const { cluster, configMap, instanceQuery } = options;
  const existing = await cluster.get(CONFIG_MAPS, configMap);
  if (!existing) await cluster.create(CONFIG_MAPS, { metadata: configMap });
  const listControllerBlockers = async (): Promise<string[]> =>
    getDrainPhase(await cluster.get(CONFIG_MAPS, configMap)) === 'closed'
      ? []
      : [`a controller that reads ${formatObjectName('ConfigMap', configMap)} to terminate its Temporal runs`];
  let isClosed = getDrainPhase(existing) === 'closed';
  // A partitioned controller may create a pod late. The drain then repeats, once a controller has restarted.
  while (!isClosed || (await listBlockers(options)).length > 0) {
    await setDrainPhase(cluster, configMap, 'holding-pods');
    await waitUntilUnblocked(options, () => listBlockers(options), REQUIRED_CLEAR_POLLS);
    await setDrainPhase(cluster, configMap, 'closing');
    await waitUntilUnblocked(options, listControllerBlockers, 1);
    isClosed = true;
  }
  const pods = await cluster.list(PODS, narrowQuery(instanceQuery, ...UNRELEASED_POD_SELECTOR));
  for (const pod of pods.filter(isReadyTiphysDaemon)) await transferPodToArgo(cluster, getIdentity(pod));
  // The controller has terminated the Nexus operations, and Argo would not remove their finalizer.
  const nexusWorkflows = await cluster.list(WORKFLOWS, {
    ...narrowQuery(instanceQuery, NEXUS_RUN_LABEL),
    isMetadataOnly: true,
  });
  for (const workflow of nexusWorkflows.filter(hasNexusFinalizer))
    await removeNexusFinalizer(cluster, getIdentity(workflow));
}
