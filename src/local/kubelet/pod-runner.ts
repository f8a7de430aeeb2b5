// Runs one pod, from volume creation to its final status, in the same order as a kubelet.
import { mkdirSync } from 'node:fs';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { hasStatusCode, type ObjectKey } from '../../api/cluster.ts';
import { getErrorMessage } from '../../api/errors.ts';
import type { Container, Pod, PodStatus } from '../../api/index.ts';
import { MAX_TIMER_MS } from '../../api/limits/maximums.ts';
import { PODS } from '../../api/resources.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import { DEFAULT_GRACE_SECONDS } from '../../pod/layout.ts';
import { isDiskFullError } from '../disk-space.ts';
import type { Sandbox } from '../runtimes/runtime.ts';
import { ContainerRunner } from './container-runner.ts';
import { type LocalNode, NODE_NAME } from './node.ts';
import { createVolumeDirectory, projectVolume, type VolumeDirectory } from './volumes.ts';

const HOST_IP = '127.0.0.1';
const MAX_HOSTNAME_LENGTH = 63;
const DEADLINE_EXCEEDED = {
  reason: 'DeadlineExceeded',
  message: 'Pod was active on the node longer than the specified deadline',
};

export class PodRunner {
  #pod: Pod;
  readonly #directory: string;
  readonly #initContainers: ContainerRunner[];
  readonly #containers: ContainerRunner[];
  readonly #volumes = new Map<string, VolumeDirectory>();
  #sandbox?: Sandbox;
  #startedAtMs?: number;
  #phase: 'Pending' | 'Running' | 'Succeeded' | 'Failed' = 'Pending';
  #isDeadlineExceeded = false;
  #isStopping = false;
  #isInterrupted = false;
  readonly #stopRequest = Promise.withResolvers<void>();
  #deadlineTimer?: NodeJS.Timeout;
  #killTimers: NodeJS.Timeout[] = [];
  #pendingReport?: NodeJS.Immediate;
  private readonly node: LocalNode;

  constructor(node: LocalNode, pod: Pod) {
    this.node = node;
    this.#pod = pod;
    this.#directory = path.join(node.runDirectory.scratch, pod.metadata.uid ?? '');
    const createRunner = (container: Container): ContainerRunner =>
      new ContainerRunner(node, container, this.#directory, () => this.#scheduleReport());
    this.#initContainers = (pod.spec?.initContainers ?? []).map(createRunner);
    this.#containers = (pod.spec?.containers ?? []).map(createRunner);
  }

  /** Resolves once the final status is written. */
  async run(): Promise<void> {
    if (this.#isStopping) return;
    this.#startedAtMs = Date.now();
    await this.#patchPod({ spec: { nodeName: NODE_NAME }, status: this.#buildStatus() });
    this.#scheduleDeadline();
    if (await this.#preparePod()) await this.#runContainers();
    // Native sidecars (init containers with `restartPolicy: Always`) are still running.
    this.stop();
    await Promise.all(this.#getAllContainers().map(({ finished }) => finished));
    const hasSucceeded = !this.#isDeadlineExceeded && this.#containers.every(({ exitCode }) => exitCode === 0);
    this.#phase = hasSucceeded ? 'Succeeded' : 'Failed';
    for (const timer of this.#killTimers) clearTimeout(timer);
    await this.#reportStatus();
    const { deletionTimestamp, uid } = this.#pod.metadata;
    if (deletionTimestamp) await this.node.cluster.delete(PODS, this.#getKey(), { uid, gracePeriodSeconds: 0 });
  }

  async cleanUp(): Promise<void> {
    await this.#sandbox?.close();
    await this.node.runtime.removeDirectory(this.#directory);
  }

  update(pod: Pod): void {
    const previousPod = this.#pod;
    this.#pod = pod;
    if (pod.metadata.deletionTimestamp && !previousPod.metadata.deletionTimestamp) {
      this.stop(pod.metadata.deletionGracePeriodSeconds);
    }
    if (pod.spec?.activeDeadlineSeconds !== previousPod.spec?.activeDeadlineSeconds) this.#scheduleDeadline();
    const getProjectedMetadata = ({ metadata }: Pod): unknown => [metadata.labels, metadata.annotations];
    // If the update fails, the container continues with the previous version of the files.
    if (!this.#isStopping && !isDeepStrictEqual(getProjectedMetadata(pod), getProjectedMetadata(previousPod)))
      this.#projectVolumes().catch(() => {});
  }

  stop(graceSeconds: number = this.#pod.spec?.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS): void {
    this.#isStopping = true;
    this.#stopRequest.resolve();
    clearTimeout(this.#deadlineTimer);
    if (this.#isCompleted()) return;
    for (const container of this.#getAllContainers()) {
      if (graceSeconds === 0) container.kill();
      else void container.terminate();
    }
    const delayMs = Math.min(graceSeconds * 1000, MAX_TIMER_MS);
    if (graceSeconds > 0) this.#killTimers.push(setTimeout(() => this.stop(0), delayMs).unref());
  }

  /** Kills the containers without recording a failure, so that the next process finds the pod incomplete. */
  interrupt(): void {
    this.#isInterrupted = true;
    this.stop(0);
  }

  #isCompleted(): boolean {
    return this.#phase === 'Succeeded' || this.#phase === 'Failed';
  }

  #getAllContainers(): ContainerRunner[] {
    return [...this.#initContainers, ...this.#containers];
  }

  #getKey(): ObjectKey {
    const { namespace = '', name = '' } = this.#pod.metadata;
    return { namespace, name };
  }

  #scheduleDeadline(): void {
    clearTimeout(this.#deadlineTimer);
    const deadlineSeconds = this.#pod.spec?.activeDeadlineSeconds;
    if (!deadlineSeconds || this.#startedAtMs === undefined || this.#isStopping) return;
    const remainingMs = this.#startedAtMs + deadlineSeconds * 1000 - Date.now();
    if (remainingMs > 0) {
      this.#deadlineTimer = setTimeout(() => this.#scheduleDeadline(), Math.min(remainingMs, MAX_TIMER_MS));
    } else {
      this.#isDeadlineExceeded = true;
      this.stop();
    }
  }

  /** A kubelet would retry until an operator fixes these errors. A local run has no operator, so they fail the pod. */
  async #preparePod(): Promise<boolean> {
    const containers = this.#getAllContainers();
    const stopPromise = this.#stopRequest.promise;
    const stepsByFailureReason: Record<string, () => Promise<unknown>> = {
      ErrImagePull: () =>
        Promise.race([stopPromise, Promise.all(containers.map((container) => container.pullImage()))]),
      CreatePodSandboxError: () => this.#openSandbox(),
      FailedMount: () => this.#createVolumes(),
      CreateContainerConfigError: () =>
        Promise.all(containers.map((container) => container.configure(this.#getCurrentPod()))),
    };
    for (const [reason, runStep] of Object.entries(stepsByFailureReason)) {
      if (this.#isStopping) return false;
      try {
        await runStep();
      } catch (error) {
        if (isDiskFullError(error)) this.node.reportDiskFull();
        for (const container of containers) container.setWaitingReason(reason, getErrorMessage(error));
        return false;
      }
    }
    return true;
  }

  async #openSandbox(): Promise<void> {
    const { metadata, spec } = this.#pod;
    mkdirSync(this.#directory, { recursive: true });
    this.#sandbox = await this.node.runtime.openSandbox({
      hostname: (spec?.hostname || (metadata.name ?? '')).slice(0, MAX_HOSTNAME_LENGTH).replace(/[-.]+$/, ''),
      directory: this.#directory,
      sharesProcesses: spec?.shareProcessNamespace === true,
    });
  }

  async #createVolumes(): Promise<void> {
    for (const volume of this.#pod.spec?.volumes ?? []) {
      this.#volumes.set(volume.name, createVolumeDirectory(volume, this.#directory, this.node.runDirectory.claims));
    }
    await this.#projectVolumes();
  }

  async #projectVolumes(): Promise<void> {
    for (const volume of this.#pod.spec?.volumes ?? []) {
      const directory = this.#volumes.get(volume.name)?.directory;
      if (directory) await projectVolume(this.node.cluster, this.#getCurrentPod(), volume, directory);
    }
  }

  async #startContainer(container: ContainerRunner): Promise<void> {
    if (this.#sandbox && !this.#isStopping) await container.start(this.#pod, this.#sandbox, this.#volumes);
  }

  async #runContainers(): Promise<void> {
    for (const initContainer of this.#initContainers) {
      await this.#startContainer(initContainer);
      if (initContainer.container.restartPolicy === 'Always') continue;
      await initContainer.finished;
      if (initContainer.exitCode !== 0) return;
    }
    for (const container of this.#containers) await this.#startContainer(container);
    this.#phase = 'Running';
    this.#scheduleReport();
    await Promise.all(this.#containers.map(({ finished }) => finished));
  }

  /** Includes `nodeName` and the status, which the watch may not have delivered yet. */
  #getCurrentPod(): Pod {
    const { spec = { containers: [] } } = this.#pod;
    return { ...this.#pod, spec: { ...spec, nodeName: NODE_NAME }, status: this.#buildStatus() };
  }

  #buildStatus(): PodStatus {
    const containerStatuses = this.#containers.map(({ status }) => status);
    const initStatuses = this.#initContainers.map(({ status }) => status);
    const readyStatus = containerStatuses.every((status) => status.ready) ? 'True' : 'False';
    return {
      phase: this.#phase,
      ...(this.#isDeadlineExceeded && this.#isCompleted() ? DEADLINE_EXCEEDED : {}),
      conditions: [
        { type: 'PodScheduled', status: 'True' },
        { type: 'Ready', status: readyStatus },
      ],
      hostIP: HOST_IP,
      podIP: this.#sandbox?.ip,
      startTime: formatTimestamp(this.#startedAtMs ?? Date.now()),
      initContainerStatuses: initStatuses.length > 0 ? initStatuses : undefined,
      containerStatuses,
    };
  }

  /** Coalesces changes into one write, so that the last container's exit is written with the pod's phase. */
  #scheduleReport(): void {
    this.#pendingReport ??= setImmediate(() => this.#reportStatus().catch(this.node.onInternalError));
  }

  async #reportStatus(): Promise<void> {
    clearImmediate(this.#pendingReport);
    this.#pendingReport = undefined;
    const hasFailure = this.#phase === 'Failed' || this.#getAllContainers().some(({ exitCode }) => exitCode);
    if (hasFailure && (this.#isInterrupted || this.node.isDiskFull())) return;
    await this.#patchPod({ status: this.#buildStatus() });
  }

  async #patchPod(patch: object): Promise<void> {
    try {
      await this.node.cluster.patch(PODS, this.#getKey(), { metadata: { uid: this.#pod.metadata.uid }, ...patch });
    } catch (error) {
      // The pod was deleted, and the watch will report that.
      if (!hasStatusCode(error, 404, 409)) throw error;
    }
  }
}
