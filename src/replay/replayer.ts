// Replays a history through the engine, and returns the workflow's status and state at any frame.
import { getErrorMessage, UserError } from '../api/errors.ts';
import type { NodeStatus, Workflow } from '../api/index.ts';
import { getOwnValue } from '../api/json/values.ts';
import { LABEL } from '../api/labels.ts';
import { isTerminalPhase } from '../api/status/node-phase.ts';
import { formatTimestamp } from '../api/status/timestamp.ts';
import type {
  Command,
  EngineState,
  MutableSpecFields,
  NodeCompletionObserver,
  StatusUpdate,
  TransitionResult,
} from '../engine/index.ts';
import {
  buildSnapshot,
  computeDigest,
  findNodeById,
  getPublishedStatus,
  processEvents,
  startEngine,
} from '../engine/index.ts';
import type { Batch, History, HistoryEntry, Segment } from './history.ts';
import { buildNodeView, type NodeSnapshot, type NodeView } from './node-view.ts';
import { StatusTimeline } from './status-timeline.ts';

/** Seeking backward replays at most 1/N of a segment, at the cost of N copies of its state. */
const CHECKPOINTS_PER_SEGMENT = 12;

/** One engine transition. Its index in `Replayer.frames` is the event number that users see. */
export interface ReplayFrame extends Omit<StatusUpdate, 'metadata'> {
  atMs: number;
  /** The index in `History.segments`. */
  segmentIndex: number;
  /** If true, this frame's nodes and edges replace all earlier ones. */
  isSegmentStart: boolean;
  commands: Command[];
  controls: MutableSpecFields;
  /** In order of completion. */
  completedNodeIds: string[];
}

interface ReplayedSegment {
  segment: Segment;
  firstFrameIndex: number;
  timeline: StatusTimeline;
  lastState: EngineState;
  /** By node ID. */
  snapshots: Map<string, NodeSnapshot>;
  /** By the number of batches processed. They are created lazily, by `getState`. */
  checkpoints: Map<number, () => EngineState>;
}

function startSegment(
  segment: Segment,
  observer?: NodeCompletionObserver,
): { state: EngineState; result?: TransitionResult } {
  if (!('start' in segment)) return { state: createStateCloner(segment.state)() };
  return startEngine({ ...segment.start, earlier: structuredClone(segment.start.earlier) }, segment.atMs, observer);
}

/** Returns a function that copies the current state. The copies share the templates, whose plans are cached. */
function createStateCloner({ library, ...mutableState }: EngineState): () => EngineState {
  const [json, templates] = [JSON.stringify(mutableState), { ...library }];
  return () => ({ ...JSON.parse(json), library: { ...templates } });
}

function getInheritedNodes(segment: Segment): Record<string, NodeStatus> {
  return ('start' in segment && segment.start.earlier?.nodes) || {};
}

/** Whether the node completed before `segment` began. */
function isInherited(segment: Segment, nodeId: string): boolean {
  return isTerminalPhase(getOwnValue(getInheritedNodes(segment), nodeId)?.phase);
}

export class Replayer {
  /** Empty if the workflow was rejected at admission. */
  readonly frames: ReplayFrame[] = [];
  /** Reports a missing start or end of the history, and decisions that differ from the recorded ones. */
  readonly warnings: string[] = [];
  private readonly segments: ReplayedSegment[] = [];
  private cursor?: { replayed: ReplayedSegment; batchCount: number; state: EngineState };
  readonly history: History;

  /** Replays the whole history once. @throws UserError if the engine cannot process it. */
  constructor(history: History) {
    this.history = history;
    try {
      for (const segment of history.segments) this.segments.push(this.replaySegment(segment));
    } catch (error) {
      throw new UserError(`the history is corrupt at event ${this.frames.length}: ${getErrorMessage(error)}`);
    }
    const isCompleted = history.workflow.metadata.labels?.[LABEL.completed] === 'true';
    if (isCompleted && this.frames.length > 0 && !isTerminalPhase(this.getWorkflow(this.lastFrameIndex).status?.phase))
      this.warnings.push('The workflow has completed, but its last events are missing: not yet stored, or lost.');
  }

  get lastFrameIndex(): number {
    return Math.max(this.frames.length - 1, 0);
  }

  /** Returns the index of the last frame at or before `timeMs`, or 0 if there is none. */
  findFrameIndex(timeMs: number): number {
    const frameIndex = this.frames.findLastIndex(({ atMs }) => atMs <= timeMs);
    return Math.max(frameIndex, 0);
  }

  /** Returns `frameIndex`. @throws UserError if it is out of range. */
  checkFrameIndex(frameIndex: number): number {
    if (this.frames[frameIndex]) return frameIndex;
    throw new UserError(`there is no event ${frameIndex}: the history has events 0 to ${this.lastFrameIndex}`);
  }

  /** Fast for any `frameIndex`. Unchanged nodes are shared between calls, so the result must not be modified. */
  getWorkflow(frameIndex: number): Workflow {
    const { workflow } = this.history;
    if (this.frames.length === 0) return workflow;
    const recordedWorkflow = this.getSegment(frameIndex).timeline.getWorkflow(workflow, frameIndex);
    if (frameIndex === this.lastFrameIndex) return recordedWorkflow;
    const { suspend, shutdown } = this.getFrame(frameIndex).controls;
    return { ...recordedWorkflow, spec: { ...recordedWorkflow.spec, suspend: suspend || undefined, shutdown } };
  }

  /** Slower when seeking backward. The result is valid until the next call, and must not be modified. */
  getState(frameIndex: number): EngineState {
    const replayedSegment = this.getSegment(frameIndex);
    const { batches } = replayedSegment.segment;
    const targetBatchCount = frameIndex - replayedSegment.firstFrameIndex;
    if (targetBatchCount === batches.length) return replayedSegment.lastState;
    const stride = Math.ceil(batches.length / CHECKPOINTS_PER_SEGMENT);
    const cursor = this.seekCheckpoint(replayedSegment, targetBatchCount);
    while (cursor.batchCount < targetBatchCount) {
      const { events, atMs } = batches[cursor.batchCount++] as Batch;
      processEvents(cursor.state, events, atMs);
      if (cursor.batchCount % stride === 0)
        replayedSegment.checkpoints.getOrInsertComputed(cursor.batchCount, () => createStateCloner(cursor.state));
    }
    return cursor.state;
  }

  /** Returns the node with the workflow state at `frameIndex`, or at the node's completion if that is earlier. */
  getNodeView(nodeId: string, frameIndex: number): NodeView | undefined {
    const currentSegment = this.getSegment(frameIndex);
    const isCompleted = (currentSegment.snapshots.get(nodeId)?.frameIndex ?? Infinity) <= frameIndex;
    if (!isCompleted && !isInherited(currentSegment.segment, nodeId))
      return this.getCurrentNodeView(nodeId, frameIndex);
    const replayedSegment = this.segments.findLast(
      ({ snapshots, firstFrameIndex }) => firstFrameIndex <= frameIndex && snapshots.has(nodeId),
    );
    if (!replayedSegment) return undefined;
    const { lastState, snapshots } = replayedSegment;
    const { frameIndex: completedIndex, atMs, outputs } = snapshots.get(nodeId) as NodeSnapshot;
    // Completed nodes never change, so the last state is sufficient, unless a rerun has superseded some.
    const state = Object.keys(lastState.repairs.generations).length > 0 ? this.getState(completedIndex) : lastState;
    return buildNodeView({ ...state, status: { ...state.status, outputs } }, atMs, snapshots, nodeId);
  }

  /** Returns the node with the workflow state at `frameIndex`, even if the node completed earlier. */
  getCurrentNodeView(nodeId: string, frameIndex: number): NodeView | undefined {
    const { snapshots } = this.getSegment(frameIndex);
    return buildNodeView(this.getState(frameIndex), this.getFrame(frameIndex).atMs, snapshots, nodeId);
  }

  /** Also works for a node that is not in the status. */
  getNodeName(nodeId: string, frameIndex: number): string {
    const node = findNodeById(this.getSegment(frameIndex).lastState, nodeId);
    return node ? getPublishedStatus(node).name : nodeId;
  }

  private getFrame(frameIndex: number): ReplayFrame {
    return this.frames[this.checkFrameIndex(frameIndex)] as ReplayFrame;
  }

  private getSegment(frameIndex: number): ReplayedSegment {
    return this.segments[this.getFrame(frameIndex).segmentIndex] as ReplayedSegment;
  }

  private seekCheckpoint(replayedSegment: ReplayedSegment, targetBatchCount: number): NonNullable<Replayer['cursor']> {
    const batchCount = Math.max(
      0,
      ...[...replayedSegment.checkpoints.keys()].filter((count) => count <= targetBatchCount),
    );
    const { cursor } = this;
    if (
      cursor?.replayed === replayedSegment &&
      cursor.batchCount >= batchCount &&
      cursor.batchCount <= targetBatchCount
    )
      return cursor;
    const state = replayedSegment.checkpoints.get(batchCount)?.() ?? startSegment(replayedSegment.segment).state;
    this.cursor = { replayed: replayedSegment, batchCount, state };
    return this.cursor;
  }

  private replaySegment(segment: Segment): ReplayedSegment {
    const { frames, warnings } = this;
    const [firstFrameIndex, segmentIndex] = [frames.length, this.segments.length];
    const timeline = new StatusTimeline();
    const snapshots = new Map<string, NodeSnapshot>();
    const pendingCompletedIds: string[] = [];
    const onCompleted: NodeCompletionObserver = ({ state, nowMs }, { status: { id }, call, site, work }) => {
      pendingCompletedIds.push(id);
      // A node that a retry keeps completes a second time, with its fields already cleared.
      if (!snapshots.has(id) && !isInherited(segment, id))
        snapshots.set(id, { frameIndex: frames.length, atMs: nowMs, call, site, work, outputs: state.status.outputs });
    };
    const { state, result: initialResult } = startSegment(segment, onCompleted);
    let isDigestMatching = true;

    const recordFrame = ({ atMs, decisions }: HistoryEntry, result: TransitionResult | undefined): void => {
      const isSegmentStart = frames.length === firstFrameIndex;
      const update = result && !isSegmentStart ? result.update : buildSnapshot(state).update;
      if (isDigestMatching && result && decisions !== undefined && decisions !== computeDigest(result)) {
        isDigestMatching = false;
        warnings.push(`From event ${frames.length} on, the replayed decisions differ from the recorded ones.`);
      }
      timeline.addUpdate(frames.length, update);
      // Spreading `update` would cost a tenth of the time of a long replay.
      const { status, nodes, edges } = update;
      const [commands, completedNodeIds] = [result?.commands ?? [], pendingCompletedIds.splice(0)];
      const { controls } = state;
      frames.push({ atMs, segmentIndex, isSegmentStart, commands, controls, completedNodeIds, status, nodes, edges });
    };

    recordFrame(segment, initialResult);
    for (const batch of segment.batches)
      recordFrame(batch, processEvents(state, batch.events, batch.atMs, onCompleted));
    if (!initialResult || (firstFrameIndex === 0 && Object.keys(getInheritedNodes(segment)).length > 0)) {
      const startTime = formatTimestamp(segment.atMs);
      warnings.push(`Temporal does not have the events before ${startTime}, so the replay starts from that time.`);
    }
    if (state.seed === '' && state.randomBlocksDrawn > 0)
      warnings.push('Random values differ from the original ones: the seed is redacted until the workflow completes.');
    return { segment, firstFrameIndex, timeline, lastState: state, snapshots, checkpoints: new Map() };
  }
}
