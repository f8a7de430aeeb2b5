// Node lifecycles: retries, hooks, limits, deadlines, cancellation, and restarts from a status.
import { describe, expect, it } from 'vitest';
import { interpretPodArgs, Simulation, START_MS, simulateWorkflow } from './support/simulator.ts';
import { buildTestWorkflow } from './support/templates.ts';

const getLaunchSeconds = (simulation) =>
  simulation.launchedPods.map(({ atMs }) => Math.round((atMs - START_MS) / 1000));
const buildRetryWorkflow = (strategy, args = 'exit 1') =>
  buildTestWorkflow(`retryStrategy: ${strategy}\ncontainer: {image: i, args: [${args}]}`);

describe('retryStrategy', () => {
  it.each(['OnFailure', 'OnError', 'OnTransientError', 'Always'])('retries a lost pod under %s', async (policy) => {
    const simulation = await simulateWorkflow(buildRetryWorkflow(`{limit: 1, retryPolicy: ${policy}}`, 'evicted'));
    expect(simulation.phases).toEqual({ wf: 'Error', 'wf(0)': 'Error', 'wf(1)': 'Error' });
    expect(simulation.status.message).toBe('No more retries left');
  });

  it('retries a lost pod after a restart from the status during the backoff', async () => {
    const workflow = buildRetryWorkflow('{limit: 1, backoff: {duration: 1m}}', 'evicted');
    const restartedSimulation = await simulateWorkflow(workflow, {
      previousStatus: (await Simulation.start(workflow)).run(10).status,
    });
    expect(restartedSimulation.phases).toEqual({ wf: 'Error', 'wf(0)': 'Error', 'wf(1)': 'Error' });
  });

  it('applies retryPolicy to a restored Error whose exit code is 0', async () => {
    const workflow = buildRetryWorkflow('{limit: 1, backoff: {duration: 1m}}', 'evicted');
    const previousStatus = structuredClone((await Simulation.start(workflow)).run(10).status);
    Object.values(previousStatus.nodes).find(({ type }) => type === 'Pod').outputs = { exitCode: '0' };
    expect((await simulateWorkflow(workflow, { previousStatus })).phases).toEqual({ wf: 'Error', 'wf(0)': 'Error' });
  });

  it('does not retry a nonzero exit code under OnError', async () => {
    const simulation = await simulateWorkflow(buildRetryWorkflow('{limit: 3, retryPolicy: OnError}'));
    expect([simulation.launchedPods.length, simulation.status.phase, simulation.status.message]).toEqual([
      1,
      'Failed',
      'main: Error (exit code 1)',
    ]);
  });

  it('retries a message that matches TRANSIENT_ERROR_PATTERN', async () => {
    const workflow = buildRetryWorkflow('{limit: 1, retryPolicy: OnTransientError}');
    expect((await simulateWorkflow(workflow)).launchedPods).toHaveLength(1);
    expect(
      (await simulateWorkflow(workflow, { policy: { transientErrorPattern: 'exit code [12]' } })).launchedPods,
    ).toHaveLength(2);
  });

  it('evaluates its expression with the variables of the last attempt', async () => {
    const simulation = await simulateWorkflow(
      buildRetryWorkflow(
        `{limit: 9, expression: 'asInt(lastRetry.exitCode) < 3 && lastRetry.message matches "main"'}`,
        '"exit {{= asInt(lastRetry.exitCode) + 1 }}"',
      ),
    );
    expect([simulation.launchedPods.length, simulation.status.message]).toEqual([
      3,
      'retryStrategy.expression evaluated to false',
    ]);
  });

  it('backs off up to the cap, and not after the last attempt', async () => {
    const simulation = await simulateWorkflow(
      buildRetryWorkflow('{limit: 3, backoff: {duration: "10", factor: 3, cap: 1m}}'),
    );
    expect(getLaunchSeconds(simulation)).toEqual([0, 11, 42, 103]);
    expect(simulation.nowMs - START_MS).toBe(104_000);
  });

  it('stops retrying if the backoff would exceed maxDuration', async () => {
    const simulation = await simulateWorkflow(
      buildRetryWorkflow('{limit: 9, backoff: {duration: 10s, factor: 10, maxDuration: 1m}}'),
    );
    expect([simulation.launchedPods.length, simulation.status.message]).toEqual([
      2,
      'Backoff would exceed max duration limit',
    ]);
  });

  it('avoids the hosts of failed attempts', async () => {
    const simulation = await simulateWorkflow(buildRetryWorkflow('{limit: 1, affinity: {nodeAntiAffinity: {}}}'));
    expect(simulation.launchedPods.map(({ avoidHosts }) => avoidHosts)).toEqual([undefined, ['host']]);
  });
});

describe('pods that do not start', () => {
  it('complete the workflow with Error and the rejection message', async () => {
    const simulation = await simulateWorkflow(buildTestWorkflow('container: {image: i}'), {
      handleRequest: () => ({ kind: 'refused', message: 'denied: no' }),
    });
    expect(simulation.status).toMatchObject({ phase: 'Error', message: 'denied: no' });
  });

  it('stay Pending with the quota message until the quota is available', async () => {
    let isQuotaFull = true;
    const simulation = await Simulation.start(buildTestWorkflow('container: {image: i}'), {
      handleRequest: () => (isQuotaFull ? { kind: 'later', message: 'exceeded quota' } : undefined),
    });
    expect(simulation.run(600).getNode('wf')).toMatchObject({ phase: 'Pending', message: 'exceeded quota' });
    isQuotaFull = false;
    expect(simulation.run().getNode('wf').phase).toBe('Succeeded');
    expect(simulation.getNode('wf').message).toBeUndefined();
  });

  it('fail every container of a container set', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        'containerSet: {containers: [{name: a, image: i, command: [c]}, {name: b, image: i, command: [c], dependencies: [a]}]}',
      ),
      {
        getPodResult: () => ({ phase: 'Failed', message: 'setup: Error (exit code 1)' }),
      },
    );
    expect(simulation.phases).toEqual({ wf: 'Failed', a: 'Failed', b: 'Failed' });
  });

  it.each(['timeout', 'pendingTimeout'])('fail at their %s, and are stopped', async (field) => {
    const simulation = await simulateWorkflow(buildTestWorkflow(`${field}: 5s\ncontainer: {image: i}`), {
      getPodResult: () => ({ pendingMessage: 'Unschedulable' }),
    });
    expect(simulation.status).toMatchObject({ phase: 'Failed', message: 'timeout: Unschedulable' });
    expect(simulation.livePods.size).toBe(0);
  });
});

describe('hooks', () => {
  const buildHookedWorkflow = (template, hooks) =>
    buildTestWorkflow(`steps: [[{name: a, template: ${template}, hooks: ${hooks}}], [{name: b, template: pass}]]`);

  it('run once for a retried step, and block the next step', async () => {
    const simulation = await simulateWorkflow(
      buildHookedWorkflow(
        'flaky',
        `{up: {template: slow, expression: 'steps.a.status == "Running"'}, exit: {template: fail}}`,
      ),
    );
    expect(simulation.launchedPods.map(({ nodeName }) => nodeName).sort()).toEqual([
      'wf[0].a(0)',
      'wf[0].a(1)',
      'wf[0].a.hooks.up',
      'wf[0].a.onExit',
      'wf[1].b',
    ]);
    expect(getLaunchSeconds(simulation).at(-1)).toBe(100);
    expect(simulation.status.phase).toBe('Succeeded');
  });

  it('fire on Running for a pod that was only reported as completed', async () => {
    const simulation = await Simulation.start(
      buildHookedWorkflow('pass', `{up: {template: pass, expression: 'steps.a.status == "Running"'}}`),
    );
    simulation.send({
      kind: 'pod',
      node: simulation.getNode('a').id,
      report: { phase: 'Succeeded', outputs: { exitCode: '0' } },
    });
    expect(simulation.run().phases['a.hooks.up']).toBe('Succeeded');
  });

  it("read their step's outputs", async () => {
    const hook =
      '{exit: {template: echo, arguments: {parameters: [{name: text, value: "{{steps.a.exitCode}} {{steps.a.status}}"}]}}}';
    expect((await simulateWorkflow(buildHookedWorkflow('fail', hook))).getInput('a.onExit')).toBe('1 Failed');
  });

  it('fail the workflow if their expression is invalid', async () => {
    const simulation = await simulateWorkflow(
      buildHookedWorkflow('pass', `{invalid: {template: pass, expression: 'asInt(steps.a.status) > 1'}}`),
    );
    expect(simulation.status).toMatchObject({
      phase: 'Failed',
      message: expect.stringContaining('hook a.hooks.invalid could not start'),
    });
  });

  it('pass workflow.failures to the exit handler, whose own failure fails the workflow', async () => {
    const exitHook =
      'hooks: {exit: {template: echo, arguments: {parameters: [{name: text, value: "{{workflow.failures}}"}]}}}';
    const simulation = await simulateWorkflow(buildTestWorkflow('dag: {tasks: [{name: a, template: fail}]}', exitHook));
    expect(JSON.parse(JSON.parse(simulation.getInput('wf.onExit')))[0]).toEqual({
      displayName: 'a',
      message: 'main: Error (exit code 1)',
      templateName: 'fail',
      phase: 'Failed',
      podName: simulation.launchedPods[0].podName,
      finishedAt: '2030-01-02T03:04:06Z',
    });
    expect((await simulateWorkflow(buildTestWorkflow('container: {image: i}', 'onExit: fail'))).status.phase).toBe(
      'Failed',
    );
  });
});

describe('limits', () => {
  it('start the next pod as soon as one has completed', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow('parallelism: 2\nsteps: [[{name: a, template: pass, withSequence: {count: "5"}}]]'),
    );
    expect(getLaunchSeconds(simulation)).toEqual([0, 0, 1, 1, 2]);
  });

  it('apply an edit of spec.parallelism', async () => {
    const simulation = (
      await Simulation.start(
        buildTestWorkflow('steps: [[{name: a, template: slow, withItems: [1, 2, 3]}]]', 'parallelism: 1'),
      )
    ).run(5);
    expect(getLaunchSeconds(simulation.editSpec({ parallelism: 3 }).run())).toEqual([0, 5, 5]);
  });

  it('do not count a daemon that is ready, which would starve its clients', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        'steps: [[{name: a, template: server}], [{name: b, template: echo, arguments: {parameters: [{name: text, value: "{{steps.a.ip}}"}]}}]]',
        'parallelism: 1',
      ),
    );
    expect([simulation.status.phase, simulation.getInput('b'), simulation.getNode('a').phase]).toEqual([
      'Succeeded',
      '10.0.0.1',
      'Succeeded',
    ]);
  });

  it('publish the waiters of a lock, and release it when its holder completes', async () => {
    const simulation = (
      await Simulation.start(buildTestWorkflow('steps: [[{name: a, template: locked}, {name: b, template: locked}]]'))
    ).run(2);
    expect(simulation.getNode('b')).toMatchObject({
      phase: 'Pending',
      synchronizationStatus: { waiting: 'team/Mutex/deploy' },
    });
    expect(simulation.status.synchronization.mutex.holding).toEqual([
      { mutex: 'team/Mutex/deploy', holder: `team/wf/${simulation.getNode('a').id}` },
    ]);
    expect(getLaunchSeconds(simulation.run())).toEqual([0, 5]);
  });

  it('reject a mutex that the workflow itself holds', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow('steps: [[{name: a, template: locked}]]', 'synchronization: {mutexes: [{name: deploy}]}'),
    );
    expect(simulation.getNode('a').message).toBe(
      'team/Mutex/deploy can never be acquired: the workflow holds it until this step completes',
    );
  });
});

describe('cancellation', () => {
  const buildMixedWorkflow = (spec) =>
    buildTestWorkflow(
      `dag: {tasks: [{name: pod, template: slow}, {name: daemon, template: server}, {name: retry, template: long-backoff},
        {name: gate, template: gate}, {name: later, template: pass, depends: pod}]}`,
      `{onExit: pass, ${spec}}`,
    );
  const cancelledPhases = {
    wf: 'Failed',
    pod: 'Failed',
    daemon: 'Succeeded',
    retry: 'Failed',
    'retry(0)': 'Failed',
    gate: 'Failed',
    later: 'Omitted',
  };

  it.each([false, true])('on Stop cancels every node except the exit handler (suspended: %s)', async (suspend) => {
    const simulation = (await Simulation.start(buildMixedWorkflow('')))
      .run(5)
      .editSpec({ suspend })
      .editSpec({ shutdown: 'Stop' })
      .run();
    expect(simulation.phases).toEqual({ ...cancelledPhases, 'wf.onExit': 'Succeeded' });
    expect([simulation.status.message, simulation.getNode('pod').message]).toEqual([
      "Stopped with strategy 'Stop'",
      'workflow shutdown with strategy:  Stop',
    ]);
    expect(simulation.livePods.size).toBe(0);
  });

  it('on Terminate runs no exit handler', async () => {
    expect(
      (await Simulation.start(buildMixedWorkflow(''))).run(5).editSpec({ shutdown: 'Terminate' }).run().phases,
    ).toEqual(cancelledPhases);
  });

  it('at the deadline exempts the exit handler', async () => {
    const simulation = await simulateWorkflow(buildMixedWorkflow('activeDeadlineSeconds: 5'));
    expect(simulation.phases).toEqual({ ...cancelledPhases, 'wf.onExit': 'Succeeded' });
    expect(simulation.getNode('pod').message).toBe('Step exceeded its deadline');
    expect(simulation.launchedPods.at(-1).deadlineMs).toBeUndefined();
  });

  it.each(['suspended', 'queued for memory'])(
    'at the deadline stops the pods of a workflow that is %s',
    async (pauseReason) => {
      const simulation = (
        await Simulation.start(buildTestWorkflow('steps: [[{name: a, template: slow}]]', '{activeDeadlineSeconds: 8}'))
      ).run(5);
      expect(simulation.livePods.size).toBe(1);
      if (pauseReason === 'suspended') simulation.editSpec({ suspend: true });
      else simulation.send({ kind: 'memory', isQueued: true });
      simulation.run();
      expect([simulation.status.phase, simulation.getNode('a').message, simulation.livePods.size]).toEqual([
        'Failed',
        'Step exceeded its deadline',
        0,
      ]);
    },
  );

  it('at the deadline fails a workflow that was never resumed', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow('container: {image: i}', '{suspend: true, activeDeadlineSeconds: 3}'),
    );
    expect([simulation.status.phase, simulation.status.message, simulation.launchedPods]).toEqual([
      'Failed',
      'Step exceeded its deadline',
      [],
    ]);
  });

  it('by failFast starts no new node, lets pods complete, and stops retries and daemons', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(`failFast: true\ndag: {tasks: [{name: bad, template: exit, arguments: {parameters: [{name: code, value: "1"}]}, depends: daemon},
        {name: pod, template: slow}, {name: daemon, template: server}, {name: retry, template: long-backoff}, {name: later, template: pass, depends: pod}]}`),
    );
    expect(simulation.phases).toEqual({
      wf: 'Failed',
      bad: 'Failed',
      pod: 'Succeeded',
      daemon: 'Succeeded',
      retry: 'Failed',
      'retry(0)': 'Failed',
    });
  });

  it.each([
    ['', 'Succeeded'],
    ['failFast: true,', undefined],
  ])(
    'by dag.failFast blocks other branches only if the field is explicitly true (%s)',
    async (field, expectedPhase) => {
      const simulation = await simulateWorkflow(
        buildTestWorkflow(
          `dag: {${field} tasks: [{name: bad, template: fail}, {name: pod, template: slow}, {name: later, template: pass, depends: pod}]}`,
        ),
      );
      expect([simulation.status.phase, simulation.phases.later]).toEqual(['Failed', expectedPhase]);
    },
  );

  it('fails the steps whose daemon failed', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        'steps: [[{name: a, template: server}], [{name: b, template: slow}], [{name: c, template: pass}]]',
      ),
      {
        getPodResult: (pod) => (pod.template.daemon ? { afterMs: 5000, phase: 'Failed' } : interpretPodArgs(pod)),
      },
    );
    expect(simulation.phases).toEqual({ wf: 'Failed', a: 'Failed', b: 'Succeeded' });
  });
});

describe('suspension', () => {
  it('records running pods and starts no new one until the workflow is resumed', async () => {
    const simulation = await Simulation.start(
      buildTestWorkflow('steps: [[{name: a, template: pass}], [{name: b, template: pass}]]'),
    );
    expect(simulation.editSpec({ suspend: true }).run(60).phases).toEqual({ wf: 'Running', a: 'Succeeded' });
    expect(simulation.editSpec({ suspend: false }).run().status.phase).toBe('Succeeded');
  });

  it("outputs a client's supplied value, or the default after the duration", async () => {
    const workflow = buildTestWorkflow(
      'steps: [[{name: approve, template: approve}], [{name: b, template: echo, arguments: {parameters: [{name: text, value: "{{steps.approve.outputs.parameters.ok}}"}]}}]]',
      'templates: [{name: approve, suspend: {duration: 1h}, outputs: {parameters: [{name: ok, valueFrom: {supplied: {}, default: late}}]}}]',
    );
    const simulation = (await Simulation.start(workflow)).run(5);
    simulation
      .editNode('approve', { outputs: { parameters: [{ name: 'ok', value: 'yes' }] } })
      .editNode('approve', { phase: 'Succeeded' });
    expect(simulation.run().getInput('b')).toBe('yes');
    expect((await simulateWorkflow(workflow)).getInput('b')).toBe('late');
  });
});

describe('a restart from the status', () => {
  const workflow = buildTestWorkflow(
    `steps: [[{name: a, template: echo, arguments: {parameters: [{name: text, value: first}]}}], [{name: b, template: slow}],
      [{name: c, template: echo, arguments: {parameters: [{name: text, value: "{{steps.a.outputs.result}}"}]}}]]`,
  );

  it('adopts a running pod, and preserves the outputs of completed pods', async () => {
    const originalSimulation = (await Simulation.start(workflow)).run(10);
    const restartedSimulation = await simulateWorkflow(workflow, {
      previousStatus: originalSimulation.status,
      existingPods: originalSimulation.livePods,
    });
    expect(restartedSimulation.launchedPods.map(({ nodeName }) => nodeName)).toEqual(['wf[2].c']);
    expect([
      restartedSimulation.getInput('c'),
      restartedSimulation.status.progress,
      restartedSimulation.getNode('wf').progress,
    ]).toEqual(['first', '3/3', '3/3']);
  });

  it('completes the node of a deleted pod with Error, and does not recreate the pod', async () => {
    const restartedSimulation = await simulateWorkflow(workflow, {
      previousStatus: (await Simulation.start(workflow)).run(10).status,
    });
    expect([restartedSimulation.launchedPods, restartedSimulation.getNode('b').message]).toEqual([[], 'pod deleted']);
  });

  it('treats a pod that a memoized resubmit skipped as Succeeded', async () => {
    const dag = buildTestWorkflow(
      'dag: {tasks: [{name: a, template: pass}, {name: b, template: pass, depends: a.Succeeded}]}',
    );
    const { nodes } = (await simulateWorkflow(dag)).status;
    for (const node of Object.values(nodes)) {
      Object.assign(
        node,
        node.displayName === 'a'
          ? { type: 'Skipped', phase: 'Skipped', message: 'original pod: old-1' }
          : { phase: 'Pending' },
      );
    }
    const simulation = await simulateWorkflow(dag, { previousStatus: { nodes } });
    expect([simulation.status.phase, simulation.launchedPods.map(({ nodeName }) => nodeName)]).toEqual([
      'Succeeded',
      ['wf.b'],
    ]);
  });
});
