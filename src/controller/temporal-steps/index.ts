// Runs Temporal steps. Each attempt is one step workflow, which the session of its workflow starts and watches.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isGrpcServiceError, NamespaceNotFoundError } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Cluster } from '../../api/cluster.ts';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import { DRAIN_MESSAGE } from '../../api/status/node-messages.ts';
import { getCalleeAddress, type TemporalAttempt, type TemporalStepRequest } from '../../api/temporal-step.ts';
import type { WorkflowRef } from '../../api/workflow.ts';
import type { RequestResult } from '../../engine/index.ts';
import { FairSemaphore } from '../../kube/fair-semaphore.ts';
import { StepConnection } from '../../temporal/steps/connection.ts';
import { createRemoteCodec } from '../../temporal/steps/remote-codec.ts';
import { StepClient } from '../../temporal/steps/step-client.ts';
import { StepWatcher, type WatchedStep } from '../../temporal/steps/step-watcher.ts';
import type { TemporalOptions } from '../../temporal/worker/connection.ts';
import type { TemporalStepExecutor } from '../session/ports.ts';
import { OrphanCanceler } from './orphan-canceler.ts';
import { findDenial, matchesGlob, type Rule, type StepPolicy } from './policy.ts';

const DEFAULT_GRACE_SECONDS = 30;
const MAX_CONCURRENT_REQUESTS = 8;
const CANCEL_RETRY_MS = 2000;
/** gRPC's INVALID_ARGUMENT and PERMISSION_DENIED. */
const PERMANENT_CODES = [3, 7];
const NO_SERVER_MESSAGE =
  'a Temporal step needs a Temporal server: pass --temporal-address, or replace the step with --stub';

export interface TemporalStepOptions extends Partial<StepPolicy> {
  /** A glob of a task queue or Nexus endpoint, and the URL of the codec server for its payloads. */
  remoteCodecs?: Rule[];
  /** The `Authorization` header for those servers. */
  codecAuthorization?: string;
  graceSeconds?: number;
  /** For a local run, whose own Temporal server is private. Without `server`, every Temporal step is rejected. */
  local?: { server?: TemporalOptions; runId: string };
}

interface TemporalStepServices {
  cluster: Cluster;
  log: Logger;
  temporal: TemporalOptions;
  taskQueue: string;
  drain: { blocksPodCreation: boolean };
}

function isPermanentError(error: unknown): boolean {
  if (isGrpcServiceError(error)) return PERMANENT_CODES.includes(error.code);
  if (error instanceof NamespaceNotFoundError) return true;
  return error instanceof UserError || (error instanceof Error && isPermanentError(error.cause));
}

function describeError(error: unknown): string {
  const cause = error instanceof Error && isGrpcServiceError(error.cause) ? error.cause : error;
  return (isGrpcServiceError(cause) && cause.details) || getErrorMessage(cause);
}

export class TemporalSteps {
  readonly orphanCanceler: OrphanCanceler;
  private readonly semaphore = new FairSemaphore(MAX_CONCURRENT_REQUESTS);
  private readonly services: TemporalStepServices;
  private readonly options: TemporalStepOptions;
  private readonly policy: StepPolicy;
  private readonly client: StepClient;
  private readonly watcher: StepWatcher;

  constructor(services: TemporalStepServices, options: TemporalStepOptions = {}) {
    const { cluster, log, temporal } = services;
    const { local, graceSeconds = DEFAULT_GRACE_SECONDS, ownTaskQueues = [] } = options;
    const taskQueue = local ? `tiphys-local-${local.runId}` : services.taskQueue;
    const server = { ...(local?.server ?? temporal), workflowBundle: temporal.workflowBundle };
    const connection = new StepConnection(server, `${taskQueue}-steps`, (error) =>
      log.warn({ cause: getErrorMessage(error) }, 'a worker of Temporal steps failed; it restarts on its next use'),
    );
    this.services = services;
    this.options = options;
    this.policy = { ...options, isTrusted: Boolean(local), ownTaskQueues: [taskQueue, ...ownTaskQueues] };
    this.client = new StepClient(connection, { gracePeriodMs: graceSeconds * 1000, shouldRecordNamespaces: !local });
    this.watcher = new StepWatcher(this.client);
    this.orphanCanceler = new OrphanCanceler(cluster, this.client, log);
  }

  /** A controller that allows no callee connects only if it finds a step that is already running. */
  async start(): Promise<void> {
    const { allowedTaskQueues = [], allowedEndpoints = [], local } = this.options;
    if (local || allowedTaskQueues.length + allowedEndpoints.length === 0) return;
    await this.client.connection.ensureWorker(this.client.connection.defaultNamespace);
    this.orphanCanceler.start();
  }

  stop(): Promise<void> {
    return this.client.close();
  }

  createExecutor(owner: WorkflowRef): TemporalStepExecutor {
    const closing = new AbortController();
    const { signal } = closing;
    setMaxListeners(0, signal);
    return {
      start: (request, isDrainExempt) =>
        this.semaphore.run(owner.uid, () => this.startStep(owner, request, isDrainExempt, signal)),
      watch: (attempt, listener) => {
        if (!this.options.local) this.orphanCanceler.start();
        void this.watcher.watch(this.resolveStep(owner, attempt), { ...listener, signal });
      },
      stop: (attempt) => void this.stopStep(this.resolveStep(owner, attempt), signal),
      close: () => closing.abort(),
    };
  }

  private resolveStep(owner: WorkflowRef, attempt: TemporalAttempt): WatchedStep {
    const { remoteCodecs, codecAuthorization } = this.options;
    const { callee } = attempt;
    const key = this.client.getKey(owner, attempt);
    const url = remoteCodecs?.find(([glob]) => matchesGlob(glob, getCalleeAddress(callee)))?.[1];
    const codec = url === undefined ? undefined : createRemoteCodec(url, key.namespace, codecAuthorization);
    return { key, callee, codec, ownerUid: owner.uid };
  }

  private async startStep(
    owner: WorkflowRef,
    request: TemporalStepRequest,
    isDrainExempt: boolean,
    signal: AbortSignal,
  ): Promise<RequestResult> {
    const { local } = this.options;
    const denial =
      local && !local.server ? NO_SERVER_MESSAGE : findDenial(this.policy, owner.namespace, request.attempt);
    if (denial) return { kind: 'refused', message: denial };
    const { key, codec } = this.resolveStep(owner, request.attempt);
    try {
      // The workflow may have been deleted while this request was queued.
      signal.throwIfAborted();
      if (isDrainExempt || !this.services.drain.blocksPodCreation) await this.client.start(owner, request, codec);
      else if (!(await this.client.exists(key))) return { kind: 'later', message: DRAIN_MESSAGE };
      return { kind: 'done' };
    } catch (error) {
      const message = `cannot start the Temporal step: ${describeError(error)}`;
      return { kind: isPermanentError(error) ? 'refused' : 'later', message };
    }
  }

  /** Retries until `signal` aborts. The next session, or the `OrphanCanceler`, then repeats the cancellation. */
  private async stopStep(step: WatchedStep, signal: AbortSignal): Promise<void> {
    if (this.options.local && !this.options.local.server) return;
    do {
      try {
        await this.semaphore.run(step.ownerUid, () => this.client.cancel(step.key));
        // A workflow that no worker has started has nothing to clean up, and could not handle the cancellation.
        const progress = step.callee.kind === 'workflow' ? await this.watcher.probeProgress(step, signal) : undefined;
        if (progress?.isUnserved) await this.client.terminate(step.key, 'canceled before a worker started it');
        return;
      } catch (error) {
        this.services.log.warn({ ...step.key, cause: describeError(error) }, 'cannot cancel a Temporal step');
        if (isPermanentError(error)) return;
        await sleep(CANCEL_RETRY_MS, undefined, { ref: false });
      }
    } while (!signal.aborted);
  }
}
