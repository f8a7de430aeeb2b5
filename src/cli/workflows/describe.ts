// Formats the fields and the step table that `get` and `submit` print.
import { getArtifactKey } from '../../api/artifacts/location.ts';
import type { Workflow } from '../../api/index.ts';
import { getPodName } from '../../api/node-names.ts';
import { getSuppliedOutputs, isAwaitingResume } from '../../client/actions.ts';
import { sortByStartTime } from '../../client/nodes.ts';
import { getEffectiveSpec } from '../../spec/effective-spec.ts';
import { hasPod } from '../../spec/node-template.ts';
import { formatTable, getColors } from '../terminal/output.ts';
import { sanitizeText } from '../terminal/text.ts';
import { formatDuration, formatElapsedTime } from '../terminal/time.ts';
import { buildTreeRows, colorByPhase, formatPhaseSymbol, hasRun } from '../terminal/tree.ts';
import type { Field } from './fields.ts';
import { formatStatus, toParameterFields } from './fields.ts';
import { createNodeFilter, type NodeFilterFlags } from './node-filter.ts';

const LABEL_WIDTH = 21;
const ASCII_SYMBOLS: Record<string, string> = {
  ...{ '◷': '.', '●': '*', '✔': '+', '○': '-', '✖': 'x', '⚠': '!' },
  ...{ '└': '`', '├': '|', '│': '|', '─': '-' },
};

export interface FormatFlags extends NodeFilterFlags {
  output?: string;
  color?: boolean;
  utf8?: boolean;
}

function formatTimestamp(time: string | undefined, nowMs: number): string | undefined {
  return time && `${time} (${formatDuration(nowMs - Date.parse(time))} ago)`;
}

/** Omits the heading of an empty section. */
function buildSection(heading: string, fields: Field[]): Field[] {
  if (fields.length === 0) return [];
  return [[heading, ' '], ...fields.map(([label, value]): Field => [`  ${label}`, value || ' '])];
}

function buildFields(workflow: Workflow, isInterrupted: boolean, nowMs: number): Field[] {
  const { metadata, status = {} } = workflow;
  const spec = getEffectiveSpec(workflow);
  const conditions = (status.conditions ?? []).map(
    ({ type, message, status }): Field => [type ?? '', message ?? status],
  );
  const pendingOutputs = Object.values(status.nodes ?? {})
    .filter(isAwaitingResume)
    .flatMap(getSuppliedOutputs)
    .map(({ name, valueFrom }): Field => [name, valueFrom?.default && `default: ${valueFrom.default}`]);
  const { artifacts = [], parameters } = status.outputs ?? {};
  const artifactFields = artifacts.map((artifact): Field => [artifact.name, getArtifactKey(artifact)]);
  return [
    ['Name', metadata.name ?? metadata.generateName],
    ['Namespace', metadata.namespace],
    ['ServiceAccount', spec?.serviceAccountName],
    ['Status', formatStatus(workflow, isInterrupted)],
    ['Message', status.message],
    ...buildSection('Conditions', conditions),
    ['Created', formatTimestamp(metadata.creationTimestamp, nowMs)],
    ['Started', formatTimestamp(status.startedAt, nowMs)],
    ['Finished', formatTimestamp(status.finishedAt, nowMs)],
    ['Duration', formatElapsedTime(status, nowMs)],
    ['EstimatedDuration', status.estimatedDuration ? formatDuration(status.estimatedDuration * 1000) : undefined],
    ['Progress', status.progress],
    ...buildSection('Parameters', toParameterFields(spec?.arguments?.parameters)),
    ...buildSection('Pending Outputs', pendingOutputs),
    ...buildSection('Output Parameters', toParameterFields(parameters)),
    ...buildSection('Output Artifacts', artifactFields),
  ];
}

function formatStepTable(workflow: Workflow, flags: FormatFlags, nowMs: number): string[] {
  const { metadata, status } = workflow;
  const [colors, noColors] = [getColors(process.stdout, flags.color), getColors(process.stdout, false)];
  const encodeSymbols = (symbols: string): string =>
    flags.utf8 === false ? symbols.replace(/./g, (symbol) => ASCII_SYMBOLS[symbol] ?? symbol) : symbols;
  const rows = buildTreeRows(sortByStartTime(Object.values(status?.nodes ?? {})));
  const isWide = flags.output === 'wide';
  const cells = rows.map(({ node, branch }) => [
    `${encodeSymbols(branch + formatPhaseSymbol(node.phase, noColors))} ${node.displayName ?? node.name}`,
    node.templateRef ? `${node.templateRef.name}/${node.templateRef.template}` : (node.templateName ?? ''),
    hasPod(workflow, node) ? getPodName(metadata, node) : '',
    hasRun(node) ? formatElapsedTime(node, nowMs) : '',
    ...(isWide ? [node.outputs?.artifacts?.map(({ name }) => name).join(',') ?? '', node.hostNodeName ?? ''] : []),
    node.message ?? '',
  ]);
  function colorCell(cell: string, index: number, column: number): string {
    const row = rows[index - 1];
    if (!row || column > 0) return cell;
    const symbolIndex = row.branch.length;
    const symbol = colorByPhase(row.node.phase, cell.charAt(symbolIndex), colors);
    return colors.dim(cell.slice(0, symbolIndex)) + symbol + cell.slice(symbolIndex + 1);
  }
  const header = ['STEP', 'TEMPLATE', 'PODNAME', 'DURATION', ...(isWide ? ['ARTIFACTS', 'NODENAME'] : []), 'MESSAGE'];
  return rows.length > 0 ? ['', ...formatTable([header, ...cells], colorCell)] : [];
}

export function describeWorkflow(workflow: Workflow, isInterrupted: boolean, flags: FormatFlags): string[] {
  const nowMs = Date.now();
  const fields = buildFields(workflow, isInterrupted, nowMs)
    .filter(([, value]) => value)
    .map(([label, value]) => sanitizeText(`${`${label}: `.padEnd(LABEL_WIDTH)}${value}`).trimEnd());
  if (flags.output === 'short') return fields;
  return [...fields, ...formatStepTable(createNodeFilter(flags)(workflow), flags, nowMs)];
}
