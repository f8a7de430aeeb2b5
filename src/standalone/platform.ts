// Starts the local substitute for a cluster (container runtime, kubelet, Temporal server) and a controller on it.
import { hash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { getErrorMessage, UserError } from '../api/errors.ts';
import type { Pod, Workflow } from '../api/index.ts';
import { LOCAL_CONTROLLER_NAMESPACE, readRunOptions } from '../client/local/create-run.ts';
import type { Controller } from '../controller/index.ts';
import type { TemporalStepOptions } from '../controller/temporal-steps/index.ts';
import { type DiskMonitor, isDiskFullError } from '../local/disk-space.ts';
import { createExecutorDirectoryProvider } from '../local/kubelet/executor-files.ts';
import { startKubelet } from '../local/kubelet/kubelet.ts';
import { LOCAL_EXECUTOR_IMAGE } from '../local/kubelet/node.ts';
import type { ObjectStore } from '../local/object-store.ts';
import type { RunDirectory } from '../local/run-directory.ts';
import { chooseRuntime } from '../local/runtimes/choose-runtime.ts';
import type { Runtime } from '../local/runtimes/runtime.ts';
import { getNativeConnectionOptions, startRunServer } from '../local/temporal/isolated-server.ts';
import type { TemporalFlags } from '../temporal/client/connection-settings.ts';

const RUN_ID_LENGTH = 12;

export interface RunObserver {
  /** `description` names the runtime. `reason` explains why it does not use the steps' images. */
  onStart(description: string, reason?: string): void;
  onNotice(message: string): void;
  onOutput(pod: Pod, container: string, lines: string[]): void;
  /** `workflow` has decompressed nodes. */
  onUpdate(workflow: Workflow): void;
}

export interface PlatformOptions {
  directory: RunDirectory;
  cluster: ObjectStore;
  disk: DiskMonitor;
  observer?: RunObserver;
  /** Aborts startup. */
  signal: AbortSignal;
}

export interface Platform {
  temporalAddress: string;
  /** Rejects if a component fails. */
  failure: Promise<never>;
  stop(): Promise<void>;
}

/** Only the flag selects a server, so that a variable or a profile never makes a local run call production. */
async function buildTemporalStepOptions(flags: TemporalFlags, { root }: RunDirectory): Promise<TemporalStepOptions> {
  const { temporalAddress: address } = flags;
  const runId = hash('sha256', root).slice(0, RUN_ID_LENGTH);
  if (!address) return { local: { runId } };
  const { loadTemporalSettings } = await import('../temporal/client/connection-settings.ts');
  const server = { ...loadTemporalSettings(flags, process.env), address };
  return { local: { runId, server }, allowedTaskQueues: [['*', '*']], allowedEndpoints: [['*', '*']] };
}

export async function startPlatform({
  directory,
  cluster,
  disk,
  observer,
  signal,
}: PlatformOptions): Promise<Platform> {
  const { runtime: choice, images, maxPods, ...temporalFlags } = await readRunOptions(directory);
  const { scratch: scratchDirectory, temporalDatabase: databaseFile } = directory;
  const onNotice = (message: string): void => observer?.onNotice(message);
  const { promise: failure, reject } = Promise.withResolvers<never>();
  failure.catch(() => {});
  function onError(error: unknown): void {
    if (isDiskFullError(error)) disk.reportFull();
    reject(new UserError(`the run cannot continue: ${getErrorMessage(error)}`));
  }

  async function startRuntime(): Promise<Runtime> {
    const hasStaleFiles = (await mkdir(scratchDirectory, { recursive: true })) === undefined;
    const { runtime, skipReasons } = await chooseRuntime({ choice, images, scratchDirectory, onNotice, signal });
    if (hasStaleFiles) {
      await runtime.removeDirectory(scratchDirectory);
      await mkdir(scratchDirectory, { recursive: true });
    }
    const reason = skipReasons.length > 0 && !runtime.usesImages ? `Reason: ${skipReasons.join('; ')}` : undefined;
    observer?.onStart(`Steps run ${runtime.description}.`, reason);
    return runtime;
  }

  // The runtime, Temporal and the controller are the slowest to start, so they start concurrently.
  const runtime = startRuntime();
  const isLoopbackShared = runtime.then(({ usesImages }) => !usesImages).catch(() => false);
  const temporal = startRunServer({ databaseFile, onNotice }, isLoopbackShared);
  const controller = (async (): Promise<Controller> => {
    // Importing the controller blocks this thread, so the other two must spawn their processes first.
    await Promise.race([temporal, runtime]);
    const [{ startController }, { pino, destination }, { address }] = await Promise.all([
      import('../controller/index.ts'),
      import('pino'),
      temporal,
    ]);
    const logFile = destination({ dest: `${directory.root}/controller.log`, sync: true }).on('error', onError);
    const connection = getNativeConnectionOptions(address);
    return startController({
      cluster,
      namespace: LOCAL_CONTROLLER_NAMESPACE,
      // The server is private to this run, so no installation ID is needed.
      temporal: { address: connection.address, connection, taskQueue: 'tiphys' },
      // Memoization caches are private to this run too.
      sharedCaches: ['*'],
      temporalSteps: await buildTemporalStepOptions(temporalFlags, directory),
      executorImage: LOCAL_EXECUTOR_IMAGE,
      inspectImage: async (image: string) => (await runtime).getImage(image),
      log: pino({ base: null }, logFile),
    });
  })();
  const executorPath = fileURLToPath(new URL('executor', import.meta.url));
  const kubelet = runtime.then((startedRuntime) =>
    startKubelet({
      cluster,
      runtime: startedRuntime,
      runDirectory: directory,
      maxPods,
      getExecutorDirectory: createExecutorDirectoryProvider(executorPath, scratchDirectory, onNotice),
      onOutput: (...output) => observer?.onOutput(...output),
      isDiskFull: () => disk.isFull(),
      reportDiskFull: () => disk.reportFull(),
      onInternalError: onError,
    }),
  );

  /** Skips components that failed to start. */
  async function stopPlatform(): Promise<void> {
    const ignoreError = (): void => {};
    await Promise.all([
      kubelet.then(async (startedKubelet) => {
        await startedKubelet.stop();
        await (await runtime).removeDirectory(scratchDirectory);
        await (await runtime).close();
      }, ignoreError),
      controller
        .then(async (startedController) => {
          await startedController.stop();
          const { saveHistory } = await import('../client/local/history.ts');
          // A failure is harmless: the history can also be read, more slowly, from Temporal's database.
          await saveHistory(directory, cluster, (await temporal).address).catch(ignoreError);
        }, ignoreError)
        .finally(() => temporal.then((server) => server.stop(), ignoreError)),
    ]);
  }

  try {
    const [{ terminated }] = await Promise.all([controller, kubelet]);
    terminated.catch(onError);
    return { temporalAddress: (await temporal).address, failure, stop: stopPlatform };
  } catch (error) {
    await stopPlatform();
    throw error;
  }
}
