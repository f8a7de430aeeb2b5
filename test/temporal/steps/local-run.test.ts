// The example and the guide's Hera program, with the built command and the example's own worker.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { parseHistory } from '../../../src/replay/history.ts';
import { Replayer } from '../../../src/replay/replayer.ts';
import { createCliHarness } from '../../support/cli.ts';
import { useTemporal } from '../../support/temporal.ts';
import { ensurePythonPackage } from '../../support/tools.ts';
import { startPythonWorker } from './python-worker.ts';

const EXAMPLE = 'examples/temporal-steps/billing.yaml';
const heraPython = await ensurePythonPackage('hera==7.1.0');
const temporal = useTemporal();
let worker: ReturnType<typeof startPythonWorker>;

beforeAll(() => {
  worker = startPythonWorker(['examples/temporal-steps/worker.py'], { TEMPORAL_ADDRESS: temporal.address });
});
afterAll(() => worker.stop());

function listStepOutputs(stdout: string) {
  const nodes = Object.values(JSON.parse(stdout).status.nodes).filter(({ type }) => type === 'Plugin');
  return Object.fromEntries(nodes.map(({ displayName, outputs }) => [displayName, outputs]));
}

it('runs the example, leaves no workflow open, and replays its history', { timeout: 120_000 }, async () => {
  const { runWorkflow, spawnCli } = createCliHarness();
  const { code, stdout, stderr } = await runWorkflow(EXAMPLE, '--temporal-address', temporal.address, '-o', 'json');
  expect(code, stderr).toBe(0);
  expect(listStepOutputs(stdout)['charge(1:grace)'].parameters).toEqual([{ name: 'receipt', value: 'receipt-grace' }]);
  const countOpenWorkflows = async () => (await temporal.client.workflow.count("ExecutionStatus = 'Running'")).count;
  await expect.poll(countOpenWorkflows, { timeout: 20_000 }).toBe(0);

  const history = await spawnCli('history', '--local', '@latest').result;
  const replayer = new Replayer(parseHistory(history.stdout, EXAMPLE));
  expect(replayer.warnings).toEqual([]);
  expect(replayer.getWorkflow(replayer.lastFrameIndex).status).toEqual(JSON.parse(stdout).status);
});

it('runs a stubbed step, and rejects another without --temporal-address', { timeout: 120_000 }, async () => {
  const { runWorkflow, writeFile } = createCliHarness({ TEMPORAL_ADDRESS: temporal.address });
  const stub = writeFile('customers.yaml', { result: '["ada"]' });
  const { code, stdout } = await runWorkflow(EXAMPLE, '--stub', `customers=${stub}`);
  expect(stdout).toMatch(/charge\(0:ada\).*pass --temporal-address/);
  expect(code).toBe(1);
});

it("runs the guide's Hera program, whose request to Argo Server has the step too", { timeout: 120_000 }, async () => {
  const [, program] = /```python\n(import json.*?)```/s.exec(readFileSync('docs/guides/temporal.md', 'utf8'));
  const printRequest =
    'print("#", models.WorkflowCreateRequest(workflow=workflow.build()).model_dump_json(exclude_unset=True))';
  const manifest = execFileSync(heraPython, ['-c', program + printRequest], { encoding: 'utf8' });
  expect(manifest).toContain('"plugin":{"temporal":{"activity":"listCustomers"');
  const { runWorkflow, writeFile } = createCliHarness();
  const { stdout } = await runWorkflow(
    writeFile('hera.yaml', manifest),
    '--temporal-address',
    temporal.address,
    '-o',
    'json',
  );
  expect(listStepOutputs(stdout)).toEqual({ customers: { result: '["ada","grace"]' } });
});
