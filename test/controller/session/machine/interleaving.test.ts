// Interleaves results, failures, timers, takeovers and history rollbacks at random, and checks the ordering rules.
import { expect, it } from 'vitest';
import { FINALIZER, LABEL } from '../../../../src/api/labels.ts';
import { isTerminalPhase } from '../../../../src/api/status/node-phase.ts';
import { parsePosition } from '../../../../src/controller/shared/history-position.ts';
import {
  buildAcquire,
  buildLaunch,
  buildNode,
  buildUpdate,
  CONNECTION_ERROR,
  SimulatedCluster,
  SimulatedSession,
} from './simulator.ts';

const SEED_COUNT = 300;
const FAULTY_ITERATIONS = 300;
const MAX_ITERATIONS = 5000;
const NODE_IDS = ['a', 'b', 'locked-c', 'locked-d', 'after-a', 'after-b'];
const METADATA = { finalizers: [FINALIZER.artifactGC] };
const findDependency = (id) => /^after-(.*)/.exec(id)?.[1];
const needsLock = (id) => id.startsWith('locked');

/** Mulberry32. */
function createRandom(seed) {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let bits = Math.imul(state ^ (state >>> 15), state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  };
}

// A minimal engine. Each node passes through `waiting` (for the mutex or a node), `launching`, `started` and `done`.

function startEngine({ status }) {
  const nodes = NODE_IDS.map((id) => {
    const phase = status?.nodes?.[id]?.phase ?? 'Pending';
    const isDependencyPending = findDependency(id) && !isTerminalPhase(status?.nodes?.[findDependency(id)]?.phase);
    const isWaiting = isDependencyPending || (needsLock(id) && status?.synchronization?.holder !== id);
    return { id, phase, stage: isTerminalPhase(phase) ? 'done' : isWaiting ? 'waiting' : 'launching' };
  });
  const engine = { nodes };
  engine.output = { ...buildSnapshot(engine), finished: isFinished(engine) };
  return engine;
}

const isFinished = ({ nodes }) => nodes.every(({ stage }) => stage === 'done');

function buildEngineUpdate(engine, nodes, metadata) {
  const holder = engine.nodes.find(({ id, stage }) => needsLock(id) && stage !== 'waiting' && stage !== 'done');
  const status = { phase: isFinished(engine) ? 'Succeeded' : 'Running', synchronization: { holder: holder?.id ?? '' } };
  return buildUpdate(
    nodes.map(({ id, phase }) => buildNode(id, phase)),
    status,
    metadata,
  );
}

function buildSnapshot(engine) {
  const commands = engine.nodes.flatMap(({ id, stage }) => [
    ...(needsLock(id) && stage !== 'done' ? [buildAcquire(id, { held: stage !== 'waiting' })] : []),
    ...(stage === 'launching' ? [buildLaunch(id)] : []),
    ...(stage === 'started' ? [{ kind: 'attachPod', node: id, podName: id }] : []),
  ]);
  return { update: buildEngineUpdate(engine, engine.nodes, METADATA), commands };
}

function processEvents(engine, events) {
  const commands = [];
  const changedNodes = new Set();
  for (const event of events) {
    const node = engine.nodes.find(({ id }) => id === (event.node ?? event.status?.id));
    if (!node || node.stage === 'done') continue;
    changedNodes.add(node);
    node.phase = event.report?.phase ?? event.status?.phase ?? node.phase;
    if (event.kind === 'answer') node.stage = 'started';
    if (event.kind === 'locksGranted') {
      node.stage = 'launching';
      commands.push(buildLaunch(node.id));
    }
    if (!isTerminalPhase(node.phase)) continue;
    node.stage = 'done';
    if (needsLock(node.id)) commands.push({ kind: 'releaseLocks', node: node.id });
    const dependentNode = engine.nodes.find(({ id, stage }) => findDependency(id) === node.id && stage === 'waiting');
    if (!dependentNode) continue;
    dependentNode.stage = 'launching';
    commands.push(buildLaunch(dependentNode.id));
  }
  engine.output = { commands, update: buildEngineUpdate(engine, [...changedNodes]), finished: isFinished(engine) };
}

/** Simulates Temporal, the session manager and the kubelet. */
class Simulation {
  cluster = new SimulatedCluster();
  /** The last one is current. The others were superseded without being closed. */
  sessions = [];
  /** Earlier engine states, to which a lost workflow task or a database restore can roll the history back. */
  checkpoints = [];
  taskCount = 0;
  isSignaled = false;
  phase = 'loading';

  constructor(seed) {
    this.getRandom = createRandom(seed);
  }

  get session() {
    return this.sessions.at(-1);
  }

  pickRandom(items) {
    return items[Math.floor(this.getRandom() * items.length)];
  }

  createSession(position) {
    const session = new SimulatedSession(this.cluster, { position, sessionId: `session${this.sessions.length}-` });
    session.onEffect = (effect) => this.handleEffect(session, effect);
    this.sessions.push(session);
    return session;
  }

  handleEffect(session, effect) {
    const { cluster } = this;
    if (effect.kind === 'releaseSteps') {
      for (const id of effect.nodeIds) {
        expect(isTerminalPhase(cluster.getNode(id)?.phase), `rule 5: release of ${id}`).toBe(true);
        cluster.pods.delete(id);
      }
    }
    if (effect.kind === 'startStep' || effect.kind === 'patchStatus')
      expect(session.state.phase, 'rule 3').not.toBe('closed');
    if (effect.kind === 'signalWorkflow') this.isSignaled = true;
    if (session !== this.session) return;
    if (effect.kind === 'startStep') {
      const { metadata, status } = cluster.workflow;
      expect(metadata.finalizers, 'rule 1').toEqual(METADATA.finalizers);
      if (needsLock(effect.nodeId)) expect(status.synchronization.holder, 'rule 2: grant').toBe(effect.nodeId);
      expect(effect.confirmedAtMs, 'rule 3').toBeGreaterThanOrEqual(this.activityStartedAtMs - 6000);
      expect(isTerminalPhase(session.state.status.nodes.getPersistedNode(effect.nodeId)?.phase), 'rule 5').toBe(false);
    }
    for (const { node } of effect.releases ?? [])
      expect(isTerminalPhase(cluster.getNode(node)?.phase), `rule 2: release of ${node}`).toBe(true);
    if (effect.kind === 'failActivity') this.phase = 'ready';
    if (effect.kind === 'completeActivity') this.handleResult(effect.result);
  }

  handleResult({ kind, token, events }) {
    const { engine } = this;
    this.phase = { events: 'ready', unknown: 'ready', reopened: 'loading' }[kind] ?? kind;
    engine.token = token ?? engine.token;
    if (kind === 'events') processEvents(engine, events);
    if (kind === 'idle') {
      engine.output = {};
      for (const { id, phase } of engine.nodes) expect(this.cluster.getNode(id).phase, `rule 4: ${id}`).toBe(phase);
    }
    if (token) this.checkpoints.push(structuredClone(engine));
  }

  advanceWorkflow() {
    if (this.phase === 'loading') {
      if (this.cluster.workflow.metadata.labels?.[LABEL.completed] === 'true') {
        this.phase = 'over';
        return;
      }
      this.session?.dispatch({ kind: 'evicted' });
      this.engine = startEngine(this.cluster.workflow);
      this.createSession({ epoch: `epoch${this.sessions.length}`, batchCount: 0 }).open(10_000);
      this.engine.token = this.session.state.token;
      this.phase = 'ready';
    } else if (this.phase === 'ready' || (this.phase === 'idle' && this.isSignaled)) {
      const { token, output } = this.engine;
      const { state } = this.session;
      const needsSnapshot = state.closeReason || state.activity || state.token !== token || this.isTakeoverDue;
      const restoreFields = needsSnapshot && { snapshot: buildSnapshot(this.engine), update: undefined };
      if (needsSnapshot) this.createSession(parsePosition(token));
      Object.assign(this, { phase: 'running', isSignaled: false, isTakeoverDue: false });
      this.activityStartedAtMs = this.cluster.nowMs;
      this.session.startActivity({ ...output, ...restoreFields, taskId: this.taskCount++, isLockResyncRequired: true });
    }
  }

  resolveRandomEffect(isFaulty) {
    const session = this.getRandom() < 0.8 ? this.session : this.pickRandom(this.sessions);
    // The pod fence, which is outside the machine, stops the late requests of a superseded session.
    const isAllowed = ({ kind }) => session === this.session || kind === 'readObject' || kind === 'patchStatus';
    const effect = this.pickRandom(session.pendingEffects.filter(isAllowed));
    if (!effect) return;
    if (!isFaulty || this.getRandom() > 0.15) {
      const cachedPod = this.cluster.pods.get(effect.nodeId);
      session.resolveEffect(effect, { cachedPod });
      return;
    }
    // Half of the failures lose only the response.
    const isCurrent = effect.patch?.metadata.resourceVersion === this.cluster.workflow.metadata.resourceVersion;
    if (this.getRandom() < 0.5 && (!effect.patch || isCurrent)) this.cluster.executeEffect(effect);
    session.rejectEffect(effect, CONNECTION_ERROR);
  }

  advanceRandomPod() {
    const pod = this.pickRandom([...this.cluster.pods.values()]);
    if (pod)
      this.session.changePod(pod.metadata.name, { phase: pod.report.phase === 'Pending' ? 'Running' : 'Succeeded' });
  }

  advanceTime(durationMs) {
    this.session.advanceTime(durationMs);
    for (const session of this.sessions) session.advanceTime(0);
  }

  injectFault() {
    const randomValue = this.getRandom();
    const isEditable = this.cluster.getNode('after-b')?.phase === 'Pending';
    if (randomValue < 0.05 && isEditable)
      this.cluster.patchWorkflow({ status: { nodes: { 'after-b': { phase: 'Succeeded' } } } });
    else if (randomValue < 0.3) this.cluster.patchWorkflow({ metadata: { labels: { edited: String(randomValue) } } });
    else if (randomValue < 0.6) this.advanceTime(7000);
    else if (this.phase !== 'loading') {
      if (randomValue > 0.8) this.engine = structuredClone(this.pickRandom(this.checkpoints.slice(-4)) ?? this.engine);
      Object.assign(this, { phase: 'ready', isTakeoverDue: true });
      this.advanceWorkflow();
    }
  }

  runToCompletion() {
    for (let iteration = 0; iteration < MAX_ITERATIONS && this.phase !== 'over'; iteration++) {
      const isFaulty = iteration < FAULTY_ITERATIONS;
      const randomValue = this.getRandom();
      if (randomValue < 0.2 || iteration === 0) this.advanceWorkflow();
      else if (randomValue < 0.65) this.resolveRandomEffect(isFaulty);
      else if (randomValue < 0.7) this.advanceRandomPod();
      else if (randomValue < 0.75) this.pickRandom(this.sessions).notifyObjectChanged();
      else if (randomValue < 0.96) this.advanceTime(this.pickRandom([0, 1, 50, 500]));
      else if (isFaulty) this.injectFault();
    }
  }
}

it('creates each pod once and completes, under random interleavings and faults', () => {
  for (let seed = 1; seed <= SEED_COUNT; seed++) {
    const simulation = new Simulation(seed);
    expect(() => simulation.runToCompletion(), `seed ${seed}`).not.toThrow();
    const { cluster } = simulation;
    expect(simulation.phase, `seed ${seed}`).toBe('over');
    // A client may have completed `after-b` before its pod was created.
    const expectedPodNames = NODE_IDS.filter((id) => id !== 'after-b' || cluster.createdPodNames.includes(id));
    expect(cluster.createdPodNames.toSorted(), `seed ${seed}`).toEqual(expectedPodNames.toSorted());
    expect(
      NODE_IDS.map((id) => cluster.getNode(id).phase),
      `seed ${seed}`,
    ).toEqual(NODE_IDS.map(() => 'Succeeded'));
  }
});
