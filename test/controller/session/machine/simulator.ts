// Runs the session machine synchronously, with a virtual clock. An I/O effect stays pending until a test resolves it.
import { ClusterError } from '../../../../src/api/cluster.ts';
import { applyMergePatch } from '../../../../src/api/json/merge-patch.ts';
import { ANNOTATION } from '../../../../src/api/labels.ts';
import { applyInput } from '../../../../src/controller/session/machine/machine.ts';
import { SessionState } from '../../../../src/controller/session/machine/state.ts';
import { getMutableSpecFields } from '../../../../src/controller/shared/mutable-spec.ts';
import { indexNodesById } from '../../../../src/storage/nodes/status-view.ts';

export const CONNECTION_ERROR = new ClusterError(0, 'Unreachable', 'connection reset');
const WORKFLOW_REF = { namespace: 'team', name: 'wf', uid: 'uid' };

export const buildNode = (id, phase, fields = {}) => ({ id, name: id, displayName: id, type: 'Pod', phase, ...fields });
export const buildUpdate = (nodes, status = {}, metadata = undefined) => ({
  status: { phase: 'Running', ...status },
  metadata,
  nodes,
  edges: [],
});
export const buildLaunch = (node, fields = {}) => ({
  kind: 'request',
  node,
  request: { kind: 'launchPod', pod: { podName: node, ...fields } },
});
export const buildAcquire = (node, fields = {}) => ({
  kind: 'acquireLocks',
  node,
  locks: [{ kind: 'mutex', name: 'team/Mutex/m' }],
  rank: {},
  ...fields,
});

/** One Workflow, its pods (named after their nodes) and a lock manager that has one mutex. */
export class SimulatedCluster {
  nowMs = 1_000_000;
  workflow = { metadata: { ...WORKFLOW_REF, resourceVersion: '1' }, spec: {} };
  pods = new Map();
  createdPodNames = [];
  /** The first entry holds the mutex. */
  lockQueue = [];

  patchWorkflow(patch) {
    const { resourceVersion } = this.workflow.metadata;
    if ((patch.metadata?.resourceVersion ?? resourceVersion) !== resourceVersion) {
      throw new ClusterError(409, 'Conflict', 'the object has been modified');
    }
    this.workflow = applyMergePatch(structuredClone(this.workflow), JSON.parse(JSON.stringify(patch)));
    this.workflow.metadata.resourceVersion = String(Number(resourceVersion) + 1);
    return this.workflow.metadata.resourceVersion;
  }

  getNode(id) {
    return this.workflow.status?.nodes?.[id];
  }

  /** `report` is what reading this version of the pod returns. */
  setPod(name, report, uid = name) {
    const pod = { metadata: { name, uid, annotations: { [ANNOTATION.nodeId]: name } }, report };
    this.pods.set(name, pod);
    return pod;
  }

  /** Returns the input that results from `effect`. */
  executeEffect(effect) {
    switch (effect.kind) {
      case 'readObject':
        return { kind: 'objectRead', workflow: this.workflow };
      case 'patchStatus':
        return { ...effect, kind: 'statusWritten', resourceVersion: this.patchWorkflow(effect.patch) };
      case 'patchMetadataEntries':
        this.patchWorkflow({ metadata: { finalizers: effect.metadata.finalizers } });
        return { kind: 'metadataWritten' };
      case 'failWorkflow':
        this.patchWorkflow({ metadata: { labels: { 'workflows.argoproj.io/completed': 'true' } } });
        return { kind: 'workflowFailed' };
      case 'startStep': {
        const { podName } = effect.request;
        if (this.pods.has(podName))
          return { ...effect, kind: 'stepStarted', result: { kind: 'adopted', uid: podName } };
        this.createdPodNames.push(podName);
        this.setPod(podName, { phase: 'Pending' });
        return { ...effect, kind: 'stepStarted', result: { kind: 'created', uid: podName } };
      }
      case 'attachStep':
        return { ...effect, kind: 'stepAttached', pod: this.pods.get(effect.podName) };
      case 'checkStep':
        return { ...effect, kind: 'stepChecked', isBlocked: false };
      case 'readReport':
        return { ...effect, kind: 'reportRead', report: effect.pod.report, batchDelayMs: 0 };
      case 'executeRequest':
        return { ...effect, kind: 'requestCompleted', result: { kind: 'done' } };
      case 'sendLockUpdate': {
        const isRetained = (node) => !effect.end && !effect.releases.some((release) => release.node === node);
        this.lockQueue = [
          ...new Set([...this.lockQueue.filter(isRetained), ...effect.requests.map(({ node }) => node)]),
        ];
        const reply = { held: this.lockQueue.slice(0, 1), waiting: this.lockQueue.slice(1).length };
        return { kind: 'lockReplied', reply: { ...reply, limitErrors: new Map() } };
      }
      case 'waitForLogs':
        return { kind: 'waitCompleted' };
      default:
        throw new Error(`the effect ${effect.kind} has no result`);
    }
  }
}

const NO_RESULT_EFFECTS = [
  'stopStep',
  'releaseSteps',
  'scheduleLockRelease',
  'signalWorkflow',
  'logWarning',
  'completeActivity',
  'failActivity',
  'closeSession',
];

function formatEvent(event): string {
  const detail = event.answer?.kind ?? event.report?.phase ?? event.status?.phase;
  return [event.kind, event.node ?? event.status?.id, detail].filter(Boolean).join(' ');
}

function listEffectDetails(effect): unknown[] {
  switch (effect.kind) {
    case 'patchStatus': {
      const { metadata, status } = effect.patch;
      const nodes = Object.values(status.nodes ?? {});
      return [
        ...nodes.map(({ id, phase, taskResultSynced }) => `${id}=${phase}${taskResultSynced ? '+pod' : ''}`),
        metadata.finalizers && 'finalizers',
        status.synchronization && 'synchronization',
      ];
    }
    case 'sendLockUpdate':
      return [
        ...effect.requests.map(({ node }) => `acquire:${node}`),
        ...(effect.releases ?? []).map(({ node, pods }) => ['release', node, ...pods].join(':')),
        effect.end && 'end',
      ];
    case 'completeActivity':
      return [effect.result.events ? `[${effect.result.events.map(formatEvent).join(', ')}]` : effect.result.kind];
    default:
      return [effect.nodeId ?? effect.podName ?? effect.pod?.metadata.name, ...(effect.nodeIds ?? [])];
  }
}

/** Each method dispatches an input, and returns the resulting effects as lines of a transcript. */
export class SimulatedSession {
  pendingEffects = [];
  lastResult;
  onEffect = (_effect) => {};

  constructor(cluster = new SimulatedCluster(), options = {}) {
    this.cluster = cluster;
    this.state = new SessionState({
      workflowRef: WORKFLOW_REF,
      sessionId: 'session',
      replicaId: 'replica',
      position: { epoch: 'epoch', batchCount: 0 },
      mutableSpec: getMutableSpecFields(cluster.workflow),
      ...options,
    });
  }

  open(timeoutMs = undefined) {
    const { workflow, nowMs: readAtMs } = this.cluster;
    return this.dispatch({ kind: 'opened', workflow, decodedNodes: decodeNodes(workflow), readAtMs, timeoutMs });
  }

  startActivity(fields = {}) {
    const activity = { commands: [], finished: false, taskId: 3, decisions: 0, longPollTimeoutMs: 3000, ...fields };
    return this.dispatch({ kind: 'activityStarted', activity });
  }

  /** Starts an activity with a snapshot that has `update` and `commands`. */
  restore(update, commands = []) {
    return this.startActivity({ snapshot: { update, commands, controls: this.state.mutableSpec } });
  }

  /** Executes the oldest pending effect of `kind` on the cluster. `overrides` replace fields of the resulting input. */
  resolve(kind, overrides = {}) {
    return this.resolveEffect(this.findPendingEffect(kind), overrides);
  }

  resolveEffect(effect, overrides = {}) {
    let input;
    try {
      input = { ...this.cluster.executeEffect(effect), ...overrides };
    } catch (error) {
      if (!(error instanceof ClusterError)) throw error;
      return this.rejectEffect(effect, error);
    }
    this.pendingEffects.splice(this.pendingEffects.indexOf(effect), 1);
    return this.dispatch(input);
  }

  reject(kind, error = CONNECTION_ERROR) {
    return this.rejectEffect(this.findPendingEffect(kind), error);
  }

  rejectEffect(effect, error) {
    this.pendingEffects.splice(this.pendingEffects.indexOf(effect), 1);
    return this.dispatch({ kind: 'effectFailed', effect, error });
  }

  changePod(name, report, { isDeleted = false, uid = name } = {}) {
    return this.dispatch({ kind: 'podChanged', pod: this.cluster.setPod(name, report, uid), isDeleted });
  }

  notifyObjectChanged(resourceVersion = this.cluster.workflow.metadata.resourceVersion) {
    return this.dispatch({ kind: 'objectChanged', resourceVersion });
  }

  /** Advances the clock by `durationMs`, and fires the timers that become due. */
  advanceTime(durationMs) {
    const endMs = this.cluster.nowMs + durationMs;
    const lines = [];
    for (;;) {
      const [timer, atMs] = [...this.state.timers].sort(([, left], [, right]) => left - right)[0] ?? [];
      if (!(atMs <= endMs)) break;
      this.cluster.nowMs = Math.max(this.cluster.nowMs, atMs);
      lines.push(...this.dispatch({ kind: 'timerFired', timer }));
    }
    this.cluster.nowMs = endMs;
    return lines;
  }

  /** Timers, and the effects that involve no server, are handled here and omitted from the transcript. */
  dispatch(input) {
    const effects = applyInput(this.state, input, this.cluster.nowMs);
    const lines = [];
    for (const effect of effects) {
      this.onEffect(effect);
      const localInput = buildLocalInput(effect);
      if (localInput) effects.push(...applyInput(this.state, localInput, this.cluster.nowMs));
      if (localInput || ['setTimer', 'commitStatus', 'reportCommandsExecuted'].includes(effect.kind)) continue;
      if (effect.kind === 'completeActivity') this.lastResult = effect.result;
      if (!NO_RESULT_EFFECTS.includes(effect.kind)) this.pendingEffects.push(effect);
      lines.push([effect.kind, ...listEffectDetails(effect)].filter(Boolean).join(' '));
    }
    return lines;
  }

  findPendingEffect(kind) {
    const effect = this.pendingEffects.find((candidate) => candidate.kind === kind);
    if (!effect) throw new Error(`no ${kind} effect is pending`);
    return effect;
  }
}

const decodeNodes = (workflow) => ({ nodes: workflow.status?.nodes ?? {} });

function buildLocalInput({ kind, workflow, changes }) {
  if (kind === 'waitForThread') return { kind: 'waitCompleted' };
  if (kind === 'decodeNodes') return { kind: 'nodesDecoded', workflow, decodedNodes: decodeNodes(workflow) };
  if (kind !== 'encodeStatus') return undefined;
  const nodes = indexNodesById(changes.map((node) => ({ ...node, taskResultSynced: node.taskResultSynced ?? null })));
  const nodesPatch = changes.length > 0 ? { nodes } : {};
  return { kind: 'statusEncoded', encodedStatus: { storage: { mode: 'plain' }, nodesPatch, annotations: {} } };
}

/** Returns a session that has loaded a Workflow with the persisted `nodes`. */
export function openSession(nodes = []) {
  const session = new SimulatedSession();
  if (nodes.length > 0) session.cluster.patchWorkflow(buildStartedPatch(nodes));
  session.open();
  return session;
}

export function buildStartedPatch(nodes, annotations = {}) {
  return {
    metadata: { labels: { 'workflows.argoproj.io/completed': 'false' }, annotations },
    status: { phase: 'Running', nodes: indexNodesById(nodes) },
  };
}

/** Returns an idle session that has created and persisted the Pending pods `names`. */
export function openIdleSession(...names) {
  const session = openSession();
  const nodes = names.map((name) => buildNode(name, 'Pending'));
  session.startActivity({
    update: buildUpdate(nodes),
    commands: names.map((name) => buildLaunch(name)),
    longPollTimeoutMs: 0,
  });
  for (const _ of names) session.resolve('startStep');
  session.advanceTime(0);
  if (names.length > 0) {
    session.startActivity({ longPollTimeoutMs: 0 });
    session.advanceTime(0);
  }
  session.resolve('patchStatus');
  return session;
}
