// Routes activities and watch events to the session of each workflow that this process serves.
import type { Pod, Workflow } from '../../api/index.ts';
import { estimateJsonLength } from '../../api/json/size.ts';
import type { WorkflowRef } from '../../api/workflow.ts';
import {
  type ActivityInput,
  type ActivityResult,
  type AdmittedWorkflow,
  type ControllerActivities,
  computeTaskTimeoutMs,
  type LoadResult,
} from '../../temporal/contract.ts';
import { MAX_CONCURRENT_TASKS } from '../../temporal/worker/slot-supplier.ts';
import { parsePosition } from '../shared/history-position.ts';
import { getMutableSpecFields } from '../shared/mutable-spec.ts';
import type { AdmissionResult } from '../workflow/admission.ts';
import type { LoadedWorkflow } from '../workflow/loading.ts';
import type { NewWorkflowCache } from '../workflow/new-workflow-cache.ts';
import { SessionDriver } from './driver.ts';
import type { SessionOptions } from './machine/state.ts';
import { OutageGuard } from './outage-guard.ts';
import type { SessionPorts } from './ports.ts';
import { StagedUpdates } from './staged-updates.ts';

const LONG_POLL_TIMEOUT_MS = 3000;
const BUSY_LONG_POLL_TIMEOUT_MS = 500;
/** About the CPU time of an activity. While others are queued for the CPU, waiting this long for each costs nothing. */
const BATCH_DELAY_PER_ACTIVITY_MS = 5;
const FIRST_COMMANDS_TIMEOUT_MS = 300;
/** For a larger workflow, the cost of the `load` activity is negligible. */
const MAX_PRE_ADMITTED_LENGTH = 200_000;
/** A large `load` result is stored and fetched in pages before the first activity. */
const LOAD_TIMEOUT_MS_PER_BYTE = 0.005;

interface SessionManagerOptions extends SessionPorts {
  replicaId: string;
  newWorkflows: NewWorkflowCache;
  generateId(): string;
  admitWorkflow(workflow: Workflow): Promise<AdmissionResult>;
  loadWorkflow(workflowRef: WorkflowRef): Promise<LoadedWorkflow | undefined>;
}

/** Any replica that has observed the same version of the object accepts the token. */
function formatPreAdmissionToken(workflow: Workflow): string {
  return `version ${workflow.metadata.resourceVersion}`;
}

export class SessionManager {
  /** By workflow UID, as is `firstCommandCallbacks`. */
  private readonly sessions = new Map<string, SessionDriver>();
  private readonly firstCommandCallbacks = new Map<string, () => void>();
  private readonly stagedUpdates = new StagedUpdates();
  private readonly options: SessionManagerOptions;
  private activityCount = 0;
  private isStopping = false;

  readonly outageGuard = new OutageGuard();
  readonly activities: ControllerActivities = {
    load: (...args) => this.outageGuard.runActivity(() => this.loadWorkflow(...args)),
    exchange: (input) => this.outageGuard.runActivity(() => this.runActivity(input)),
    stagePart: async (part) => this.stagedUpdates.add(part),
  };

  constructor(options: SessionManagerOptions) {
    this.options = options;
  }

  get sessionCount(): number {
    return this.sessions.size;
  }

  /** The token changes with each activity. Returns undefined if this process has no session for `uid`. */
  getToken(uid: string): string | undefined {
    return this.sessions.get(uid)?.state.token;
  }

  /** With `isReachable` false, closes every session and signals its workflow, so that another replica takes it over. */
  setKubernetesReachable(isReachable: boolean): void {
    this.outageGuard.setReachable(isReachable);
    if (isReachable) return;
    for (const { workflowRef } of this.sessions.values()) this.options.signalWorkflow(workflowRef);
    this.close();
  }

  /** Admits a new workflow before its Temporal run starts. Rejections and large workflows are left to `load`. */
  async preAdmit(uid: string): Promise<AdmittedWorkflow | undefined> {
    const { newWorkflows, admitWorkflow, clock } = this.options;
    const workflow = newWorkflows.find(uid);
    if (!workflow) return undefined;
    const admission = await admitWorkflow(workflow);
    if (!admission.ok || JSON.stringify(admission.start).length > MAX_PRE_ADMITTED_LENGTH) return undefined;
    return { kind: 'start', start: admission.start, token: formatPreAdmissionToken(workflow), nowMs: clock.now() };
  }

  /** Resolves once a new workflow has executed its first commands here, or after a timeout: it may run elsewhere. */
  async waitForFirstCommands(uid: string, isStartedHere: Promise<boolean>): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const cancelTimer = this.options.clock.setTimer(resolve, FIRST_COMMANDS_TIMEOUT_MS);
    this.firstCommandCallbacks.set(uid, resolve);
    try {
      if (await isStartedHere) await promise;
    } finally {
      cancelTimer();
      this.firstCommandCallbacks.delete(uid);
    }
  }

  /** Returns false if this process has no session for `uid`. `workflow` is undefined if it was deleted. */
  handleWorkflowChange(uid: string, workflow: Workflow | undefined): boolean {
    const session = this.sessions.get(uid);
    this.options.newWorkflows.update(uid, workflow);
    session?.dispatch({ kind: 'objectChanged', resourceVersion: workflow?.metadata.resourceVersion });
    return session !== undefined;
  }

  /** Returns false if this process has no session for `ownerUid`. */
  handlePodChange(ownerUid: string, pod: Pod, isDeleted: boolean): boolean {
    const session = this.sessions.get(ownerUid);
    session?.dispatch({ kind: 'podChanged', pod, isDeleted });
    return session !== undefined;
  }

  /** Makes every workflow persist its status and become idle. */
  stop(): void {
    this.isStopping = true;
    for (const session of this.sessions.values()) session.dispatch({ kind: 'shutdown' });
  }

  /** Returns the workflows that depend on this process to signal them. */
  listWatchedWorkflows(): WorkflowRef[] {
    return [...this.sessions.values()].flatMap(({ isWatching, workflowRef }) => (isWatching ? workflowRef : []));
  }

  close(): void {
    for (const session of this.sessions.values()) session.dispatch({ kind: 'evicted' });
  }

  private async loadWorkflow(workflowRef: WorkflowRef, isRestart: boolean, taskTimeoutMs: number): Promise<LoadResult> {
    const { newWorkflows, loadWorkflow, clock } = this.options;
    this.sessions.get(workflowRef.uid)?.dispatch({ kind: 'evicted' });
    newWorkflows.update(workflowRef.uid, undefined);
    const loadedWorkflow = await loadWorkflow(workflowRef);
    if (!loadedWorkflow) return { kind: 'over' };
    const { workflow, start, position } = loadedWorkflow;
    const nodeCount = Object.keys(start.earlier?.nodes ?? {}).length;
    const statusBytes = estimateJsonLength(start.earlier);
    const requiredTaskTimeoutMs = computeTaskTimeoutMs({ nodeCount, statusBytes });
    if (requiredTaskTimeoutMs > taskTimeoutMs) return { kind: 'timeoutTooShort', requiredTaskTimeoutMs };
    const hasPredecessor = loadedWorkflow.hasPredecessor || isRestart;
    const session = this.createSession({ workflowRef, mutableSpec: start.controls, position, hasPredecessor });
    await session.open(workflow, clock.now(), requiredTaskTimeoutMs + statusBytes * LOAD_TIMEOUT_MS_PER_BYTE);
    this.sessions.set(workflowRef.uid, session);
    return { kind: 'start', start, token: session.state.token, nowMs: clock.now() };
  }

  private async runActivity(lastPart: ActivityInput): Promise<ActivityResult> {
    const input = this.stagedUpdates.assemble(lastPart);
    const session = input && (await this.resolveSession(input));
    if (!session || session.state.activity) return { kind: 'unknown' };
    const timeoutMs =
      ++this.activityCount > MAX_CONCURRENT_TASKS / 2 ? BUSY_LONG_POLL_TIMEOUT_MS : LONG_POLL_TIMEOUT_MS;
    return session.runActivity(input, this.isStopping ? 0 : timeoutMs).finally(() => this.activityCount--);
  }

  /** Returns undefined if the Temporal run must send a snapshot. */
  private async resolveSession({ workflowRef, token, snapshot }: ActivityInput): Promise<SessionDriver | undefined> {
    const { newWorkflows, generateId } = this.options;
    const { uid } = workflowRef;
    const existingSession = this.sessions.get(uid);
    if (existingSession && !snapshot) return existingSession.state.token === token ? existingSession : undefined;
    existingSession?.dispatch({ kind: 'evicted' });
    const position = parsePosition(token) ?? { epoch: generateId(), batchCount: 0 };
    let session: SessionDriver;
    if (snapshot) session = this.createSession({ workflowRef, mutableSpec: snapshot.controls, position });
    else {
      const workflow = newWorkflows.find(uid);
      if (!workflow || formatPreAdmissionToken(workflow) !== token) return undefined;
      newWorkflows.update(uid, undefined);
      session = this.createSession({ workflowRef, mutableSpec: getMutableSpecFields(workflow), position });
      await session.open(workflow, newWorkflows.watermarkMs);
    }
    this.sessions.set(uid, session);
    return session;
  }

  private createSession(options: Omit<SessionOptions, 'sessionId' | 'replicaId'>): SessionDriver {
    const { replicaId, generateId } = this.options;
    const { uid } = options.workflowRef;
    const session: SessionDriver = new SessionDriver({ ...options, replicaId, sessionId: generateId() }, this.options, {
      getBatchDelayMs: () => (this.activityCount - 1) * BATCH_DELAY_PER_ACTIVITY_MS,
      onCommandsExecuted: () => this.firstCommandCallbacks.get(uid)?.(),
      onClosed: () => this.sessions.get(uid) === session && this.sessions.delete(uid),
    });
    return session;
  }
}
