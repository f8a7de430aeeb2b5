// Runs one container of a pod, from the image pull to its final status.
import { chmodSync, createReadStream, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { getErrorMessage } from '../../api/errors.ts';
import type { Container, ContainerState, ContainerStatus, Pod, WorkflowTaskResult } from '../../api/index.ts';
import { TASK_RESULTS } from '../../api/resources.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import {
  INIT_CONTAINER,
  LOCAL_STORE_VARIABLE,
  TASK_RESULT_FILE_VARIABLE,
  WAIT_CONTAINER,
} from '../../pod/executor-contract.ts';
import { EXECUTOR_DIR } from '../../pod/paths.ts';
import { isDiskFullError } from '../disk-space.ts';
import { runProgram } from '../processes.ts';
import { getLogFilePath } from '../run-directory.ts';
import { type ContainerExit, HOST_IMAGE, type Image, type Mount, type Sandbox } from '../runtimes/runtime.ts';
import { ACTION_BUSYBOX, type ActionTarget, needsBusybox, runAction, waitForProbe } from './actions.ts';
import { ContainerLog } from './container-log.ts';
import { buildCommandLine, buildEnvironment } from './environment.ts';
import { getExecutorNetworkConfig } from './executor-network.ts';
import { LOCAL_EXECUTOR_IMAGE, type LocalNode } from './node.ts';
import { createSharedDirectory, requireSimpleName, resolveMounts, type VolumeDirectory } from './volumes.ts';

const MAX_TERMINATION_MESSAGE_BYTES = 4096;
const START_ERROR_EXIT_CODE = 128;
const TASK_RESULT_TARGET = '/.tiphys/task-result';
const ARTIFACTS_TARGET = '/.tiphys/artifacts';

export class ContainerRunner {
  /** After `start`, resolves when the final status is set. */
  finished: Promise<void> = Promise.resolve();
  #state: ContainerState = { waiting: { reason: 'ContainerCreating' } };
  #isReady = false;
  #image: Image = HOST_IMAGE;
  #environment = new Map<string, string>();
  #argv: string[] = [];
  #extraMounts: Mount[] = [];
  #target?: ActionTarget;
  #isStopping = false;
  private readonly node: LocalNode;
  readonly container: Container;
  private readonly podDirectory: string;
  private readonly onChange: () => void;

  constructor(node: LocalNode, container: Container, podDirectory: string, onChange: () => void) {
    this.node = node;
    this.container = container;
    this.podDirectory = podDirectory;
    this.onChange = onChange;
  }

  get status(): ContainerStatus {
    const { name, image = '' } = this.container;
    const { running, terminated } = this.#state;
    const isReady = this.#isReady && running !== undefined;
    const imageID = running || terminated ? (this.#image.id ?? '') : '';
    return {
      name,
      image,
      imageID,
      ready: isReady,
      started: running !== undefined,
      restartCount: 0,
      state: this.#state,
    };
  }

  get exitCode(): number | undefined {
    return this.#state.terminated?.exitCode;
  }

  /** Records why the container cannot start. Has no effect once it has started. */
  setWaitingReason(reason: string, message: string): void {
    if (this.#state.waiting) this.#state = { waiting: { reason, message } };
  }

  async pullImage(): Promise<void> {
    const { image } = this.container;
    if (!image) throw new Error(`container "${this.container.name}" has no image`);
    if (image !== LOCAL_EXECUTOR_IMAGE) this.#image = await this.node.runtime.getImage(image);
  }

  async configure(pod: Pod): Promise<void> {
    const { node, container } = this;
    requireSimpleName('container', container.name);
    this.#environment = await buildEnvironment(node.cluster, pod, container);
    this.#argv = buildCommandLine(container, this.#image, this.#environment);
    this.#mountSharedFile('message', container.terminationMessagePath || '/dev/termination-log');
    if (needsBusybox(container)) {
      const source = path.join(await node.getExecutorDirectory(), 'busybox');
      this.#extraMounts.push({ source, target: ACTION_BUSYBOX, readOnly: true });
    }
    if (container.image !== LOCAL_EXECUTOR_IMAGE) return;
    this.#mountSharedFile('task-result', TASK_RESULT_TARGET);
    const network = getExecutorNetworkConfig();
    this.#environment = new Map([...network.variables, ...this.#environment]);
    this.#extraMounts.push(
      ...network.mounts,
      { source: await node.getExecutorDirectory(), target: EXECUTOR_DIR, readOnly: true },
      { source: createSharedDirectory(node.runDirectory.artifacts), target: ARTIFACTS_TARGET, readOnly: false },
    );
    this.#environment.set(TASK_RESULT_FILE_VARIABLE, TASK_RESULT_TARGET).set(LOCAL_STORE_VARIABLE, ARTIFACTS_TARGET);
  }

  /** Resolves when the next container may start: after the `postStart` hook, or after a failure to start. */
  async start(pod: Pod, sandbox: Sandbox, volumes: Map<string, VolumeDirectory>): Promise<void> {
    const { node, container } = this;
    const securityContext = { ...pod.spec?.securityContext, ...container.securityContext };
    const logFile = getLogFilePath(node.runDirectory, pod.metadata.name ?? '', container.name);
    const log = new ContainerLog(logFile, (lines) => node.onOutput(pod, container.name, lines));
    const exitController = new AbortController();
    const startedAt = formatTimestamp(Date.now());
    const handleExit = (exit: ContainerExit): Promise<void> => {
      exitController.abort();
      log.close();
      return this.#recordExit(pod, exit, startedAt);
    };
    try {
      const runningContainer = await sandbox.start({
        name: container.name,
        image: this.#image,
        argv: this.#argv,
        environment: this.#environment,
        workingDir: container.workingDir ? path.resolve('/', container.workingDir) : undefined,
        mounts: [...resolveMounts(container, volumes, this.#environment), ...this.#extraMounts],
        uid: securityContext.runAsUser,
        gid: securityContext.runAsGroup,
        readOnlyRoot: securityContext.readOnlyRootFilesystem === true,
        onOutput: (stream: 'stdout' | 'stderr', bytes: Buffer): void => {
          try {
            log.write(stream, bytes);
          } catch (error) {
            node.onInternalError(error);
          }
        },
      });
      this.#target = { container, runningContainer, podIp: sandbox.ip, exitSignal: exitController.signal };
      this.finished = runningContainer.exited.then(handleExit);
    } catch (error) {
      if (isDiskFullError(error)) node.reportDiskFull();
      return handleExit({ startError: getErrorMessage(error) });
    }
    this.#state = { running: { startedAt } };
    if (this.#isStopping) this.kill();
    else await this.#runPostStart(this.#target);
  }

  /** Runs the `preStop` hook and sends SIGTERM. `PodRunner` enforces the grace period. */
  async terminate(): Promise<void> {
    if (this.#isStopping) return;
    this.#isStopping = true;
    const preStop = this.container.lifecycle?.preStop;
    if (this.#target && preStop) await runAction(this.#target, preStop);
    if (!this.#target?.exitSignal.aborted) this.#target?.runningContainer.sendSignal('SIGTERM');
  }

  kill(): void {
    this.#isStopping = true;
    if (!this.#target?.exitSignal.aborted) this.#target?.runningContainer.sendSignal('SIGKILL');
  }

  async #runPostStart(target: ActionTarget): Promise<void> {
    const { lifecycle, startupProbe, readinessProbe } = this.container;
    if (lifecycle?.postStart && !(await runAction(target, lifecycle.postStart))) this.kill();
    this.onChange();
    void (async (): Promise<void> => {
      this.#isReady = (await waitForProbe(target, startupProbe)) && (await waitForProbe(target, readinessProbe));
      this.onChange();
    })();
  }

  #getSharedFilePath(purpose: string): string {
    return path.join(this.podDirectory, 'files', `${this.container.name}_${purpose}`);
  }

  /** Mounts only the file, so that the container cannot replace it with a symlink. */
  #mountSharedFile(purpose: string, target: string): void {
    const source = this.#getSharedFilePath(purpose);
    mkdirSync(path.dirname(source), { recursive: true });
    writeFileSync(source, '');
    chmodSync(source, 0o666);
    this.#extraMounts.push({ source, target: path.resolve('/', target), readOnly: false });
  }

  async #storeTaskResult({ metadata: { namespace = '' } }: Pod): Promise<void> {
    if (this.container.image !== LOCAL_EXECUTOR_IMAGE) return;
    // One object per line. The last object of each name takes precedence.
    const lines = readFileSync(this.#getSharedFilePath('task-result'), 'utf8').split('\n').filter(Boolean);
    const results: WorkflowTaskResult[] = lines.map((line) => JSON.parse(line));
    for (const [name, result] of new Map(results.map((result) => [result.metadata.name ?? '', result]))) {
      await this.node.cluster.delete(TASK_RESULTS, { namespace, name });
      await this.node.cluster.create(TASK_RESULTS, result);
    }
  }

  /** The container's writes to a PersistentVolumeClaim must be durable before its exit status is. */
  async #flushClaimVolumes({ spec }: Pod): Promise<void> {
    const claimNames = spec?.volumes?.filter((volume) => volume.persistentVolumeClaim).map(({ name }) => name);
    const isWriter = this.container.volumeMounts?.some(({ name, readOnly }) => !readOnly && claimNames?.includes(name));
    if (isWriter && !this.#isStopping) await runProgram('sync', ['-f', this.node.runDirectory.claims]);
  }

  async #recordExit(pod: Pod, exit: ContainerExit, startedAt: string): Promise<void> {
    const times = { startedAt, finishedAt: formatTimestamp(Date.now()) };
    if ('startError' in exit) {
      const failure = { exitCode: START_ERROR_EXIT_CODE, reason: 'StartError', message: exit.startError };
      this.#state = { terminated: { ...failure, ...times } };
    } else {
      // A killed executor can leave a partial result. The controller then reports the outputs as lost.
      await this.#storeTaskResult(pod).catch(() => {});
      await this.#flushClaimVolumes(pod).catch(this.node.onInternalError);
      const file = createReadStream(this.#getSharedFilePath('message'), { end: MAX_TERMINATION_MESSAGE_BYTES - 1 });
      const message = (await text(file).catch(() => '')) || undefined;
      // The executor could not store an artifact. With no exit code, the pod's outcome is not recorded.
      const isTransfer = [INIT_CONTAINER, WAIT_CONTAINER].includes(this.container.name);
      if (isTransfer && message?.includes('ENOSPC: no space left on device')) return this.node.reportDiskFull();
      this.#state = { terminated: { ...exit, reason: exit.exitCode === 0 ? 'Completed' : 'Error', message, ...times } };
    }
    this.onChange();
  }
}
