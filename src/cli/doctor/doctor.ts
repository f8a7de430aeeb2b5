import { getErrorMessage } from '../../api/errors.ts';
import { openTarget } from '../../client/open-target.ts';
import type { TargetOptions } from '../../client/target.ts';
import type { RuntimeChoice } from '../../local/runtimes/choose-runtime.ts';
import { getColors, type OutputFlags, printLines, printNotice, printObject } from '../terminal/output.ts';
import { sanitizeText } from '../terminal/text.ts';
import type { CheckResult } from './check.ts';
import { checkCluster, KUBECONFIG_HINT } from './cluster.ts';
import { checkMachine } from './machine.ts';
import { checkTemporal } from './temporal.ts';

const SYMBOLS = { ok: '✔', warning: '!', failed: '✖', skipped: '-' };
const COLORS = { ok: 'green', warning: 'yellow', failed: 'red', skipped: 'dim' } as const;

interface DoctorFlags extends TargetOptions, OutputFlags {
  controllerNamespace: string;
  temporalAddress?: string;
  temporalNamespace?: string;
  runtime: RuntimeChoice;
}

/** Returns undefined if the target is not a cluster. */
function checkTarget(flags: DoctorFlags): Promise<CheckResult[] | undefined> {
  return openTarget(flags).then(
    (target) => (target.kind === 'cluster' ? checkCluster(target, flags.controllerNamespace) : undefined),
    (error) => [{ subject: 'Cluster', verdict: 'failed', detail: getErrorMessage(error), advice: KUBECONFIG_HINT }],
  );
}

function downgradeToWarning(result: CheckResult): CheckResult {
  return result.verdict === 'failed' ? { ...result, verdict: 'warning' } : result;
}

function formatResult({ subject, verdict, detail, advice }: CheckResult): string[] {
  const symbol = getColors(process.stdout)[COLORS[verdict]](SYMBOLS[verdict]);
  const [firstLine, ...otherLines] = [...detail.split('\n'), ...(advice ? [advice] : [])].map(sanitizeText);
  return [`${symbol} ${subject}: ${firstLine}`, ...otherLines.map((line) => `    ${line}`)];
}

export async function runDoctorCommand(flags: DoctorFlags): Promise<void> {
  const [machineResults, clusterResults, temporalResult] = await Promise.all([
    checkMachine(flags.runtime, printNotice),
    checkTarget(flags),
    checkTemporal(flags.temporalAddress, flags.temporalNamespace),
  ]);
  // Local runs are optional if a cluster is configured.
  const results: CheckResult[] = clusterResults
    ? [...machineResults.map(downgradeToWarning), ...clusterResults, temporalResult]
    : [
        ...machineResults,
        { subject: 'Cluster', verdict: 'skipped', detail: 'no kubeconfig is in use' },
        temporalResult,
      ];
  const healthy = results.every(({ verdict }) => verdict !== 'failed');
  process.exitCode = healthy ? 0 : 1;
  if (flags.output) await printObject({ healthy, findings: results }, flags.output);
  else await printLines(results.flatMap(formatResult));
}
