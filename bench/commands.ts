// Times the command line on small and large inputs: `npm run bench -- commands`.
// With `--kubeconfig FILE`, it also creates the workflows in a new namespace of that cluster (no controller needed).
// `--peer argo` times Argo's CLI on them too.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Command } from 'commander';
import pLimit from 'p-limit';
import type { NodeStatus, Workflow } from '../src/api/index.ts';
import { LABEL } from '../src/api/labels.ts';
import { hashFnv1a } from '../src/api/node-names.ts';
import { NAMESPACES, WORKFLOWS } from '../src/api/resources.ts';
import { createRun } from '../src/client/local/create-run.ts';
import { openTarget } from '../src/client/open-target.ts';
import { compressNodes } from '../src/storage/nodes/node-storage.ts';
import { TIPHYS_PATH } from './support/build.ts';
import { buildArray, computeMedian, parsePositiveInteger } from './support/numbers.ts';

const LARGE_NODE_COUNT = 10_000;
const WORKFLOW_COUNT = 5000;
const CLOCK_TICK_MS = 10;
const NAMESPACE = `bench-commands-${process.pid}`;
const READ_COMMANDS = ['get small-0', 'get large', 'get large -o json', 'get @latest -o name', 'list', 'list -o json'];
const ONE_STEP_WORKFLOW: Workflow = {
  apiVersion: WORKFLOWS.apiVersion,
  kind: WORKFLOWS.kind,
  metadata: { generateName: 'one-' },
  spec: { entrypoint: 'main', templates: [{ name: 'main', container: { image: 'busybox', command: ['true'] } }] },
};

const options = new Command()
  .option('--kubeconfig <file>', 'also time the commands on this cluster')
  .option('--peer <program>', 'the argo CLI')
  .option('--rounds <count>', 'number of runs of each command', parsePositiveInteger, 5)
  .parse()
  .opts<{ kubeconfig?: string; peer?: string; rounds: number }>();

async function buildCompletedWorkflow(name: string, podCount: number): Promise<Workflow> {
  const completedFields = {
    phase: 'Succeeded',
    startedAt: '2030-01-01T00:00:00Z',
    finishedAt: '2030-01-01T00:01:00Z',
  } as const;
  const pods = buildArray(podCount, (index): NodeStatus => {
    const displayName = `task-${index}`;
    const identity = { id: `${name}-${hashFnv1a(displayName)}`, name: `${name}.${displayName}`, displayName };
    const inputs = { parameters: [{ name: 'item', value: String(index) }] };
    return { ...identity, ...completedFields, type: 'Pod', boundaryID: name, templateName: 'main', inputs };
  });
  const root: NodeStatus = {
    id: name,
    name,
    displayName: name,
    type: 'DAG',
    children: pods.map(({ id }) => id),
    ...completedFields,
  };
  const nodes = Object.fromEntries([root, ...pods].map((node) => [node.id, node]));
  const nodeFields =
    podCount < LARGE_NODE_COUNT ? { nodes } : { compressedNodes: await compressNodes(JSON.stringify(nodes)) };
  const metadata = { namespace: NAMESPACE, name, labels: { [LABEL.completed]: 'true' } };
  return { ...ONE_STEP_WORKFLOW, metadata, status: { ...completedFields, ...nodeFields } };
}

/** Returns the user and system CPU time of the child processes that have exited. */
function readChildrenCpuMs(): number {
  const [user = 0, system = 0] = readFileSync('/proc/self/stat', 'utf8').split(') ')[1]?.split(' ').slice(13) ?? [];
  return (Number(user) + Number(system)) * CLOCK_TICK_MS;
}

function measureCommand(label: string, [program = '', ...args]: string[]): void {
  const rounds = buildArray(options.rounds, () => {
    const [startMs, startCpuMs] = [performance.now(), readChildrenCpuMs()];
    const { status: exitCode, stderr, error } = spawnSync(program, args, { stdio: ['ignore', 'ignore', 'pipe'] });
    if (exitCode !== 0) throw error ?? new Error(`${label} failed:\n${stderr}`);
    return { wallMs: performance.now() - startMs, cpuMs: readChildrenCpuMs() - startCpuMs };
  });
  const [wallMs, cpuMs] = [
    computeMedian(rounds.map((round) => round.wallMs)),
    computeMedian(rounds.map((round) => round.cpuMs)),
  ];
  console.log(`${label.padEnd(40)}${wallMs.toFixed(0).padStart(7)} ms${String(cpuMs).padStart(7)} ms of CPU`);
}

async function measureOnCluster(kubeconfig: string, workflows: Workflow[]): Promise<void> {
  const target = await openTarget({ kubeconfig });
  if (target.kind !== 'cluster') return;
  await target.cluster.create(NAMESPACES, { metadata: { name: NAMESPACE } });
  try {
    await pLimit(8).map(workflows, (workflow) => target.cluster.create(WORKFLOWS, workflow));
    for (const command of READ_COMMANDS) {
      const args = [...command.split(' '), '--kubeconfig', kubeconfig, '-n', NAMESPACE];
      measureCommand(`cluster: ${command}`, [process.execPath, TIPHYS_PATH, ...args]);
      if (options.peer) measureCommand(`   peer: ${command}`, [options.peer, ...args]);
    }
  } finally {
    await target.cluster.delete(NAMESPACES, { namespace: '', name: NAMESPACE });
  }
}

const stateDirectory = mkdtempSync(path.join(tmpdir(), 'tiphys-bench-'));
process.env.XDG_STATE_HOME = stateDirectory;
try {
  writeFileSync(path.join(stateDirectory, 'one.json'), JSON.stringify(ONE_STEP_WORKFLOW));
  measureCommand('node alone', [process.execPath, '-e', '']);
  measureCommand('--help', [process.execPath, TIPHYS_PATH, '--help']);
  measureCommand('run, one step', [
    process.execPath,
    TIPHYS_PATH,
    'run',
    '--runtime=bubblewrap',
    path.join(stateDirectory, 'one.json'),
  ]);
  const smallWorkflows = await Promise.all(
    buildArray(WORKFLOW_COUNT - 1, (index) => buildCompletedWorkflow(`small-${index}`, 5)),
  );
  const workflows = [...smallWorkflows.reverse(), await buildCompletedWorkflow('large', LARGE_NODE_COUNT)];
  for (const workflow of workflows) await createRun({ workflow, supporting: [], images: [] }, {});
  for (const command of READ_COMMANDS)
    measureCommand(`local: ${command}`, [process.execPath, TIPHYS_PATH, ...command.split(' '), '--local']);
  if (options.kubeconfig) await measureOnCluster(options.kubeconfig, workflows);
} finally {
  rmSync(stateDirectory, { recursive: true });
}
