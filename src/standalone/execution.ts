// Executes a local run in this process. It uses no terminal and installs no signal handlers.
import path from 'node:path';
import { UserError } from '../api/errors.ts';
import type { Workflow } from '../api/index.ts';
import { WORKFLOWS } from '../api/resources.ts';
import { isTerminalPhase } from '../api/status/node-phase.ts';
import { ignoreConflict, type WorkflowHandle } from '../client/handle.ts';
import { connectToRun } from '../client/local/connection.ts';
import { createRun, discardRun, type RunObjects, type RunOverrides } from '../client/local/create-run.ts';
import { readStoredRun } from '../client/local/target.ts';
import { decompressNodes } from '../client/nodes.ts';
import { watchWorkflow } from '../client/watch.ts';
import { DiskMonitor, describeFullDisk, isDiskFullError } from '../local/disk-space.ts';
import { ObjectStore } from '../local/object-store.ts';
import type { RunDirectory } from '../local/run-directory.ts';
import { serveRun } from '../local/run-socket.ts';
import { expandChunkedStatus } from '../storage/nodes/chunks/chunked-status.ts';
import { StatusLogReader } from '../storage/nodes/chunks/log-reader.ts';
import { recoverInterruptedSteps, retryIfOnlyInterrupted } from './interrupted-steps.ts';
import { type Platform, type RunObserver, startPlatform } from './platform.ts';

export interface ExecutionOptions extends RunOverrides {
  observer?: RunObserver;
  /** Stops the workflow; exit handlers still run. During startup, the call rejects with the signal's reason. */
  stopSignal?: AbortSignal;
  /** Kills the steps without updating the Workflow. */
  killSignal?: AbortSignal;
  /** Called once the platform is running. */
  onStarted?(): void;
}

export interface LocalRunResult {
  /** The last observed version, with decompressed nodes. It is not completed if the run was killed. */
  workflow: Workflow;
  handle: WorkflowHandle;
  directory: RunDirectory;
}

interface Execution extends LocalRunResult {
  /** The nodes without a `retryStrategy` that the previous process left running. */
  interruptedNodes: string[];
}

class DiskFullError extends UserError {}

async function watchRun(
  store: ObjectStore,
  initialResult: LocalRunResult,
  options: ExecutionOptions,
): Promise<Workflow> {
  const { observer, stopSignal, killSignal } = options;
  let { workflow, handle } = initialResult;
  const logReader = new StatusLogReader();
  function requestStop(): void {
    // The patch fails only if the Workflow was deleted, which also ends the watch.
    store.patch(WORKFLOWS, handle.key, { spec: { shutdown: 'Stop' } }).catch(() => {});
  }
  stopSignal?.addEventListener('abort', requestStop);
  try {
    for await (const observedWorkflow of watchWorkflow(store, handle.key, killSignal)) {
      const expandedWorkflow = await expandChunkedStatus(observedWorkflow, { cluster: store }, logReader).catch(
        ignoreConflict,
      );
      if (!expandedWorkflow) continue;
      workflow = await decompressNodes(expandedWorkflow);
      observer?.onUpdate(workflow);
      if (isTerminalPhase(workflow.status?.phase)) break;
    }
    return workflow;
  } finally {
    stopSignal?.removeEventListener('abort', requestStop);
  }
}

async function executeRun(directory: RunDirectory, disk: DiskMonitor, options: ExecutionOptions): Promise<Execution> {
  const initialResult = { ...readStoredRun(directory), directory };
  const store = new ObjectStore(directory.objects, () => disk.reportFull());
  const shutdownController = new AbortController();
  const killSignal = AbortSignal.any([shutdownController.signal, disk.signal, options.killSignal ?? []].flat());
  const signal = AbortSignal.any([killSignal, options.stopSignal ?? []].flat());
  let platform: Platform | undefined;
  const socket = await serveRun(directory, {
    get: store.get.bind(store),
    list: store.list.bind(store),
    create: store.create.bind(store),
    patch: store.patch.bind(store),
    delete: store.delete.bind(store),
    temporalAddress: async () => platform?.temporalAddress,
    end: async () => shutdownController.abort(new UserError('the run was deleted')),
  });
  // After a kill no controller would process a patch, so callers must wait for the directory lock instead.
  killSignal.addEventListener('abort', socket.close);
  try {
    disk.signal.throwIfAborted();
    const interruptedNodes = await recoverInterruptedSteps(store, initialResult.handle);
    platform = await startPlatform({ directory, cluster: store, disk, observer: options.observer, signal });
    signal.throwIfAborted();
    options.onStarted?.();
    const workflow = await Promise.race([watchRun(store, initialResult, { ...options, killSignal }), platform.failure]);
    if (!isTerminalPhase(workflow.status?.phase) && disk.isFull()) disk.signal.throwIfAborted();
    return { ...initialResult, workflow, interruptedNodes };
  } finally {
    shutdownController.abort();
    await platform?.stop();
    await store.flush();
  }
}

async function executeExclusively(directory: RunDirectory, options: ExecutionOptions): Promise<Execution> {
  const connection = await connectToRun(directory);
  if ('process' in connection) throw new UserError(`cannot attach to ${directory.root}: it is still running`);
  const disk = new DiskMonitor(directory.root);
  try {
    return await executeRun(directory, disk, options);
  } catch (error) {
    if (!isDiskFullError(error) && !disk.isFull()) throw error;
    const hint = `Free some space, then continue with \`tiphys attach ${readStoredRun(directory).handle.key.name}\``;
    throw new DiskFullError(`${describeFullDisk(directory.root)}. Completed steps are preserved. ${hint}`);
  } finally {
    disk.close();
    connection.lock.release();
  }
}

/** Continues the run in `directory` without repeating a completed step. */
export async function continueLocalRun(directory: RunDirectory, options: ExecutionOptions): Promise<LocalRunResult> {
  const { interruptedNodes, ...result } = await executeExclusively(directory, options);
  if (!(await retryIfOnlyInterrupted(result.handle, result.workflow, interruptedNodes))) return result;
  options.observer?.onNotice('The run failed only because of the interruption. Retrying it.');
  return continueLocalRun(directory, options);
}

export async function startLocalRun(input: RunObjects, options: ExecutionOptions = {}): Promise<LocalRunResult> {
  const directory = await createRun(input, options);
  let hasStarted = false;
  try {
    return await continueLocalRun(directory, { ...options, onStarted: () => (hasStarted = true) });
  } catch (error) {
    if (hasStarted) throw error;
    await discardRun(directory);
    throw error instanceof DiskFullError ? new UserError(describeFullDisk(path.dirname(directory.root))) : error;
  }
}
