// Displays a workflow. A TTY gets step output above a redrawn tree; other streams get one line per phase change.
import truncate from 'cli-truncate';
import { createLogUpdate } from 'log-update';
import type { NodeStatus, Pod, Workflow } from '../../api/index.ts';
import { ANNOTATION, LABEL } from '../../api/labels.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { sortByStartTime } from '../../client/nodes.ts';
import { MAIN_CONTAINER } from '../../pod/executor-contract.ts';
import type { Colors } from './colors.ts';
import { getColors, isTerminal } from './output.ts';
import { formatNodeLabel, sanitizeLogLine, sanitizeText } from './text.ts';
import { formatElapsedTime } from './time.ts';
import { formatPhaseSymbol, formatTree, isGroup } from './tree.ts';

const REDRAW_INTERVAL_MS = 100;
const MAX_FINAL_TREE_LINES = 100;
const DEFAULT_SIZE = { columns: 80, rows: 24 };

export function formatOutcome({ metadata, status = {} }: Workflow): string {
  const { phase, message } = status;
  const duration = formatElapsedTime(status, Date.now());
  const outcome = isTerminalPhase(phase) ? `${phase}${duration && ` in ${duration}`}` : 'was interrupted';
  return sanitizeText(`${metadata.name} ${outcome}${message ? `: ${message}` : ''}`);
}

export class Display {
  readonly #colors: Colors;
  readonly #logUpdate?: ReturnType<typeof createLogUpdate>;
  readonly #redrawTimer?: NodeJS.Timeout;
  /** By node ID. */
  readonly #printedPhases = new Map<string, string>();
  #nodes: NodeStatus[] = [];
  /** Notices buffered until `onStart`, because the first line is reserved for the runtime description. */
  #pendingNotices?: string[] = [];
  readonly #stream: NodeJS.WriteStream;

  constructor(stream: NodeJS.WriteStream) {
    this.#stream = stream;
    this.#colors = getColors(stream);
    if (!isTerminal(stream)) return;
    // Hiding the cursor would install signal handlers, and leave it hidden after a SIGKILL.
    this.#logUpdate = createLogUpdate(stream, { showCursor: true });
    this.#redrawTimer = setInterval(() => this.#redrawTree(), REDRAW_INTERVAL_MS).unref();
  }

  onStart(firstLine: string, reason?: string): void {
    const notices = [...(reason ? [reason] : []), ...(this.#pendingNotices ?? [])];
    this.#pendingNotices = undefined;
    this.#printLines([this.#colors.bold(sanitizeText(firstLine))]);
    for (const message of notices) this.onNotice(message);
  }

  onNotice(message: string): void {
    if (this.#pendingNotices) this.#pendingNotices.push(message);
    else this.#printLines([this.#colors.yellow(sanitizeText(message))]);
  }

  onOutput({ metadata: { annotations, labels } }: Pod, container: string, lines: string[]): void {
    const step = formatNodeLabel(annotations?.[ANNOTATION.nodeName] ?? '', labels?.[LABEL.workflow] ?? '');
    const prefix = this.#colors.cyan(`${container === MAIN_CONTAINER ? step : `${step}/${container}`} |`);
    this.#printLines(lines.map((line) => `${prefix} ${sanitizeLogLine(line)}`));
  }

  onUpdate({ metadata: { name: workflowName = '' }, status }: Workflow): void {
    this.#nodes = sortByStartTime(Object.values(status?.nodes ?? {}));
    if (this.#logUpdate) return;
    for (const { id, name, phase, message } of this.#nodes.filter((node) => !isGroup(node))) {
      if (id === workflowName || phase === 'Pending' || this.#printedPhases.get(id) === phase) continue;
      this.#printedPhases.set(id, phase);
      const reason = message && isTerminalPhase(phase) ? `: ${sanitizeText(message)}` : '';
      const symbol = formatPhaseSymbol(phase, this.#colors);
      this.#printLines([`${symbol} ${formatNodeLabel(name, workflowName)} ${sanitizeText(phase)}${reason}`]);
    }
  }

  printSummary(workflow: Workflow, footer?: string): void {
    this.close();
    const tree = formatTree(this.#nodes, MAX_FINAL_TREE_LINES, Date.now(), this.#colors);
    const footerLines = footer ? [this.#colors.dim(sanitizeText(footer))] : [];
    this.#printLines(['', ...tree, '', ...footerLines, this.#colors.bold(formatOutcome(workflow))]);
  }

  close(): void {
    clearInterval(this.#redrawTimer);
    this.#logUpdate?.clear();
  }

  #printLines(lines: string[]): void {
    this.#logUpdate?.clear();
    this.#stream.write(`${lines.join('\n')}\n`);
  }

  #redrawTree(): void {
    const { columns, rows } = this.#stream.columns ? this.#stream : DEFAULT_SIZE;
    const formatLiveTree = (): string[] => formatTree(this.#nodes, Math.max(2, rows - 3), Date.now(), this.#colors);
    const lines = this.#pendingNotices?.slice(-1).map(sanitizeText) ?? formatLiveTree();
    if (lines.length > 0) this.#logUpdate?.(['', ...lines].map((line) => truncate(line, columns - 1)).join('\n'));
  }
}
