import { getErrorMessage, UserError } from '../../api/errors.ts';
import { type LogQuery, type LogSource, streamLogs } from '../../client/logs.ts';
import { subtractFromNow } from '../../client/selectors.ts';
import type { TargetOptions, WorkflowHandle } from '../../client/target.ts';
import { resolveTarget } from '../target.ts';
import { getColors, printLines, printNotice } from '../terminal/output.ts';
import { sanitizeLogLine, sanitizeText } from '../terminal/text.ts';

const PREFIX_COLORS = ['cyan', 'green', 'yellow', 'blue', 'magenta'] as const;
const CLUSTER_ONLY_FLAGS = ['since', 'sinceTime', 'timestamps', 'previous'];

interface LogsFlags extends TargetOptions, LogQuery {
  grep?: string;
  tail?: number;
  since?: string;
  sinceTime?: string;
  color?: boolean;
}

/** `pattern` uses Go's regular expression syntax, as in `argo`. */
async function compileLineFilter(pattern: string | undefined): Promise<(line: string) => boolean> {
  if (!pattern) return (): boolean => true;
  const { RE2JS } = await import('re2js');
  try {
    const expression = RE2JS.compile(pattern);
    return (line: string): boolean => expression.test(line);
  } catch (error) {
    throw new UserError(`--grep: ${getErrorMessage(error)}`);
  }
}

/** Returns false if at least one log was missing and none could be read. */
export async function printLogs(handle: WorkflowHandle, step: string | undefined, flags: LogsFlags): Promise<boolean> {
  const { tail = -1, since, sinceTime } = flags;
  const isMatch = await compileLineFilter(flags.grep);
  const colors = getColors(process.stdout, flags.color);
  const prefixes = new Map<LogSource, string>();
  let isAnyMissing = false;

  function buildPrefix({ podName, container }: LogSource): string {
    const applyColor = colors[PREFIX_COLORS[prefixes.size % PREFIX_COLORS.length] ?? 'cyan'];
    return applyColor(`${sanitizeText(container ? `${podName}/${container}` : podName)}:`);
  }

  const sinceTimeMs = sinceTime === undefined ? undefined : Date.parse(sinceTime);
  const sinceMs = since === undefined ? sinceTimeMs : subtractFromNow(since);
  const query = { ...flags, step, sinceMs, tailLines: tail < 0 ? undefined : tail };
  const logCount = await streamLogs(handle, query, {
    onLines(source: LogSource, lines: string[]): Promise<void> {
      const prefix = prefixes.getOrInsertComputed(source, buildPrefix);
      const matchingLines = lines.map(sanitizeLogLine).filter(isMatch);
      return printLines(matchingLines.map((line) => `${prefix} ${line}`));
    },
    onMissing(message: string): void {
      isAnyMissing = true;
      printNotice(message);
    },
  });
  return logCount > 0 || !isAnyMissing;
}

export async function runLogsCommand(name: string, step: string | undefined, flags: LogsFlags): Promise<void> {
  const target = await resolveTarget(flags);
  const unsupportedFlag = CLUSTER_ONLY_FLAGS.find((key) => key in flags)?.replace('Time', '-time');
  if (unsupportedFlag && target.kind === 'local') {
    throw new UserError(`--${unsupportedFlag} requires a cluster: local logs have no timestamps or previous container`);
  }
  if (!(await printLogs(await target.openWorkflow(name), step, flags))) process.exitCode = 1;
}
