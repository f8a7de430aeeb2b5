// Runs oversized workflows on the real controller with a simulated node, each in a new cluster. Prints JSON per
// scenario: its duration, the controller's peak memory, and the duration of one-step workflows in another namespace.
import path from 'node:path';
import { Argument, Command } from 'commander';
import { CLUSTER_SCRIPT, runCommand, runInCluster } from '../test/cluster/support/commands.ts';
import type { TrialReport } from './controller/trial-config.ts';
import { DEFAULT_SCENARIO_NAMES, type OversizedTrialConfig, SCENARIOS } from './oversized/scenarios.ts';
import { parsePositiveInteger } from './support/numbers.ts';

const program = new Command('npm run bench -- oversized')
  .description('Runs oversized workflows in a dedicated cluster. Requires root on Debian, and micromamba.')
  .addArgument(new Argument('[scenario...]', 'default: all but pod-loop').choices(Object.keys(SCENARIOS)))
  .option('--timeout <seconds>', 'abort a scenario after this time', parsePositiveInteger, 1800)
  .option('--max-mib <size>', 'kill the controller once its resident memory exceeds this', parsePositiveInteger, 3000)
  .parse();
const { timeout: timeoutSeconds, maxMib: maxMebibytes } = program.opts<{ timeout: number; maxMib: number }>();
if (process.getuid?.() !== 0) program.error('the benchmark starts a cluster, so it needs root');

// SIGINT terminates the awaited child process, so the `finally` block still runs.
process.on('SIGINT', () => {});
try {
  for (const scenarioName of program.args.length > 0 ? program.args : DEFAULT_SCENARIO_NAMES) {
    await runCommand(CLUSTER_SCRIPT, ['up', '--no-node']);
    const config: OversizedTrialConfig = { scenarioName, timeoutSeconds, maxMebibytes };
    const trialScript = path.join(import.meta.dirname, 'oversized/trial.ts');
    const report: TrialReport = JSON.parse(await runInCluster(process.execPath, [trialScript, JSON.stringify(config)]));
    console.log(JSON.stringify({ scenario: scenarioName, ...report }));
    if (report.error) process.exitCode = 1;
  }
} finally {
  await runCommand(CLUSTER_SCRIPT, ['down']);
}
