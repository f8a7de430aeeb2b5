// Merges the logs of a workflow's steps into one stream.
import { UserError } from '../api/errors.ts';
import type { NodeStatus, Workflow } from '../api/index.ts';
import { getPodName } from '../api/node-names.ts';
import { PODS } from '../api/resources.ts';
import { isTerminalPhase } from '../api/status/node-phase.ts';
import { hasPod } from '../spec/node-template.ts';
import { getContainerName, getPodNodeName, type LogRequest, type WorkflowHandle } from './handle.ts';
import { getNodes, sortByStartTime } from './nodes.ts';
import { watchUntilCompleted } from './watch.ts';

/** The number of logs opened ahead of the one being read, to hide request latency. */
const PREFETCH_COUNT = 8;

export interface LogQuery extends LogRequest {
  /** A pod name, or a node's ID, name or display name. It also matches the node's retry attempts and loop items. */
  step?: string;
  /** A label selector for pods. */
  selector?: string;
}

export interface LogSource {
  node: NodeStatus;
  podName: string;
  /** Set only for a container of a containerSet. */
  container?: string;
}

export interface LogListener {
  onLines(source: LogSource, lines: string[]): Promise<void>;
  /** Called for an unavailable log. The other logs are still read. */
  onMissing(message: string): void;
}

type OpenLog = { batches: AsyncIterator<string[]>; firstBatch: Promise<IteratorResult<string[]>> };

function isSourceOfStep({ node, podName }: LogSource, step: string): boolean {
  const hasStepName = (name: string | undefined): boolean => name === step || name?.startsWith(`${step}(`) === true;
  return podName === step || node.id === step || hasStepName(node.name) || hasStepName(node.displayName);
}

async function listLogSources(handle: WorkflowHandle, workflow: Workflow, query: LogQuery): Promise<LogSource[]> {
  const { step, selector: labelSelector, container } = query;
  const nodes = sortByStartTime(Object.values(await getNodes(workflow)));
  const podQuery = { namespace: handle.key.namespace, labelSelector };
  const selectedPods = labelSelector ? await handle.accessObjects((client) => client.list(PODS, podQuery)) : undefined;
  const selectedNames = selectedPods && new Set(selectedPods.map(({ metadata }) => metadata.name));
  const containerNodes = container === undefined ? nodes.filter(({ type }) => type === 'Container') : [];
  const containersByPod = Map.groupBy(containerNodes, getPodNodeName);
  return nodes
    .filter((node) => hasPod(workflow, node) && !node.memoizationStatus?.hit)
    .flatMap((node) => {
      const source = { node, podName: getPodName(workflow.metadata, node) };
      if ((step !== undefined && !isSourceOfStep(source, step)) || selectedNames?.has(source.podName) === false)
        return [];
      return (
        containersByPod.get(node.name)?.map((child) => ({ ...source, container: getContainerName(child) })) ?? source
      );
    });
}

/** Returns the number of logs read. Logs of completed steps are sequential; followed logs are interleaved. */
export async function streamLogs(handle: WorkflowHandle, request: LogQuery, listener: LogListener): Promise<number> {
  const abortController = new AbortController();
  const followTasks: Promise<void>[] = [];
  const visitedKeys = new Set<string>();
  let missingCount = 0;

  function openLog({ node, container = request.container }: LogSource): OpenLog {
    const batches = handle.readLogs(node, { ...request, container, signal: abortController.signal });
    const firstBatch = batches.next();
    // `readLog` handles the rejection later.
    firstBatch.catch(() => {});
    return { batches, firstBatch };
  }

  async function readLog(source: LogSource, { batches, firstBatch }: OpenLog): Promise<void> {
    try {
      for (let batch = await firstBatch; !batch.done; batch = await batches.next()) {
        await listener.onLines(source, batch.value);
      }
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      missingCount++;
      listener.onMissing(error.message);
    }
  }

  async function readSequentially(sources: LogSource[]): Promise<void> {
    const prefetched = sources.slice(0, PREFETCH_COUNT).map(openLog);
    for (const [index, source] of sources.entries()) {
      prefetched.push(...sources.slice(index + PREFETCH_COUNT, index + PREFETCH_COUNT + 1).map(openLog));
      await readLog(source, prefetched.shift() ?? openLog(source));
    }
  }

  const shouldFollow = ({ node }: LogSource): boolean => request.follow === true && !isTerminalPhase(node.phase);
  const getKey = ({ podName, container }: LogSource): string => `${podName}/${container}`;
  const isNew = (source: LogSource): boolean => source.node.phase !== 'Pending' && !visitedKeys.has(getKey(source));
  try {
    let allSources: LogSource[] = [];
    for await (const workflow of request.follow ? watchUntilCompleted(handle) : [await handle.read()]) {
      abortController.signal.throwIfAborted();
      allSources = await listLogSources(handle, workflow, request);
      const newSources = allSources.filter(isNew);
      for (const source of newSources) visitedKeys.add(getKey(source));
      await readSequentially(newSources.filter((source) => !shouldFollow(source)));
      for (const source of newSources.filter(shouldFollow)) {
        followTasks.push(readLog(source, openLog(source)).catch((error: unknown) => abortController.abort(error)));
      }
      // A pod name matches exactly one pod, so there is no other source to wait for.
      if (newSources.some(({ podName }) => podName === request.step)) break;
    }
    if (request.step !== undefined && allSources.length === 0) {
      throw new UserError(`workflow ${handle.key.name} has no pod or step named "${request.step}"`);
    }
    await Promise.all(followTasks);
    abortController.signal.throwIfAborted();
    return visitedKeys.size - missingCount;
  } finally {
    abortController.abort();
  }
}
