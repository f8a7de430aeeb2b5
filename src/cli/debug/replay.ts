import { UserError } from '../../api/errors.ts';
import { formatGoDuration } from '../../expr/duration.ts';
import { type Decision, iterateDecisions } from '../../replay/decisions.ts';
import { type Divergence, findFirstDivergences } from '../../replay/divergence.ts';
import { evaluateAtFrame } from '../../replay/evaluate.ts';
import { resolveFrameIndex } from '../../replay/frame-selector.ts';
import type { Replayer } from '../../replay/replayer.ts';
import { formatTable, getColors, type OutputFlags, printLines, printNotice, printObject } from '../terminal/output.ts';
import { formatNodeLabel, sanitizeText } from '../terminal/text.ts';
import { formatTree } from '../terminal/tree.ts';
import { formatChange, formatFirstItems, truncateValue } from './format.ts';
import { replayFile } from './source.ts';

const MAX_TREE_LINES = 200;
const MAX_DIVERGENCES = 5;
const MAX_CHANGES = 10;
const TIME_RESOLUTION_MS = 100;

type ReplayFlags = OutputFlags & { at?: string; eval?: string; with?: string[] };

/** Rounds up, so that passing the result to `--at` includes the frame. */
function formatElapsed({ frames }: Replayer, frameIndex: number): string {
  const elapsedMs = (frames[frameIndex]?.atMs ?? 0) - (frames[0]?.atMs ?? 0);
  return formatGoDuration(Math.ceil(elapsedMs / TIME_RESOLUTION_MS) * TIME_RESOLUTION_MS);
}

function formatNode({ history }: Replayer, node: string | undefined): string {
  return node === undefined ? '(workflow)' : formatNodeLabel(node, history.workflow.metadata.name ?? '');
}

function formatDecision({ action, detail }: Decision): string {
  return truncateValue(detail ? `${action}: ${detail}` : action);
}

function formatDecisionTable(replayer: Replayer): string[] {
  const rows = [...iterateDecisions(replayer)].flatMap((decisions, frameIndex) => {
    const timeCells = [String(frameIndex), formatElapsed(replayer, frameIndex)];
    return decisions.map((decision) => [...timeCells, formatNode(replayer, decision.node), formatDecision(decision)]);
  });
  return formatTable([['EVENT', 'TIME', 'NODE', 'DECISION'], ...rows]);
}

function formatState(replayer: Replayer, frameIndex: number): string[] {
  const { metadata, status = {} } = replayer.getWorkflow(frameIndex);
  const atMs = replayer.frames[frameIndex]?.atMs;
  const summary = truncateValue([metadata.name, status.phase ?? 'Pending', status.message].filter(Boolean).join(': '));
  if (atMs === undefined) return [summary];
  return [
    `Event ${frameIndex} of ${replayer.lastFrameIndex}, after ${formatElapsed(replayer, frameIndex)}, at ${new Date(atMs).toISOString()}`,
    summary,
    ...formatTree(Object.values(status.nodes ?? {}), MAX_TREE_LINES, atMs, getColors(process.stdout)),
  ];
}

function formatDivergences(replayer: Replayer, divergences: Divergence[]): string[] {
  const [firstDivergence] = divergences;
  if (!firstDivergence) return ['With the recorded results, every decision is the same.'];
  const formatDecisions = (decisions: Decision[]): string => decisions.map(formatDecision).join('; ') || 'nothing';
  const formatDivergence = ({ node, recorded: oldDecisions, now: newDecisions, changes }: Divergence): string[] => {
    const details =
      changes.length > 0
        ? [formatDecisions(oldDecisions), ...formatFirstItems(changes, MAX_CHANGES, formatChange)]
        : [`was: ${formatDecisions(oldDecisions)}`, `now: ${formatDecisions(newDecisions)}`];
    return [getColors(process.stdout).bold(formatNode(replayer, node)), ...details.map((line) => `  ${line}`)];
  };
  return [
    `The first decision that differs is at event ${firstDivergence.moment}, after ${formatElapsed(replayer, firstDivergence.moment)}.`,
    ...formatFirstItems(divergences, MAX_DIVERGENCES, formatDivergence),
  ];
}

export async function runReplayCommand(
  file: string,
  expression: string | undefined,
  flags: ReplayFlags,
): Promise<void> {
  if ((flags.eval === undefined) !== (expression === undefined))
    throw new UserError('--eval and an expression require each other: tiphys replay FILE --eval NODE EXPRESSION');
  const replayer = await replayFile(file);
  const frameIndex = resolveFrameIndex(replayer, flags.at);
  if (flags.eval !== undefined && expression !== undefined) {
    return printLines(evaluateAtFrame(replayer, frameIndex, flags.eval, expression).split('\n').map(sanitizeText));
  }
  if (flags.with) {
    const { readVariant } = await import('../../client/history-variant.ts');
    const { notices, ...variant } = await readVariant(replayer, flags.with);
    for (const message of notices) printNotice(message);
    const divergences = findFirstDivergences(replayer, variant);
    return flags.output ? printObject(divergences, flags.output) : printLines(formatDivergences(replayer, divergences));
  }
  if (flags.output) return printObject(replayer.getWorkflow(frameIndex), flags.output);
  const shouldShowState = flags.at !== undefined || replayer.frames.length === 0;
  return printLines(shouldShowState ? formatState(replayer, frameIndex) : formatDecisionTable(replayer));
}
