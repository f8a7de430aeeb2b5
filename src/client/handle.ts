import { getArtifactKey, getStoreKind } from '../api/artifacts/location.ts';
import { type Cluster, hasStatusCode } from '../api/cluster.ts';
import { UserError } from '../api/errors.ts';
import type { NodeStatus, Workflow } from '../api/index.ts';
import { getPodName } from '../api/node-names.ts';
import { PODS, WORKFLOWS } from '../api/resources.ts';
import { isTerminalPhase } from '../api/status/node-phase.ts';
import { getIdentity, type Identity } from '../api/workflow.ts';
import type { ApiClient } from '../kube/api-client.ts';
import type { RunDirectory } from '../local/run-directory.ts';
import { hasFinalPhase } from '../pod/containers.ts';
import { MAIN_CONTAINER } from '../pod/executor-contract.ts';
import {
  appendStatusEdit,
  type ChunkedStatusEdit,
  expandChunkedStatus,
  type StatusPatch,
} from '../storage/nodes/chunks/chunked-status.ts';
import { StatusLogReader } from '../storage/nodes/chunks/log-reader.ts';
import { findManifest } from '../storage/nodes/chunks/manifest.ts';
import { UnreadableStatusError } from '../storage/nodes/errors.ts';
import { decompressNodes, getNodes } from './nodes.ts';

/** Longer lines are split, so that output without line feeds cannot exhaust memory. */
const MAX_LINE_LENGTH = 1024 * 1024;

/** Access to the workflow's pods, templates and other objects. */
export type ObjectClient = Omit<Cluster, 'forEach' | 'preview' | 'watch'>;

export type ClusterBackend = { kind: 'cluster'; client: ApiClient; cluster: Cluster };
export type LocalBackend = { kind: 'local'; directory: RunDirectory };

export interface LogRequest {
  /** `main` by default. */
  container?: string;
  /** Streams until the container exits. */
  follow?: boolean;
  tailLines?: number;
  /** These three need a cluster: a local log has no timestamps and no previous container. */
  sinceMs?: number;
  timestamps?: boolean;
  previous?: boolean;
  signal?: AbortSignal;
}

export type PodLogRequest = LogRequest & { podName: string; container: string };

/** Returns the name of the Pod node that contains the containerSet node `container`. */
export function getPodNodeName(container: NodeStatus): string {
  return container.name.slice(0, container.name.lastIndexOf('.'));
}

export function getContainerName(container: NodeStatus): string {
  return container.name.slice(container.name.lastIndexOf('.') + 1);
}

async function* splitLines(chunks: AsyncIterable<string>): AsyncGenerator<string[]> {
  let partialLine = '';
  for await (const chunk of chunks) {
    const lines = (partialLine + chunk).split('\n');
    partialLine = (lines.at(-1) ?? '').length < MAX_LINE_LENGTH ? (lines.pop() ?? '') : '';
    if (lines.length > 0) yield lines;
  }
  if (partialLine) yield [partialLine];
}
/** A 409 means that a later version of the Workflow has replaced the status chunks being read. */
export function ignoreConflict(error: unknown): undefined {
  if (!hasStatusCode(error, 409)) throw error;
}

function createMissingLogError(pod: NodeStatus, { podName, container }: PodLogRequest): UserError {
  const logArtifact = pod.outputs?.artifacts?.find(({ name }) => name === `${container}-logs`);
  const reason = logArtifact
    ? `it was archived in ${getStoreKind(logArtifact)} under the key ${getArtifactKey(logArtifact)}`
    : 'the pod was deleted or never ran the container, and no log was archived';
  return new UserError(`${podName} has no log of container "${container}": ${reason}`);
}

/** One workflow, identified by its UID. Methods reject with a UserError or a ClusterError. */
export abstract class WorkflowHandle {
  readonly key: Identity;
  abstract readonly backend: ClusterBackend | LocalBackend;
  readonly #metadata: Workflow['metadata'];
  readonly #logReader = new StatusLogReader();

  constructor(workflow: Workflow) {
    this.#metadata = workflow.metadata;
    this.key = getIdentity(workflow);
  }

  /** True for a local run whose process exited before the workflow completed. */
  abstract isInterrupted(): Promise<boolean>;
  /** For a local run, the client calls the run's process, or else locks its directory until `useClient` settles. */
  abstract accessObjects<T>(useClient: (client: ObjectClient) => Promise<T>): Promise<T>;
  /** Terminates a local run and removes its directory. On a cluster, `force` removes the finalizers first. */
  abstract delete(options?: { force?: boolean }): Promise<void>;
  protected abstract findStored(): Promise<Workflow | undefined>;
  protected abstract watchStored(signal?: AbortSignal): AsyncIterable<Workflow>;
  /** Returns undefined if the log does not exist. */
  protected abstract openLog(request: PodLogRequest): Promise<AsyncIterable<string> | undefined>;

  /** Returns the stored object, whose nodes may be compressed or chunked. */
  async readStored(): Promise<Workflow> {
    const workflow = await this.findStored();
    if (workflow?.metadata.uid !== this.key.uid) throw new UserError(`workflow "${this.key.name}" has been deleted`);
    return workflow;
  }

  /** Returns the current Workflow, with `status.nodes` expanded. */
  async read(): Promise<Workflow> {
    return (await this.expandStatus(await this.readStored()).catch(ignoreConflict)) ?? this.read();
  }

  /**
   * Yields the expanded Workflow now and after each change; a slow consumer skips to the latest. It continues past a
   * terminal phase, because a retry resets the workflow, and ends when the Workflow is deleted or `signal` aborts.
   */
  async *watch(signal?: AbortSignal): AsyncGenerator<Workflow> {
    for await (const rawWorkflow of this.watchStored(signal)) {
      const workflow = await this.expandStatus(rawWorkflow).catch(ignoreConflict);
      if (workflow) yield workflow;
    }
  }

  /** @throws ClusterError 409 if the chunks of `rawWorkflow` have been replaced. */
  async expandStatus(rawWorkflow: Workflow): Promise<Workflow> {
    if (!findManifest(rawWorkflow)) return decompressNodes(rawWorkflow);
    try {
      return await this.accessObjects((cluster) => expandChunkedStatus(rawWorkflow, { cluster }, this.#logReader));
    } catch (error) {
      // Fall back to the summary, which has the phase and a condition that lists what it omits.
      if (hasStatusCode(error, 403) || error instanceof UnreadableStatusError) return decompressNodes(rawWorkflow);
      throw error;
    }
  }

  /** Stores `edit` and returns the patch that commits it. Undefined unless the status of `rawWorkflow` is chunked. */
  async appendStatusEdit(rawWorkflow: Workflow, edit: ChunkedStatusEdit): Promise<StatusPatch | undefined> {
    const manifest = findManifest(rawWorkflow);
    return (
      manifest && this.accessObjects((client) => appendStatusEdit(client, rawWorkflow, manifest, edit, this.#logReader))
    );
  }

  /** Applies a JSON merge patch. Its `metadata.resourceVersion`, if set, is a precondition. */
  async patch({ metadata, ...fields }: { metadata?: object; spec?: object; status?: object }): Promise<void> {
    const patch = { ...fields, metadata: { ...metadata, uid: this.key.uid } };
    await this.accessObjects((client) => client.patch(WORKFLOWS, this.key, patch));
  }

  /**
   * Yields the output of `node` as batches of raw lines, or nothing if the step has not started.
   * @throws UserError if the log no longer exists, with its archive location if it has one.
   */
  async *readLogs(node: NodeStatus, options: LogRequest = {}): AsyncGenerator<string[]> {
    const isContainer = node.type === 'Container';
    const nodes = isContainer ? Object.values(await getNodes(await this.read())) : [];
    const pod = nodes.find(({ name }) => name === getPodNodeName(node)) ?? node;
    const container = options.container ?? (isContainer ? getContainerName(node) : MAIN_CONTAINER);
    const follow = options.follow && !isTerminalPhase(node.phase);
    const request = { ...options, follow, container, podName: getPodName(this.#metadata, pod) };
    try {
      const chunks = await this.openLog(request);
      if (chunks) yield* splitLines(chunks);
      else if (node.phase !== 'Pending') throw createMissingLogError(pod, request);
    } catch (error) {
      if (!options.signal?.aborted) throw error;
    }
  }

  protected async hasContainerExited({ podName, container }: PodLogRequest): Promise<boolean> {
    const pod = await this.accessObjects((client) => client.get(PODS, { ...this.key, name: podName }));
    const containerStatus = pod?.status?.containerStatuses?.find(({ name }) => name === container);
    return !pod || hasFinalPhase(pod) || containerStatus?.state?.terminated !== undefined;
  }
}
