// The workflow language: names, edges, values, loops and conditions.
import { describe, expect, it } from 'vitest';
import { Simulation, simulateWorkflow } from './support/simulator.ts';
import { buildTestWorkflow, LEAF_TEMPLATES } from './support/templates.ts';

const buildEchoStep = (name, value, extraFields = '') =>
  `{name: ${name}, template: echo, arguments: {parameters: [{name: text, value: ${JSON.stringify(value)}}]}${extraFields}}`;
const listEdges = (simulation) =>
  Object.values(simulation.status.nodes).flatMap(({ displayName, children = [] }) =>
    children.map((id) => `${displayName} > ${simulation.status.nodes[id].displayName}`),
  );

describe('names and edges', () => {
  it("match Argo's for steps", async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        `steps: [[{name: a, template: pass}], [{name: b, template: pass}, {name: c, template: pass, withItems: [x]}]]`,
      ),
    );
    expect(listEdges(simulation).sort()).toEqual(['[0] > a', '[1] > b', '[1] > c(0:x)', 'a > [1]', 'wf > [0]']);
    expect(simulation.getNode('a')).toMatchObject({
      name: 'wf[0].a',
      type: 'Pod',
      boundaryID: 'wf',
      templateScope: 'local/wf',
      progress: '1/1',
    });
    expect(simulation.getNode('wf').outboundNodes).toEqual([
      simulation.getNode('b').id,
      simulation.getNode('c(0:x)').id,
    ]);
    expect(simulation.status).toMatchObject({ phase: 'Succeeded', progress: '3/3' });
  });

  it("match Argo's for a DAG", async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        `dag: {tasks: [{name: a, template: flaky}, {name: b, template: pass, depends: a, withItems: [1, 2]}, {name: c, template: pass, depends: b}]}`,
      ),
    );
    expect(listEdges(simulation).sort()).toEqual([
      'a > a(0)',
      'a > a(1)',
      'a(1) > b',
      'b > b(0:1)',
      'b > b(1:2)',
      'b(0:1) > c',
      'b(1:2) > c',
      'wf > a',
    ]);
    expect([simulation.getNode('a').type, simulation.getNode('b').type]).toEqual(['Retry', 'TaskGroup']);
  });

  it.each([
    ['the template', { template: { retryStrategy: { limit: 2 } } }],
    ['templateDefaults', { spec: { templateDefaults: { retryStrategy: { limit: 2 } } } }],
    ['the workflow', { spec: { retryStrategy: { limit: 2 } } }],
  ])(
    "resolve {{pod.name}} to the pod's actual name when the retry strategy comes from %s",
    async (_, { template, spec }) => {
      const simulation = await simulateWorkflow({
        metadata: { name: 'wf' },
        spec: {
          ...spec,
          entrypoint: 'main',
          templates: [
            { name: 'main', dag: { tasks: [{ name: 'a', template: 'work' }] } },
            {
              ...template,
              name: 'work',
              inputs: { parameters: [{ name: 'who', default: '{{pod.name}}' }] },
              container: { image: 'i', args: ['{{pod.name}}', '{{inputs.parameters.who}}'] },
            },
          ],
        },
      });
      const [{ podName, nodeId, template: podTemplate }] = simulation.launchedPods;
      expect(podName).toBe(nodeId.replace('wf-', 'wf-work-'));
      expect(podTemplate.container.args).toEqual([podName, podName]);
    },
  );

  it('hash a name as Argo does', async () => {
    const simulation = await simulateWorkflow({
      metadata: { name: 'hello' },
      spec: {
        entrypoint: 'main',
        templates: [{ name: 'main', steps: [[{ name: 'a', template: 'pass' }]] }, ...LEAF_TEMPLATES],
      },
    });
    expect(simulation.getNode('a').id).toBe('hello-2217536542');
  });

  it('distinguish two nodes whose hashes collide', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(`dag: {tasks: [{name: gmubvr, template: pass}, {name: rlxghd, template: pass}]}`),
    );
    const [firstNodeId, secondNodeId] = simulation.launchedPods.map(({ nodeId }) => nodeId);
    expect(secondNodeId.startsWith(`${firstNodeId}-`)).toBe(true);
    expect(new Set(simulation.launchedPods.map(({ podName }) => podName)).size).toBe(2);
    expect(simulation.status.progress).toBe('2/2');
  });
});

describe('values', () => {
  it('are never parsed for tags or escaped once a step has produced them', async () => {
    const text = 'a "quote", a \\ and {{workflow.name}} {{=1+1}} {{steps.x.y}}\n';
    const simulation = await simulateWorkflow(
      buildTestWorkflow(`steps: [[{name: a, template: pass}], [${buildEchoStep('b', '{{steps.a.outputs.result}}')}]]`),
      {
        getPodResult: () => ({ phase: 'Succeeded', outputs: { result: text } }),
      },
    );
    expect(simulation.launchedPods[1].template.container.args).toEqual([`echo ${text}`, `out echoed=${text}`]);
  });

  it("resolve Argo's tags in arguments, defaults and parameters, and preserve other tags", async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        `steps: [[${buildEchoStep('a', '{{workflow.parameters.b}} {{ $.inputs.x }} {{workflow.parameters.{{workflow.parameters.pick}}}}')}]]`,
        `arguments: {parameters: [{name: b, value: "{{workflow.parameters.a}}!"}, {name: a, value: "{{workflow.name}}"}, {name: pick, value: a}]}`,
      ),
    );
    expect(simulation.getInput('a')).toBe('wf! {{ $.inputs.x }} wf');
  });

  it('capture a result only if it is referenced', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        `steps: [[{name: a, template: pass}, {name: b-c, template: pass}], [${buildEchoStep('d', "{{= steps['b-c'].outputs.result }}")}]]`,
      ),
    );
    expect(simulation.launchedPods.map(({ capturesResult }) => capturesResult)).toEqual([false, true, false]);
  });

  it('are read from ConfigMaps, with a default for a missing key', async () => {
    const buildConfigMapTask = (key, extraFields = '') =>
      `{name: ${key}, template: echo, arguments: {parameters: [{name: text, valueFrom: {configMapKeyRef: {name: settings, key: ${key}}${extraFields}}}]}}`;
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        `dag: {tasks: [${buildConfigMapTask('set')}, ${buildConfigMapTask('unset', ', default: fallback')}, ${buildConfigMapTask('absent')}]}`,
      ),
      {
        configMaps: { settings: { set: '{{workflow.name}}' } },
      },
    );
    expect([simulation.getInput('set'), simulation.getInput('unset')]).toEqual(['{{workflow.name}}', 'fallback']);
    expect(simulation.getNode('absent')).toMatchObject({
      phase: 'Error',
      message: "inputs.parameters.text: key 'absent' not found in ConfigMap 'settings'",
    });
  });

  it("of a node that never ran are its default, the consumer's default, or an error that names them", async () => {
    const buildConsumerTask = (name, template, output) =>
      `{name: ${name}, template: ${template}, depends: a, arguments: {parameters: [{name: text, value: "{{tasks.a.outputs.parameters.${output}}}"}]}}`;
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        `dag: {tasks: [{name: a, template: two-outputs, when: "1 == 2"}, ${buildConsumerTask('b', 'echo', 'safe')}, ${buildConsumerTask('c', 'has-default', 'bare')}, ${buildConsumerTask('d', 'echo', 'bare')}]}`,
      ),
    );
    expect([simulation.getInput('b'), simulation.getInput('c')]).toEqual(['fallback', 'input default']);
    expect(simulation.getNode('d').message).toContain('{{tasks.a.outputs.parameters.bare}} was never produced');
    expect(simulation.status.phase).toBe('Error');
  });

  it('never reach a pod as an invalid expression', async () => {
    const simulation = await simulateWorkflow(buildTestWorkflow(`container: {image: i, args: ["{{= asInt('x') }}"]}`));
    expect(simulation.launchedPods).toEqual([]);
    expect(simulation.status).toMatchObject({ phase: 'Error', message: expect.stringContaining("asInt('x')") });
  });

  it('are random, but deterministic for a given seed', async () => {
    const workflow = buildTestWorkflow(
      `steps: [[${buildEchoStep('a', '{{= sprig.randAlphaNum(12) }}')}, ${buildEchoStep('b', '{{= sprig.randAlphaNum(12) }}')}]]`,
    );
    const [firstSimulation, secondSimulation] = [await simulateWorkflow(workflow), await simulateWorkflow(workflow)];
    expect(firstSimulation.getInput('a')).not.toBe(firstSimulation.getInput('b'));
    expect(secondSimulation.getInput('a')).toBe(firstSimulation.getInput('a'));
  });

  it('that are expensive are evaluated in batches, so that other workflows are not starved', async () => {
    const expensiveExpression = '{{= len(filter(1..200000, # % 2 == 0)) }}';
    const simulation = await Simulation.start(
      buildTestWorkflow(`steps: [[${buildEchoStep('a', expensiveExpression, ', withSequence: {count: "30"}')}]]`),
    );
    expect(simulation.launchedPods.length).toBeLessThan(30);
    expect(simulation.run().getInput('a(29:29)')).toBe('100000');
  });

  it('become global outputs that the exit handler reads', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        'container: {image: i, args: [out x=42]}\noutputs: {parameters: [{name: x, globalName: answer, valueFrom: {path: /x}}]}',
        `hooks: {exit: {template: echo, arguments: {parameters: [{name: text, value: "{{workflow.outputs.parameters.answer}} {{workflow.status}}"}]}}}`,
      ),
    );
    expect(simulation.status.outputs).toEqual({ parameters: [{ name: 'answer', value: '42' }] });
    expect(simulation.getInput('wf.onExit')).toBe('42 Succeeded');
  });

  // Tiphys 0.1 reported a bucket with no endpoint, though it saved to the repository's bucket.
  it.each([{}, { bucket: 'ignored' }])('pass artifacts by key, with a subPath (%j)', async (bucket) => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        `steps: [[{name: a, template: makes-file}], [{name: b, template: takes-file, arguments: {artifacts: [{name: in, from: "{{steps.a.outputs.artifacts.file}}", subPath: x}]}}]]`,
      ),
      {
        getPodResult: () => ({
          phase: 'Succeeded',
          outputs: { artifacts: [{ name: 'file', path: '/out', s3: { ...bucket, key: 'k/dir' } }] },
        }),
      },
    );
    expect(simulation.launchedPods[1].template.inputs.artifacts).toEqual([
      { name: 'in', path: '/in', s3: { key: 'k/dir/x' } },
    ]);
  });
});

describe('loops', () => {
  it('preserve number literals, and name items as Argo does', async () => {
    const list = '[1.50, 9007199254740993, "a (b)", {"z": 1, "a": {"k": true}}, [1, "x"], null]';
    const simulation = await simulateWorkflow(
      buildTestWorkflow(`steps: [[${buildEchoStep('a', '{{item}}', `, withParam: '${list}'`)}]]`),
    );
    expect(
      simulation.launchedPods.map(({ nodeName, template }) => [
        nodeName.slice('wf[0].'.length),
        template.inputs.parameters[0].value,
      ]),
    ).toEqual([
      ['a(0:1.50)', '1.50'],
      ['a(1:9007199254740993)', '9007199254740993'],
      ['a(2:a b)', 'a (b)'],
      ['a(3:a:{"k":true},z:1)', '{"a":{"k":true},"z":1}'],
      ['a(4:[1 x])', '[1,"x"]'],
      ['a(5:null)', 'null'],
    ]);
  });

  it.each([
    ['{count: "3"}', ['0', '1', '2']],
    ['{start: "3", end: "1"}', ['3', '2', '1']],
    ['{start: "9", count: "2", format: "n%02d"}', ['n09', 'n10']],
  ])('iterate over withSequence %s', async (sequence, items) => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(`steps: [[${buildEchoStep('a', '{{item}}', `, withSequence: ${sequence}`)}]]`),
    );
    expect(simulation.launchedPods.map(({ template }) => template.inputs.parameters[0].value)).toEqual(items);
  });

  it('aggregate outputs in item order, regardless of completion order', async () => {
    const aggregatedOutputs =
      '{{tasks.a.outputs.result}} {{tasks.a.outputs.parameters.echoed}} {{tasks.a.outputs.parameters}}';
    const delaysMs = [7000, 5000];
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        `dag: {tasks: [${buildEchoStep('a', '{{item}}', ', withItems: [7, x]')}, ${buildEchoStep('b', aggregatedOutputs, ', depends: a')}]}`,
      ),
      {
        getDelayMs: () => delaysMs.shift() ?? 0,
      },
    );
    expect(simulation.getInput('b')).toBe('[7,"x"] ["7","x"] [{"echoed":"7"},{"echoed":"x"}]');
  });

  it('aggregate zero items to an empty list', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        `steps: [[${buildEchoStep('a', 'x', ', withParam: "[]"')}], [${buildEchoStep('b', '{{steps.a.outputs.result}}')}]]`,
      ),
    );
    expect([simulation.getNode('a').message, simulation.getInput('b')]).toEqual(['Skipped, empty params', '[]']);
  });

  it('reject a withParam that is not a list, and a sequence that is too long', async () => {
    const parameters = 'arguments: {parameters: [{name: list, value: "{}"}, {name: count, value: "2"}]}';
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        `dag: {tasks: [{name: a, template: pass, withParam: "{{workflow.parameters.list}}"}, {name: b, template: pass, withSequence: {count: "{{= asInt(workflow.parameters.count) * 1000000 }}"}}]}`,
        parameters,
      ),
    );
    expect(simulation.getNode('a').message).toBe('withParam value could not be parsed as a JSON list: {}');
    expect(simulation.getNode('b').message).toContain('the limit of 210000 nodes');
  });

  it('create only a bounded number of pending items', async () => {
    const simulation = (
      await Simulation.start(
        buildTestWorkflow('steps: [[{name: a, template: pass, withSequence: {count: "50000"}}]]', 'parallelism: 10'),
      )
    ).run(0.5);
    expect(simulation.launchedPods).toHaveLength(10);
    expect(Object.keys(simulation.state.nodes).length).toBeLessThan(200);
  });
});

describe('DAGs', () => {
  it('run only the tasks that the target requires', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        'dag: {target: b, tasks: [{name: a, template: pass}, {name: b, template: pass, depends: a}, {name: c, template: fail}]}',
      ),
    );
    expect(simulation.phases).toEqual({ wf: 'Succeeded', a: 'Succeeded', b: 'Succeeded' });
  });

  it('succeed when a failure is handled, and fail when it causes a task to be omitted', async () => {
    const tasks = '{name: a, template: fail}, {name: handle, template: pass, depends: a.Failed}';
    expect((await simulateWorkflow(buildTestWorkflow(`dag: {tasks: [${tasks}]}`))).status.phase).toBe('Succeeded');
    const simulation = await simulateWorkflow(
      buildTestWorkflow(`dag: {tasks: [${tasks}, {name: next, template: pass, depends: a}]}`),
    );
    expect(simulation.phases).toMatchObject({ wf: 'Failed', next: 'Omitted' });
  });

  it("do not let an omitted task's continueOn hide the failure that omitted it", async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        'dag: {tasks: [{name: a, template: fail}, {name: b, template: pass, dependencies: [a], continueOn: {failed: true}}]}',
      ),
    );
    expect(simulation.status.phase).toBe('Failed');
  });

  it('distinguish AnySucceeded from AllFailed', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(`dag: {tasks: [{name: a, template: exit, withItems: [0, 1], arguments: {parameters: [{name: code, value: "{{item}}"}]}},
        {name: any, template: pass, depends: a.AnySucceeded}, {name: all, template: pass, depends: a.AllFailed}]}`),
    );
    expect(simulation.phases).toMatchObject({ a: 'Failed', any: 'Succeeded', all: 'Omitted' });
  });

  it('complete a chain of 10,000 omitted tasks', async () => {
    const tasks = Array.from({ length: 10_000 }, (_, index) => ({
      name: `t${index}`,
      template: 'fail',
      depends: index ? `t${index - 1}` : undefined,
    }));
    const simulation = await simulateWorkflow({
      metadata: { name: 'wf' },
      spec: { entrypoint: 'main', templates: [{ name: 'main', dag: { tasks } }, ...LEAF_TEMPLATES] },
    });
    expect([simulation.status.phase, simulation.getNode('t9999').phase]).toEqual(['Failed', 'Omitted']);
  });
});

describe('templates', () => {
  it('stop recursing at a depth of 100', async () => {
    const simulation = await simulateWorkflow(buildTestWorkflow('steps: [[{name: again, template: main}]]'));
    expect(Object.values(simulation.status.nodes).at(-1).message).toContain('Maximum recursion depth exceeded');
    expect(Object.values(simulation.status.nodes).filter(({ type }) => type === 'Steps')).toHaveLength(99);
  });

  it('resolve their own inputs before the enclosing scope when inline', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(`inputs: {parameters: [{name: a, default: outer}, {name: b, default: around}]}
steps: [[{name: s, withItems: [i], inline: {inputs: {parameters: [{name: a, default: inner}]}, container: {image: i, args: ["{{inputs.parameters.a}} {{item}}"]}}}]]`),
    );
    expect(simulation.launchedPods[0].template.container.args).toEqual(['inner i']);
  });

  it('resolve names in the resource that a templateRef references, even if its name is computed at run time', async () => {
    const referencedTemplates = [
      { name: 'entry', steps: [[{ name: 'in', template: 'pass' }]] },
      { name: 'pass', container: { image: 'theirs' } },
    ];
    const simulation = await simulateWorkflow(
      buildTestWorkflow('steps: [[{name: a, withItems: [shared], templateRef: {name: "{{item}}", template: entry}}]]'),
      {
        handleRequest: ({ kind }) =>
          kind === 'loadTemplates'
            ? {
                kind: 'templates',
                stored: Object.fromEntries(
                  referencedTemplates.map((template) => [`namespaced/shared/${template.name}`, template]),
                ),
              }
            : undefined,
      },
    );
    expect(simulation.launchedPods[0].template.container.image).toBe('theirs');
    expect(simulation.getNode('in').templateScope).toBe('namespaced/shared');
    expect(Object.keys(simulation.status.storedTemplates)).toContain('namespaced/shared/entry');
  });

  it('apply their scheduling fields to the pods that they call directly', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow('nodeSelector: {pool: big}\nsteps: [[{name: a, template: pass}]]'),
    );
    expect(simulation.launchedPods[0].workflow.nodeSelector).toEqual({ pool: 'big' });
  });

  it('run once for a memoized key', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        `steps: [[{name: a, template: cached}], [{name: b, template: cached}], [${buildEchoStep('c', '{{steps.b.outputs.parameters.x}}')}]]`,
      ),
    );
    expect(simulation.launchedPods.map(({ nodeName }) => nodeName)).toEqual(['wf[0].a', 'wf[2].c']);
    expect([simulation.getNode('b').memoizationStatus.hit, simulation.getInput('c')]).toEqual([true, 'cached']);
  });

  it('record their metrics, and report an invalid metric without failing', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(`container: {image: i, args: [sleep 4]}
metrics: {prometheus: [{name: took, help: h, labels: [{key: status, value: "{{status}}"}], gauge: {value: "{{duration}}"}},
  {name: never, help: h, when: "{{status}} == Failed", counter: {value: "1"}}, {name: bad, help: h, counter: {value: "{{status}}"}}]}`),
    );
    expect(simulation.metrics).toEqual([
      {
        name: 'took',
        help: 'h',
        labels: { status: 'Succeeded' },
        value: { kind: 'gauge', amount: 4, operation: 'Set' },
      },
    ]);
    expect(simulation.status.conditions).toContainEqual({
      type: 'MetricsError',
      status: 'True',
      message: "metric 'bad': 'Succeeded' is not a number",
    });
    expect(simulation.status.phase).toBe('Succeeded');
  });
});
