// The state of every item at one event.
import { isFailurePhase, isTerminalPhase } from '../../../api/status/node-phase.ts';
import type { NodeState, Recording, StateVersion } from '../../api.ts';
import type { TreeItem, WorkflowTree } from './tree.ts';

export interface Frame {
  /** Has no entry for an item that has not started. */
  states: Map<TreeItem, NodeState>;
  workflow?: NodeState;
  nowMs: number;
}

function getStateAt(versions: StateVersion[], eventIndex: number): NodeState | undefined {
  return versions.findLast(([index]) => index <= eventIndex)?.[1] ?? undefined;
}

export function buildFrame(tree: WorkflowTree, recording: Recording, eventIndex: number): Frame {
  const states = new Map<TreeItem, NodeState>();
  for (const { name, versions } of recording.nodes) {
    const [item, state] = [tree.byName.get(name), getStateAt(versions, eventIndex)];
    if (item && state) states.set(item, state);
  }
  for (const item of tree.byName.values()) {
    const state = item.node ? undefined : aggregateStates(item.members.flatMap((member) => states.get(member) ?? []));
    if (state) states.set(item, state);
  }
  return { states, workflow: getStateAt(recording.workflow, eventIndex), nowMs: recording.timesMs[eventIndex] ?? 0 };
}

/** The Workflow object is more recent, but its times are whole seconds and do not separate pending from running. */
export function mergeHistoryTimes(history: Recording, currentRecording: Recording): Recording {
  const versionsByName = new Map(history.nodes.map(({ name, versions }) => [name, versions]));
  function mergeTimes(versions: StateVersion[], historyVersions: StateVersion[] = []): StateVersion[] {
    const [state, recordedState] = [getStateAt(versions, 0), getStateAt(historyVersions, Infinity)];
    if (!state || !recordedState || recordedState.id !== state.id) return versions;
    if (isTerminalPhase(recordedState.phase) && recordedState.phase !== state.phase) return versions;
    const endMs = recordedState.endMs ?? state.endMs;
    return [[0, { ...state, startMs: recordedState.startMs, runningMs: recordedState.runningMs, endMs }]];
  }
  const nodes = currentRecording.nodes.map((node) => ({
    ...node,
    versions: mergeTimes(node.versions, versionsByName.get(node.name)),
  }));
  return { ...currentRecording, nodes, workflow: mergeTimes(currentRecording.workflow, history.workflow) };
}

function aggregateStates(states: NodeState[]): NodeState | undefined {
  if (states.length === 0) return undefined;
  const startMs = states.reduce((minMs, state) => Math.min(minMs, state.startMs ?? Infinity), Infinity);
  if (states.some(({ phase }) => !isTerminalPhase(phase))) return { phase: 'Running', startMs };
  const endMs = states.reduce((maxMs, state) => Math.max(maxMs, state.endMs ?? 0), 0);
  const representativeState =
    states.find(({ phase }) => isFailurePhase(phase)) ?? states.find(({ phase }) => phase === 'Succeeded');
  return { phase: representativeState?.phase ?? 'Skipped', startMs, endMs };
}

/** Returns the leaf steps of `item`. A retried step counts once, regardless of its attempts. */
export function listSteps(item: TreeItem): TreeItem[] {
  if (item.kind !== 'retry') return item.kind === 'step' ? [item] : item.members.flatMap(listSteps);
  const lastAttempt = item.members.at(-1);
  return lastAttempt?.kind === 'template' ? listSteps(lastAttempt) : [item];
}
