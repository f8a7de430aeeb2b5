// Reduces a workflow to the data that the page needs to render any event without another request.
// Nodes are keyed by name, so a superseded node and its replacement are the same box on the page.
import type { NodeStatus, Workflow } from '../../api/index.ts';
import { stripGeneration } from '../../api/node-names.ts';
import { isSuperseded } from '../../api/status/node-markers.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import type { Replayer } from '../../replay/replayer.ts';
import type { NodeState, RecordedNode, Recording, StateVersion } from '../api.ts';
import { toEpochMs } from './summary.ts';

type Status = { [Field in 'id' | 'phase' | 'message' | 'startedAt' | 'finishedAt']?: NodeStatus[Field] | null };

export function recordCurrentState({ status = {} }: Workflow): Recording {
  const nodes = Object.values(status.nodes ?? {}).filter((node) => !isSuperseded(node));
  const edges = nodes.flatMap(({ id, children = [] }) => children.map((child): [string, string] => [id, child]));
  const lastMs = [status, ...nodes].reduce(
    (maxMs, entry) => Math.max(maxMs, toEpochMs(entry.finishedAt ?? entry.startedAt) ?? 0),
    0,
  );
  const versions = new Map(
    nodes.map((node): [string, StateVersion[]] => [stripGeneration(node.name), [[0, toNodeState(node)]]]),
  );
  return {
    timesMs: [lastMs],
    workflow: [[0, toNodeState(status)]],
    nodes: buildRecordedNodes(nodes, edges, versions),
    warnings: [],
  };
}

export function recordHistory({ frames, warnings }: Replayer): Recording {
  const workflow: StateVersion[] = [];
  const versionsByName = new Map<string, StateVersion[]>();
  for (const [eventIndex, { atMs, isSegmentStart, status, nodes }] of frames.entries()) {
    addVersion(workflow, status, eventIndex, atMs);
    if (isSegmentStart) {
      const retainedNames = new Set(nodes.map(({ name }) => stripGeneration(name)));
      for (const [name, versions] of versionsByName) if (!retainedNames.has(name)) versions.push([eventIndex, null]);
    }
    for (const node of nodes) {
      const versions = versionsByName.getOrInsert(stripGeneration(node.name), []);
      if (!isSuperseded(node)) addVersion(versions, node, eventIndex, atMs);
      else if (versions.at(-1)?.[1]?.id === node.id) versions.push([eventIndex, null]);
    }
  }
  const nodes = frames.flatMap((frame) => frame.nodes).filter((node) => !isSuperseded(node));
  const edges = frames.flatMap((frame) => frame.edges);
  return {
    timesMs: frames.map(({ atMs }) => atMs),
    workflow,
    nodes: buildRecordedNodes(nodes, edges, versionsByName),
    warnings,
  };
}

/** If several of `statuses` have the same name, the last is used. */
function buildRecordedNodes(
  statuses: NodeStatus[],
  edges: [string, string][],
  versions: Map<string, StateVersion[]>,
): RecordedNode[] {
  const names = new Map(statuses.map(({ id, name }) => [id, stripGeneration(name)]));
  const children = new Map<string | undefined, Set<string>>();
  for (const [parent, child] of edges.map((ids) => ids.map((id) => names.get(id)))) {
    if (child) children.getOrInsert(parent, new Set()).add(child);
  }
  return Array.from(new Map(statuses.map((node) => [stripGeneration(node.name), node])), ([name, node]) => ({
    name,
    label: node.displayName ?? name,
    type: node.type,
    template: node.templateRef?.template ?? node.templateName,
    boundary: names.get(node.boundaryID ?? ''),
    isHook: node.nodeFlag?.hooked,
    children: [...(children.get(name) ?? [])],
    versions: versions.get(name) ?? [],
  }));
}

/** Status times are whole seconds. One that is within a second of `atMs` is replaced by `atMs`, which is exact. */
function addVersion(versions: StateVersion[], status: Status, eventIndex: number, atMs: number): void {
  const state = toNodeState(status);
  const lastState = versions.at(-1)?.[1];
  const isSameExecution =
    lastState && lastState.id === state.id && (lastState.phase === state.phase || !isTerminalPhase(lastState.phase));
  const previousState = isSameExecution ? lastState : undefined;
  if (previousState?.phase === state.phase && previousState.message === state.message) return;
  const refineTime = (timeMs: number | undefined): number | undefined =>
    timeMs !== undefined && Math.abs(atMs - timeMs) < 1000 ? atMs : timeMs;
  const runningMs = previousState?.phase === 'Pending' && state.phase === 'Running' ? atMs : previousState?.runningMs;
  versions.push([
    eventIndex,
    {
      ...state,
      startMs: previousState?.startMs ?? refineTime(state.startMs),
      runningMs,
      endMs: refineTime(state.endMs),
    },
  ]);
}

function toNodeState({ id, phase, message, startedAt, finishedAt }: Status): NodeState {
  return {
    id: id ?? undefined,
    phase: phase || 'Pending',
    message: message || undefined,
    startMs: toEpochMs(startedAt),
    endMs: toEpochMs(finishedAt),
  };
}
