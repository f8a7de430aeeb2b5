// The connection to Temporal, and the workers that run the workflows and activities.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { fileURLToPath } from 'node:url';
import { Client } from '@temporalio/client';
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import { NativeConnection, Worker, type WorkerOptions } from '@temporalio/worker';
import type { Logger } from 'pino';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import { createHistoryActivities } from '../activities/history.ts';
import type { ConnectionSettings } from '../client/connection-settings.ts';
import { ExternalPayloadStore } from '../client/external-payloads.ts';
import { EncryptionCodec, type PayloadKeys } from '../codec/encryption-codec.ts';
import { createHeartbeatInterceptor } from './heartbeat.ts';
import { createLargeResultInterceptor } from './large-results.ts';
import { WorkerRegistryLock } from './registry-lock.ts';
import { installRuntime } from './runtime.ts';
import { AdaptiveSlotSupplier } from './slot-supplier.ts';

const MAX_CACHED_WORKFLOWS = 1000;
const FIXED_SLOT_SUPPLIER = { type: 'fixed-size', numSlots: MAX_CACHED_WORKFLOWS } as const;

export interface TemporalOptions {
  address: string;
  namespace?: string;
  connection?: ConnectionSettings;
  /** Defaults to the `workflows.js` that the build writes beside the CLI. */
  workflowBundle?: string;
  /** Enables `fetchSdkMetrics`, if this is the first connection of the process. */
  hasMetrics?: boolean;
}

export interface TemporalConnection {
  client: Client;
  startWorker(activities: object, taskQueue: string): Promise<RunningWorker>;
  /** Serves the Nexus service on `taskQueue`. Its operations run on `workflowTaskQueue`. */
  startNexusWorker(taskQueue: string, workflowTaskQueue: string): Promise<StoppableWorker>;
  close(): Promise<void>;
}

export interface StoppableWorker {
  /** Rejects if the worker fails. */
  stopped: Promise<void>;
  stop(): Promise<void>;
}

export interface RunningWorker extends StoppableWorker {
  setPaused(isPaused: boolean): void;
}

/** @throws UserError with the address, if Temporal is unreachable or the namespace does not exist. */
export async function connectTemporal(
  options: TemporalOptions,
  keys: PayloadKeys,
  log: Logger,
): Promise<TemporalConnection> {
  const { address, namespace = 'default' } = options;
  await installRuntime(log, options.hasMetrics ?? false);
  function throwConnectionError(cause: unknown): never {
    throw new UserError(`cannot use Temporal at ${address}: ${getErrorMessage(cause)}`, { cause });
  }
  const connection = await NativeConnection.connect({ address, ...options.connection }).catch(throwConnectionError);
  await connection.workflowService.describeNamespace({ namespace }).catch(async (error) => {
    await connection.close();
    throwConnectionError(error);
  });
  const codec = new EncryptionCodec(keys, (cause) =>
    log.warn({ cause }, 'decoding a rejected Temporal payload as null'),
  );
  const registryLock = new WorkerRegistryLock();
  // The SDK's default, `PID@HOST`, is the same for a restarted container.
  const identity = `${randomUUID().slice(0, 8)}@${hostname()}`;
  const client = new Client({
    identity,
    connection,
    namespace,
    dataConverter: { payloadCodecs: [codec] },
    interceptors: { workflow: [registryLock.interceptor] },
  });
  const payloadStore = new ExternalPayloadStore(client, codec);
  const externalizeResult = createLargeResultInterceptor(payloadStore);
  const commonOptions = { identity, connection, namespace, shutdownGraceTime: '5 seconds' } as const;

  async function runWorker(workerOptions: WorkerOptions): Promise<StoppableWorker> {
    const worker = await registryLock.runExclusive(() => Worker.create(workerOptions)).catch(throwConnectionError);
    const stopped = worker.run();
    return {
      stopped,
      stop: (): Promise<void> =>
        registryLock.runExclusive(() => {
          if (worker.getState() === 'RUNNING') worker.shutdown();
          return stopped;
        }),
    };
  }

  async function startWorker(activities: object, taskQueue: string): Promise<RunningWorker> {
    const slotSupplier = new AdaptiveSlotSupplier();
    const trackActivity: ActivityInterceptorsFactory = () => ({
      inbound: { execute: (input, next) => slotSupplier.trackActivity(() => next(input)) },
    });
    const workerOptions: WorkerOptions = {
      ...commonOptions,
      taskQueue,
      dataConverter: { payloadCodecs: [payloadStore.createResolvingCodec()] },
      activities: { ...activities, ...createHistoryActivities(client, codec) },
      workflowBundle: { codePath: options.workflowBundle ?? fileURLToPath(new URL('workflows.js', import.meta.url)) },
      tuner: {
        workflowTaskSlotSupplier: slotSupplier,
        localActivityTaskSlotSupplier: FIXED_SLOT_SUPPLIER,
        activityTaskSlotSupplier: FIXED_SLOT_SUPPLIER,
        nexusTaskSlotSupplier: FIXED_SLOT_SUPPLIER,
      },
      interceptors: { activity: [createHeartbeatInterceptor, trackActivity, externalizeResult] },
      maxCachedWorkflows: MAX_CACHED_WORKFLOWS,
      // The timeout for the worker that has the workflow cached, which may have terminated.
      stickyQueueScheduleToStartTimeout: '3 seconds',
      // A Temporal run that cannot be replayed or decoded fails. The next signal restarts it from its Workflow object.
      workflowFailureErrorTypes: { '*': ['Error'] },
    };
    return { ...(await runWorker(workerOptions)), setPaused: (isPaused) => slotSupplier.setPaused(isPaused) };
  }

  async function startNexusWorker(taskQueue: string, workflowTaskQueue: string): Promise<StoppableWorker> {
    const { buildServiceOptions } = await import('../nexus/service.ts');
    return runWorker({ ...commonOptions, taskQueue, ...buildServiceOptions(workflowTaskQueue, codec) });
  }

  return { client, startWorker, startNexusWorker, close: () => connection.close() };
}
