// `npm run chaos`: see docs/design/guarantees.md. It tests dist/, and exits with 1 if a guarantee is violated.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { createRandom } from '../engine/support/generate.ts';
import { createPatchedBuild } from '../support/patched-build.ts';
import { ChaosRunner } from './chaos-runner.ts';
import { type FaultName, sampleFaults } from './faults.ts';
import { Stack } from './stack.ts';

const MAX_LISTED_VIOLATIONS = 10;
const TIMED_FAULTS: FaultName[] = ['restart a controller', 'kill a controller', 'kill Temporal', 'kill the API server'];
/** A patch that deletes and recreates an existing pod instead of adopting it. */
const BROKEN_ADOPTION: [RegExp, string] = [
  /return \{ kind: "adopted",.*\};/,
  'await this.deleteReplacedPod(pod.metadata, pod.metadata.uid); return { kind: "waiting", message: "" };',
];

function parseNonNegativeInteger(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('expected a non-negative integer');
  return Number(text);
}

const options = new Command('npm run chaos --')
  .option('--workflows <count>', 'number of workflows', parseNonNegativeInteger, 500)
  .option('--faults <count>', 'number of kills, partitions and other faults', parseNonNegativeInteger, 100)
  .option(
    '--burst <count>',
    'number of one-step workflows to submit during restarts (default: half of --workflows)',
    parseNonNegativeInteger,
  )
  .option('--seed <number>', 'random seed for the workflows and the faults', parseNonNegativeInteger, 1)
  .option(
    '--timings <rounds>',
    'number of recovery time measurements for each kind of kill',
    parseNonNegativeInteger,
    1,
  )
  .option('--break-adoption', 'patch the build to break pod adoption, to verify that the test detects it')
  .option('--dist <directory>', 'the build directory', process.env.TIPHYS_DIST ?? 'dist')
  .parse()
  .opts();

const tempDirectory = await mkdtemp(path.join(tmpdir(), 'tiphys-chaos-'));
const logLine = (line: string) => console.error(`${new Date().toISOString()} ${line}`);
const stack = new Stack(tempDirectory);
let runner: ChaosRunner | undefined;
try {
  logLine(`logs are in ${tempDirectory}, which is retained after a failure`);
  await stack.start(
    await createPatchedBuild(options.dist, tempDirectory, options.breakAdoption ? [BROKEN_ADOPTION] : []),
  );
  runner = new ChaosRunner(stack, options.seed, logLine);
  await runner.runWithFaults(options.workflows, sampleFaults(options.faults, createRandom(options.seed)));
  await runner.runBurst(options.burst ?? Math.ceil(options.workflows / 2));
  const violationsByKind = await runner.findViolations();
  console.log(
    `seed ${options.seed}: ${options.workflows} workflows, ${runner.podCount} pods, ${runner.calleeCount} callees, ${options.faults} faults`,
  );
  for (const [kind, violations] of Object.entries(violationsByKind)) {
    console.log([`${kind}: ${violations.length}`, ...violations.slice(0, MAX_LISTED_VIOLATIONS)].join('\n  '));
  }
  const allViolations = Object.values(violationsByKind).flat();
  if (allViolations.length > 0) {
    process.exitCode = 1;
    await writeFile(
      path.join(tempDirectory, 'workflows.json'),
      JSON.stringify(runner.findAffectedWorkflows(allViolations), null, 1),
    );
  } else if (options.timings > 0) {
    const timings = await runner.measureRecoveryTimes(
      TIMED_FAULTS.flatMap((name) => Array(options.timings).fill(name)),
    );
    for (const [name, seconds] of timings) console.log(`longest stall after "${name}": ${seconds} s`);
  }
} finally {
  runner?.stop();
  await stack.stop();
}
if (!process.exitCode) await rm(tempDirectory, { recursive: true });
