import { runInNewContext } from 'node:vm';
import { describe, expect, it } from 'vitest';
import { DEFAULT_BUDGET, describeLimit, MEBIBYTE } from '../../src/api/limits/budget.ts';
import { getNodeInputs } from '../../src/api/status/shared-values.ts';
import { getTotals } from '../../src/engine/state/budget.ts';
import { chargeBytes, runWithBudget } from '../../src/expr/budget.ts';
import { getNodesAfterRerun } from '../../src/rerun/reset-nodes.ts';
import { buildPodLoop, buildSuspendLoop, OVERSIZED_CASES, type OversizedCase } from '../support/oversized-specs.ts';
import { cloneJson, Simulation } from './support/simulator.ts';

const SMALL_BUDGET = { nodes: 2500, bytes: 8 * MEBIBYTE, steps: 12_000_000, pods: 100 };

function startWorkflow(spec, limits = {}, options = {}) {
  const workflow = typeof spec === 'string' ? spec : { metadata: { name: 'wf' }, spec };
  return Simulation.start(workflow, { policy: { budget: { ...DEFAULT_BUDGET, ...limits } }, ...options });
}

async function runWorkflow(spec, limits = {}, options = {}) {
  return (await startWorkflow(spec, limits, options)).run();
}

function getExitArguments(simulation) {
  return simulation.launchedPods.filter(({ onExit }) => onExit).map(({ template }) => template.container.args);
}

describe('a workflow over its budget', () => {
  const cases = Object.entries<OversizedCase>(OVERSIZED_CASES).filter(([, { limits }]) => limits.length > 0);

  it.each(cases)('completes with Error and runs its exit handler: %s', async (name, { spec, limits, template }) => {
    const [limit = 'nodes'] = limits;
    const reducedLimit = limit === 'text' ? 'bytes' : limit;
    const minimumLimits = {
      'hooks-per-item': 12_000,
      'artifact-lists': 12 * MEBIBYTE,
      'long-item-names': 12 * MEBIBYTE,
    };
    // The simulator copies a node's children for each edge, which is too slow for dense-edges at full width.
    const scaledSpec = name === 'dense-edges' ? JSON.parse(JSON.stringify(spec).replace('"10000"', '"300"')) : spec;
    const scaledLimit = { 'dense-edges': 2 * MEBIBYTE, 'aggregated-outputs': 100 * MEBIBYTE, ...minimumLimits }[name];
    const budget = { ...DEFAULT_BUDGET, [reducedLimit]: scaledLimit ?? SMALL_BUDGET[reducedLimit] };
    const simulation = await runWorkflow(scaledSpec, budget);
    expect(simulation.status.phase).toBe('Error');
    expect(simulation.status.message).toContain(describeLimit(budget, limit));
    expect(simulation.status.message).toContain(`template '${template}'`);
    expect(getExitArguments(simulation)).toEqual([['Error']]);
    expect(Object.values(simulation.status.nodes).filter(({ finishedAt }) => !finishedAt)).toEqual([]);
    expect(simulation.state.usage.reservedNodes).toBe(0);
  });

  it('rejects a loop before it allocates an item', async () => {
    const simulation = await runWorkflow(buildSuspendLoop(1_000_000));
    expect(simulation.status.message).toBe(
      "workflow budget exceeded: the limit of 210000 nodes (--max-workflow-nodes), in template 'leaf', called by step 'each' of template 'main'",
    );
    expect(Object.keys(simulation.state.nodes).length).toBeLessThan(10);
  });

  it('stops its pods, runs their exit hooks, and completes with Error despite continueOn and retries', async () => {
    const simulation = await runWorkflow(
      `
      entrypoint: main
      onExit: report
      templates:
      - name: main
        retryStrategy: {limit: 3, retryPolicy: Always}
        dag:
          tasks:
          - {name: slow, template: slow, hooks: {exit: {template: quick}}}
          - {name: first, template: quick}
          - {name: wide, template: quick, dependencies: [first], withSequence: {count: "500"}, continueOn: {error: true}}
      - {name: slow, container: {image: i, args: [sleep 1000]}}
      - {name: quick, container: {image: i}}
      - {name: report, container: {image: i, args: ["{{workflow.failures}}"]}}`,
      { nodes: 200 },
    );
    expect(simulation.status.phase).toBe('Error');
    expect(simulation.phases).toMatchObject({
      slow: 'Failed',
      'slow.onExit': 'Succeeded',
      wide: 'Error',
      'wf.onExit': 'Succeeded',
    });
    expect(simulation.getNode('wf(1)')).toBeUndefined();
    const failures = JSON.parse(JSON.parse(getExitArguments(simulation).at(-1)[0]));
    expect(failures.map(({ displayName }) => displayName)).toEqual(['wide', 'wf']);
  });

  it('cancels an exit handler that exceeds its own allowance', async () => {
    const { spec } = OVERSIZED_CASES['unlimited-retries'];
    const simulation = await runWorkflow({ ...spec, onExit: 'fail' }, { nodes: 400 });
    expect(simulation.status.phase).toBe('Error');
    expect(Object.keys(simulation.status.nodes).length).toBeLessThan(450);
  });

  it('completes with Error although the output that exceeded it has a default', async () => {
    const simulation = await runWorkflow(
      `
      entrypoint: main
      templates:
      - name: main
        steps: [[{name: a, template: leaf}]]
        outputs: {parameters: [{name: out, valueFrom: {default: none, parameter: "{{=sprig.repeat(200000, 'a')}}"}}]}
      - {name: leaf, suspend: {duration: "0"}}`,
      { bytes: MEBIBYTE },
    );
    expect(simulation.status).toMatchObject({ phase: 'Error', message: expect.stringContaining('for one value') });
  });
});

describe('a workflow within its budget', () => {
  it('stores a repeated value once, and passes the full value to every pod', async () => {
    const spec = JSON.parse(JSON.stringify(OVERSIZED_CASES['repeated-parameter-pods'].spec).replace('"1000"', '"100"'));
    const simulation = await runWorkflow(spec, { bytes: 8 * MEBIBYTE });
    expect(simulation.status.phase).toBe('Succeeded');
    const getExpectedText = (index) => `${index} ${'0123456789'.repeat(20_000)}`;
    expect(simulation.launchedPods[99].template.inputs.parameters).toEqual([
      { name: 'text', value: getExpectedText(99) },
    ]);
    expect(simulation.getInput('each(0:0)') === getExpectedText(0)).toBe(true);
    expect(simulation.getInput('each(99:99)')).toBe(
      '99 01234567890123456789012345678... (200003 characters, in valueParts)',
    );
    expect(
      getNodeInputs(Object.values(simulation.status.nodes), simulation.getNode('each(99:99)')).parameters[0].value ===
        getExpectedText(99),
    ).toBe(true);
    expect(JSON.stringify(simulation.state).length).toBeLessThan(6 * MEBIBYTE);
  });

  it('preserves a repeated value when a retry removes the node that stored it', async () => {
    const spec = JSON.parse(JSON.stringify(OVERSIZED_CASES['repeated-parameter-pods'].spec).replace('"1000"', '"30"'));
    const simulation = await runWorkflow(spec, { bytes: 8 * MEBIBYTE });
    const nodes = Object.values(simulation.status.nodes);
    const discardedNodes = new Set(nodes.filter(({ sharedValues }) => sharedValues));
    const remainingNodes = Object.values(getNodesAfterRerun(nodes, { discarded: discardedNodes, reset: new Set() }, 0));
    expect([discardedNodes.size, remainingNodes.filter(({ sharedValues }) => sharedValues).length]).toEqual([1, 1]);
    expect(getNodeInputs(remainingNodes, simulation.getNode('each(29:29)')).parameters[0].value).toHaveLength(200_003);
  });

  it('runs no more concurrent pods than the budget allows', async () => {
    const simulation = await startWorkflow(buildPodLoop(50), { pods: 20 });
    expect(simulation.run(0.5).livePods.size).toBe(20);
    expect(simulation.run().status.progress).toBe('51/51');
  });

  it('is refunded the items that a failed loop never started', async () => {
    const simulation = await runWorkflow(
      `
      entrypoint: main
      templates:
      - {name: main, retryStrategy: {limit: 3}, parallelism: 1, failFast: true, steps: [[{name: a, template: fail, withSequence: {count: "1000"}}]]}
      - {name: fail, container: {image: i, args: [exit 1]}}`,
      { nodes: 1500 },
    );
    expect(simulation.status).toMatchObject({ phase: 'Failed', message: 'No more retries left' });
  });

  it('is not charged twice for restored nodes', async () => {
    const limits = { nodes: 320, pods: 100 };
    const originalSimulation = (await startWorkflow(buildPodLoop(300), limits)).run(2.5);
    const restartedSimulation = await runWorkflow(buildPodLoop(300), limits, {
      previousStatus: cloneJson(originalSimulation.status),
      existingPods: originalSimulation.livePods,
      nowMs: originalSimulation.nowMs,
    });
    expect(restartedSimulation.status.phase).toBe('Succeeded');
    expect(getTotals(restartedSimulation.state.usage).nodes).toBe(Object.keys(restartedSimulation.state.nodes).length);
  });

  it('starts nothing while it is queued for memory, but can be terminated', async () => {
    const simulation = await startWorkflow(buildPodLoop(500));
    simulation.send({ kind: 'memory', isQueued: true }).run(3600);
    expect(simulation.launchedPods).toEqual([]);
    expect(simulation.status.message).toMatch(/^Waiting for controller memory/);
    expect(simulation.send({ kind: 'memory', isQueued: false }).run().status).toMatchObject({
      phase: 'Succeeded',
      message: null,
    });

    const terminatedSimulation = (await startWorkflow(buildPodLoop(500))).send({ kind: 'memory', isQueued: true });
    expect(terminatedSimulation.editSpec({ shutdown: 'Terminate' }).run().status.phase).toBe('Failed');
  });

  it('is not charged for an evaluation that the sandbox terminated', async () => {
    const evaluateWithBudget = (runLoop) =>
      runWithBudget(() => {
        chargeBytes(64 * MEBIBYTE);
        runLoop();
      });
    expect(() =>
      runInNewContext('evaluate(() => { for (;;); })', { evaluate: evaluateWithBudget }, { timeout: 200 }),
    ).toThrow('timed out');
    const parameters = [{ name: 'p', value: "{{=sprig.repeat(10, 'a')}}" }];
    expect((await runWorkflow({ ...buildPodLoop(1), arguments: { parameters } })).status.phase).toBe('Succeeded');
  });

  it('has no limits if it started before budgets existed', async () => {
    const simulation = await runWorkflow(buildPodLoop(20), {}, { policy: { budget: undefined } });
    expect(simulation.status.phase).toBe('Succeeded');
    expect(simulation.state.usage).toBeUndefined();
  });
});
