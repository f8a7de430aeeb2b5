// Ensures that every incomplete Workflow has an open Temporal workflow, and signals it when it has events to process.
import type { Logger } from 'pino';
import type { Clock } from '../../api/clock.ts';
import type { Pod, Workflow } from '../../api/index.ts';
import { REPLICA_ANNOTATION } from '../../api/labels.ts';
import { getIdentity, getLifecycleState, type WorkflowObserver, type WorkflowRef } from '../../api/workflow.ts';
import { FairSemaphore } from '../../kube/fair-semaphore.ts';
import type { TemporalWorkflowClient } from '../../temporal/client/workflow-client.ts';
import type { SessionManager } from '../session/session-manager.ts';
import { WorkQueue } from '../shared/work-queue.ts';

const MAX_CONCURRENT_SIGNALS = 8;
/** Low, so that in a burst the started workflows can complete before many more compete with them. */
const MAX_CONCURRENT_STARTS = 6;
/** Another replica may have the session and deliver the event itself, unless that replica has terminated. */
const FALLBACK_SIGNAL_DELAY_MS = 5000;
/** Replicas race to start a workflow. Each waits this long per doubling of its session count, which balances them. */
const LOAD_BALANCE_DELAY_MS = 10;
const RESYNC_INTERVAL_MS = 5000;
const RESYNC_INTERVAL_MS_PER_WORKFLOW = 20;
/** If a signal has caused no activity on this replica after this delay, it is looked up in the Temporal history. */
const SIGNAL_CHECK_DELAY_MS = 5000;

export interface WorkflowReconcilerOptions {
  temporal: TemporalWorkflowClient;
  sessions: SessionManager;
  replicaId: string;
  clock: Clock;
  log: Logger;
}

/** All collections are keyed by the Workflow's UID. */
export class WorkflowReconciler implements WorkflowObserver {
  private readonly incompleteWorkflows = new Map<string, WorkflowRef>();
  /** The workflows that have no status and that this replica has not started yet. */
  private readonly unstartedUids = new Set<string>();
  private readonly pendingSignals = new Map<string, WorkflowRef>();
  /** The replica that last wrote the status of each incomplete workflow. */
  private readonly replicaIds = new Map<string, string>();
  /** The `spec.priority` of each incomplete workflow that has one. */
  private readonly priorities = new Map<string, number>();
  /** Temporal may have started these before the request failed, and then lost them. */
  private readonly failedStarts = new Set<string>();
  /** Workflows to check after their next signal, with their session's token when the signal was requested. */
  private readonly uncheckedSignals = new Map<string, { workflowRef: WorkflowRef; token: string | undefined }>();
  private mismatchedUids = new Set<string>();
  private readonly queues: Record<'start' | 'signal' | 'signalCheck' | 'resync', WorkQueue>;
  private readonly startSemaphore = new FairSemaphore(MAX_CONCURRENT_STARTS);
  private readonly signalSemaphore = new FairSemaphore(MAX_CONCURRENT_SIGNALS);
  private readonly options: WorkflowReconcilerOptions;

  constructor(options: WorkflowReconcilerOptions) {
    this.options = options;
    const createQueue = (task: string, concurrency: number, processKey: (uid: string) => Promise<void>): WorkQueue =>
      new WorkQueue(processKey, concurrency, options.log.child({ task }), options.clock);
    // The task names determine the `queue_name` metric label.
    this.queues = {
      start: createQueue('start a workflow', Infinity, (uid) => this.startWorkflow(uid)),
      signal: createQueue('signal a workflow', Infinity, (uid) => this.sendSignal(uid)),
      signalCheck: createQueue('check a signal', MAX_CONCURRENT_SIGNALS, (uid) => this.checkSignal(uid)),
      resync: createQueue("list Temporal's runs", 1, () => this.resyncWorkflows()),
    };
  }

  onWorkflowChanged(workflow: Workflow): void {
    const { sessions } = this.options;
    const workflowRef = getIdentity(workflow);
    const { uid } = workflowRef;
    const state = getLifecycleState(workflow);
    if (state === 'completed') {
      // A workflow that another replica has completed needs no fallback signal.
      if (this.untrackWorkflow(uid) && !sessions.handleWorkflowChange(uid, workflow)) this.pendingSignals.delete(uid);
      return;
    }
    const isFirstEvent = !this.incompleteWorkflows.has(uid);
    this.incompleteWorkflows.set(uid, workflowRef);
    const priority = workflow.spec?.priority ?? workflow.status?.storedWorkflowTemplateSpec?.priority;
    if (priority !== undefined) this.priorities.set(uid, priority);
    const replicaId = workflow.metadata.annotations?.[REPLICA_ANNOTATION];
    if (state === 'started') this.unstartedUids.delete(uid);
    if (state === 'started' && replicaId) this.replicaIds.set(uid, replicaId);
    const isDelivered = sessions.handleWorkflowChange(uid, workflow);
    if (isFirstEvent && state !== 'started') {
      this.unstartedUids.add(uid);
      this.queues.start.addAfter(uid, LOAD_BALANCE_DELAY_MS * Math.log2(1 + sessions.sessionCount));
    } else if (isFirstEvent) this.signalWorkflow(workflowRef);
    else if (!isDelivered && !this.unstartedUids.has(uid)) this.scheduleSignal(workflowRef, FALLBACK_SIGNAL_DELAY_MS);
  }

  onWorkflowRemoved(workflowRef: WorkflowRef): void {
    const { uid } = workflowRef;
    if (this.untrackWorkflow(uid) && !this.options.sessions.handleWorkflowChange(uid, undefined))
      this.signalWorkflow(workflowRef);
  }

  /** Returns false if `owner` is not an incomplete workflow. */
  handlePodChange(owner: WorkflowRef, pod: Pod, isDeleted: boolean): boolean {
    const isIncomplete = this.incompleteWorkflows.has(owner.uid);
    const isDelivered = this.options.sessions.handlePodChange(owner.uid, pod, isDeleted);
    if (isIncomplete && !isDelivered) this.scheduleSignal(owner, FALLBACK_SIGNAL_DELAY_MS);
    return isIncomplete;
  }

  signalWorkflow(workflowRef: WorkflowRef): void {
    this.uncheckedSignals.set(workflowRef.uid, { workflowRef, token: this.options.sessions.getToken(workflowRef.uid) });
    this.scheduleSignal(workflowRef, 0);
  }

  /** Call once every workflow has been observed. */
  startResync(): void {
    this.queues.resync.add('workflows');
  }

  async stop(): Promise<void> {
    await Promise.all(Object.values(this.queues).map((queue) => queue.stop()));
  }

  /** Returns true if the workflow `uid` was incomplete. */
  private untrackWorkflow(uid: string): boolean {
    const collections = [
      this.unstartedUids,
      this.replicaIds,
      this.priorities,
      this.failedStarts,
      this.uncheckedSignals,
    ];
    for (const collection of collections) collection.delete(uid);
    return this.incompleteWorkflows.delete(uid);
  }

  /** Restarts the workflow `uid` from its object if a worker discarded the signal, as after a database restore. */
  private async checkSignal(uid: string): Promise<void> {
    const { sessions, temporal } = this.options;
    const signal = this.uncheckedSignals.get(uid);
    if (!signal) return;
    const token = sessions.getToken(uid);
    const hasRunActivity = token !== undefined && token !== signal.token;
    const outcome = hasRunActivity ? 'processed' : await temporal.terminateIfSignalDiscarded(signal.workflowRef);
    if (outcome === 'pending') this.queues.signalCheck.addAfter(uid, SIGNAL_CHECK_DELAY_MS);
    else if (outcome === 'discarded') this.signalWorkflow(signal.workflowRef);
    else if (this.uncheckedSignals.get(uid) === signal) this.uncheckedSignals.delete(uid);
  }

  /** Signals open Temporal workflows whose objects were deleted, and workflows that are lost or orphaned. */
  private async resyncWorkflows(): Promise<void> {
    const { sessions, temporal, replicaId: localReplicaId } = this.options;
    const expectedRefs = new Map(this.incompleteWorkflows);
    const mismatchedRefs = new Map<string, WorkflowRef>();
    for await (const workflowRef of temporal.listOpenWorkflows())
      if (!expectedRefs.delete(workflowRef.uid)) mismatchedRefs.set(workflowRef.uid, workflowRef);
    const remoteReplicaIds = await temporal.listReplicas();
    remoteReplicaIds.delete(localReplicaId);
    for (const [uid, workflowRef] of this.incompleteWorkflows) {
      const replicaId = this.replicaIds.get(uid);
      // An orphaned workflow has a session in no live replica, so nothing watches its timers, pods or quotas.
      const isOrphaned = replicaId && !remoteReplicaIds.has(replicaId) && !sessions.getToken(uid);
      if (isOrphaned || expectedRefs.has(uid)) mismatchedRefs.set(uid, workflowRef);
    }
    // Temporal's visibility list lags, so only a mismatch in two consecutive resyncs causes a signal.
    for (const [uid, workflowRef] of mismatchedRefs)
      if (this.mismatchedUids.has(uid) && !this.pendingSignals.has(uid) && !this.unstartedUids.has(uid))
        this.signalWorkflow(workflowRef);
    this.mismatchedUids = new Set(mismatchedRefs.keys());
    const intervalMs = RESYNC_INTERVAL_MS + this.incompleteWorkflows.size * RESYNC_INTERVAL_MS_PER_WORKFLOW;
    this.queues.resync.addAfter('workflows', intervalMs);
  }

  private scheduleSignal(workflowRef: WorkflowRef, delayMs: number): void {
    // `sendSignal` compares this copy by identity, to detect a signal that was scheduled during its request.
    this.pendingSignals.set(workflowRef.uid, { ...workflowRef });
    this.queues.signal.addAfter(workflowRef.uid, delayMs);
  }

  private async startWorkflow(uid: string): Promise<void> {
    const { sessions, temporal } = this.options;
    const workflowRef = this.incompleteWorkflows.get(uid);
    if (!workflowRef) return;
    await this.startSemaphore.run(workflowRef.namespace, async () => {
      if (this.queues.start.isStopped || !this.unstartedUids.has(uid)) return;
      const isRestart = this.failedStarts.has(uid);
      const preAdmitted = isRestart ? undefined : await sessions.preAdmit(uid);
      this.failedStarts.add(uid);
      const isStarted = preAdmitted
        ? temporal.start(workflowRef, preAdmitted)
        : temporal.signalWithStart(workflowRef, isRestart, this.priorities.get(uid)).then(() => true);
      await sessions.waitForFirstCommands(uid, isStarted);
      this.failedStarts.delete(uid);
      this.unstartedUids.delete(uid);
    });
  }

  private async sendSignal(uid: string): Promise<void> {
    const { temporal } = this.options;
    const workflowRef = this.pendingSignals.get(uid);
    if (!workflowRef) return;
    await this.signalSemaphore.run(workflowRef.namespace, async () => {
      if (this.queues.signal.isStopped) return;
      if (this.mismatchedUids.has(uid)) await temporal.terminateIfOnOtherQueue(workflowRef);
      if (this.incompleteWorkflows.has(uid))
        await temporal.signalWithStart(workflowRef, true, this.priorities.get(uid));
      else await temporal.signalIfOpen(workflowRef);
    });
    if (this.uncheckedSignals.has(uid)) this.queues.signalCheck.addAfter(uid, SIGNAL_CHECK_DELAY_MS);
    if (this.pendingSignals.get(uid) === workflowRef) this.pendingSignals.delete(uid);
  }
}
