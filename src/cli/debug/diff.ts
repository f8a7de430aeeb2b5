import type { Target, TargetOptions } from '../../client/target.ts';
import { formatGoDuration } from '../../expr/duration.ts';
import { type Comparison, compareWorkflows } from '../../replay/comparison.ts';
import { resolveTarget } from '../target.ts';
import { formatTable, getColors, type OutputFlags, printLines, printObject } from '../terminal/output.ts';
import { formatChange, formatFirstItems, truncateValue } from './format.ts';
import { type DebugSource, isFileName, loadFileSource, loadWorkflowSource } from './source.ts';

const MAX_NODES = 20;
const MAX_CHANGES = 10;
const MAX_DURATIONS = 10;

function formatHeading({ workflow: { metadata, status } }: DebugSource): string {
  return truncateValue(`${metadata.name} (${status?.phase ?? 'Pending'})`);
}

function formatComparison({ differences, durations }: Comparison): string[] {
  const { bold } = getColors(process.stdout);
  const indentLines = (lines: string[]): string[] => lines.map((line) => `  ${line}`);
  const differenceLines = formatFirstItems(differences, MAX_NODES, ({ node, changes }) => [
    bold(truncateValue(node ?? 'The workflow')),
    ...indentLines(formatFirstItems(changes, MAX_CHANGES, formatChange)),
  ]);
  const rows = durations.map(({ node, seconds }) => [
    truncateValue(node ?? 'The workflow'),
    seconds.map((value) => formatGoDuration(value * 1000)).join(' → '),
  ]);
  const lines = differenceLines.length > 0 ? differenceLines : ['No differences in inputs, programs or results.'];
  if (rows.length === 0) return lines;
  return [...lines, '', bold('Durations'), ...indentLines(formatFirstItems(formatTable(rows), MAX_DURATIONS, String))];
}

export async function runDiffCommand(nameA: string, nameB: string, flags: TargetOptions & OutputFlags): Promise<void> {
  let target: Target | undefined;
  async function loadSource(name: string): Promise<DebugSource> {
    if (isFileName(name)) return loadFileSource(name);
    target ??= await resolveTarget(flags);
    return loadWorkflowSource(target, name);
  }
  const [left, right] = [await loadSource(nameA), await loadSource(nameB)];
  const comparison = compareWorkflows(left, right);
  if (flags.output) return printObject(comparison, flags.output);
  await printLines([`${formatHeading(left)} → ${formatHeading(right)}`, '', ...formatComparison(comparison)]);
}
