// Runs the same scenarios on Tiphys and its peers, each in a new cluster, and prints one JSON line per trial.
import { cp, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { CLUSTER_SCRIPT, publishImage, runCommand, runInCluster } from '../test/cluster/support/commands.ts';
import { DEFAULT_SCENARIOS, GROUPS, getScenario, SCENARIOS } from './controller/scenarios.ts';
import { EXECUTOR_IMAGE, type Peer, type TrialConfig, type TrialReport } from './controller/trial-config.ts';
import { parsePositiveInteger, roundMeasurement } from './support/numbers.ts';

interface Options {
  size?: number;
  replicas?: number;
  peer?: Peer[];
  peerExecutor?: string;
  timeout: number;
  nodeFlags?: string;
}

function addPeer(text: string, peers: Peer[] = []): Peer[] {
  const [, name, command] = /^([\w-]+)=(.+)$/s.exec(text) ?? [];
  if (!name || !command) throw new InvalidArgumentError('expected NAME=COMMAND');
  return [...peers, { name, command }];
}

const scenarioHelp = Object.entries(SCENARIOS).map(
  ([name, { description, size }]) =>
    `  ${name.padEnd(16)}${description.replace('SIZE', `[${size.toLocaleString('en')}]`)}`,
);
const groupHelp = Object.entries(GROUPS).map(([name, members]) => `  ${name.padEnd(16)}${members.join(' and ')}`);
const program = new Command('npm run bench --')
  .description('Times controllers in a dedicated one-node cluster. Requires root on Debian, and micromamba.')
  .addArgument(new Argument('[scenario...]').choices(Object.keys({ ...SCENARIOS, ...GROUPS })))
  .option('--size <count>', 'overrides the default size of each scenario, shown in brackets', parsePositiveInteger)
  .option('--replicas <count>', 'number of Tiphys replicas', parsePositiveInteger)
  .option('--peer <name=command>', 'another controller, as one command that reads $KUBECONFIG (repeatable)', addPeer)
  .option('--peer-executor <file>', "a static program to publish as an image, under the file's name")
  .option('--timeout <seconds>', 'abort a scenario after this time, and report its progress', parsePositiveInteger, 600)
  .option('--node-flags <flags>', 'Node.js flags for Tiphys, such as --cpu-prof')
  .addHelpText('after', ['\nScenarios:', ...scenarioHelp, ...groupHelp].join('\n'))
  .addHelpText('after', `\nBy default: ${DEFAULT_SCENARIOS.join(' ')}`)
  .parse();
const options = program.opts<Options>();
if (process.getuid?.() !== 0) program.error('the benchmark starts a cluster, so it needs root');
const imageDirectory = await mkdtemp(path.join(tmpdir(), 'tiphys-bench-'));
let executorBuild: Promise<unknown> | undefined;

async function publishExecutor(): Promise<void> {
  const rootfs = path.join(imageDirectory, 'executor');
  executorBuild ??= runCommand('npm', ['run', 'executor:rootfs', '--', rootfs]);
  await executorBuild;
  await publishImage(EXECUTOR_IMAGE, rootfs, await readFile(`${rootfs}.json`, 'utf8'));
}

async function publishPeerExecutor(file: string): Promise<void> {
  const [rootfs, name] = [path.join(imageDirectory, 'peer'), path.basename(file)];
  await cp(file, path.join(rootfs, 'bin', name), { dereference: true });
  await publishImage(name, rootfs);
}

async function runTrial(config: TrialConfig): Promise<TrialReport> {
  const { hasRealNode } = getScenario(config.scenario);
  await runCommand(CLUSTER_SCRIPT, hasRealNode ? ['up'] : ['up', '--no-node']);
  if (hasRealNode && !config.peer) await publishExecutor();
  if (hasRealNode && config.peer && options.peerExecutor) await publishPeerExecutor(options.peerExecutor);
  const trialScript = path.join(import.meta.dirname, 'controller/trial.ts');
  return JSON.parse(await runInCluster(process.execPath, [...process.execArgv, trialScript, JSON.stringify(config)]));
}

/** Tiphys runs last, so that its line can include the ratio to the fastest peer. */
async function compareSystems(scenario: string): Promise<void> {
  const defaults = getScenario(scenario);
  const { size = defaults.size, replicas = defaults.replicas ?? 1, timeout: timeoutSeconds, nodeFlags } = options;
  const peerSeconds: number[] = [];
  for (const peer of [...(replicas === 1 ? (options.peer ?? []) : []), undefined]) {
    const report = await runTrial({ scenario, size, replicas, timeoutSeconds, nodeFlags, peer });
    const seconds = report.error ? undefined : report.seconds;
    if (peer && seconds) peerSeconds.push(seconds);
    const isCompared = !peer && seconds && peerSeconds.length > 0;
    const speedup = isCompared ? roundMeasurement(Math.min(...peerSeconds) / seconds) : undefined;
    console.log(JSON.stringify({ scenario, size, system: peer?.name ?? 'tiphys', speedup, ...report }));
    if (report.error) process.exitCode = 1;
  }
}

// SIGINT terminates the awaited child process, so the `finally` block still runs.
process.on('SIGINT', () => {});
try {
  const scenarioNames = program.args.length > 0 ? program.args : DEFAULT_SCENARIOS;
  for (const scenario of scenarioNames.flatMap((name) => GROUPS[name] ?? name)) await compareSystems(scenario);
} finally {
  await runCommand(CLUSTER_SCRIPT, ['down']);
  await rm(imageDirectory, { recursive: true });
}
