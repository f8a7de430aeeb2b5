// Serializes a checkpoint as JSON lines, so that a large one can be written and parsed in chunks of bounded duration.
import type { Template } from '../../api/index.ts';
import { type EngineState, type Node, type SharedValue, STATE_FORMAT } from '../../engine/index.ts';
import type { Checkpoint, CheckpointChunk } from '../contract.ts';

type Row =
  /** `inlineIndex` is an index into the `inlineTemplates` rows. */
  | [table: 'nodes', key: string, value: Node, inlineIndex?: number]
  | [table: 'namesById', key: string, value: string]
  | [table: 'sharedValues', key: string, value: SharedValue]
  | [table: 'inlineTemplates', key: '', value: Template];

function formatLine(value: Row | Checkpoint): string {
  return `${JSON.stringify(value)}\n`;
}

/** Yields the checkpoint without the tables that grow with the workflow, then one line for each table row. */
export function* serializeCheckpoint({ state, ...fields }: Checkpoint): Generator<string> {
  const { nodes, namesById, sharedValues } = state;
  yield formatLine({ ...fields, state: { ...state, nodes: {}, namesById: {}, sharedValues: undefined } });
  for (const key in sharedValues) yield formatLine(['sharedValues', key, sharedValues[key] as SharedValue]);
  yield* formatNodes(nodes);
  for (const key in namesById) yield formatLine(['namesById', key, namesById[key] as string]);
}

/** The running items of a loop share one inline template, which is written once. */
function* formatNodes(nodes: EngineState['nodes']): Generator<string> {
  const inlineIndexes = new Map<Template, number>();
  for (const key in nodes) {
    const node = nodes[key] as Node;
    const { call } = node;
    if (!call?.caller.inline) {
      yield formatLine(['nodes', key, node]);
      continue;
    }
    const { inline, ...caller } = call.caller;
    if (!inlineIndexes.has(inline)) {
      inlineIndexes.set(inline, inlineIndexes.size);
      yield formatLine(['inlineTemplates', '', inline]);
    }
    yield formatLine(['nodes', key, { ...node, call: { ...call, caller } }, inlineIndexes.get(inline)]);
  }
}

/** Parses the output of `serializeCheckpoint` from chunks that may be split at any character. */
export class CheckpointParser {
  private parsedCheckpoint?: Checkpoint;
  private partialLine = '';
  private readonly inlineTemplates: Template[] = [];

  /** Undefined if the state's format is not `STATE_FORMAT`. */
  get checkpoint(): Checkpoint | undefined {
    return this.parsedCheckpoint?.state.format === STATE_FORMAT ? this.parsedCheckpoint : undefined;
  }

  addChunk({ text }: CheckpointChunk): void {
    const lines = (this.partialLine + text).split('\n');
    this.partialLine = lines.pop() ?? '';
    for (const line of lines) {
      if (!this.parsedCheckpoint) this.parsedCheckpoint = JSON.parse(line) as Checkpoint;
      else if (this.checkpoint) this.addRow(this.checkpoint.state, JSON.parse(line) as Row);
    }
  }

  private addRow(state: EngineState, row: Row): void {
    if (row[0] === 'nodes') {
      const [, key, node, inlineIndex] = row;
      if (node.call && inlineIndex !== undefined) node.call.caller.inline = this.inlineTemplates[inlineIndex];
      state.nodes[key] = node;
    } else if (row[0] === 'namesById') {
      state.namesById[row[1]] = row[2];
    } else if (row[0] === 'sharedValues') {
      state.sharedValues ??= {};
      state.sharedValues[row[1]] = row[2];
    } else {
      this.inlineTemplates.push(row[2]);
    }
  }
}
