// Generates random nested workflows that combine the language's features. The same seed produces the same workflow.

export function createRandom(seed) {
  let state = seed >>> 0;
  const nextFloat = () => {
    state = (state + 0x6d2b79f5) | 0;
    let hash = Math.imul(state ^ (state >>> 15), state | 1);
    hash ^= hash + Math.imul(hash ^ (hash >>> 7), hash | 61);
    return ((hash ^ (hash >>> 14)) >>> 0) / 2 ** 32;
  };
  const nextInt = (bound) => Math.floor(nextFloat() * bound);
  return {
    nextInt,
    nextBoolean: (probability) => nextFloat() < probability,
    pickOne: (...choices) => choices[nextInt(choices.length)],
    sampleFields: (probability, buildFields) => (nextFloat() < probability ? buildFields() : {}),
  };
}

const inputs = { parameters: [{ name: 'x', default: 'none' }] };
const outputs = { parameters: [{ name: 'out', valueFrom: { path: '/out', default: 'unset' } }] };
const buildPodTemplate = (name, args, overrides = {}) => ({
  name,
  inputs,
  outputs,
  container: { image: 'i', command: ['c'], args },
  ...overrides,
});

const LEAF_TEMPLATES = [
  buildPodTemplate('pass', ['out out={{inputs.parameters.x}}', 'echo 1']),
  buildPodTemplate('slow', ['sleep 7']),
  buildPodTemplate('fail', ['exit 3']),
  buildPodTemplate('evicted', ['evicted']),
  buildPodTemplate('flaky', ['exit {{= asInt(retries) < 2 ? 1 : 0 }}'], {
    retryStrategy: { limit: 2, backoff: { duration: '2s' } },
  }),
  buildPodTemplate('always-fails', ['exit 1'], { retryStrategy: { limit: 1 } }),
  buildPodTemplate('times-out', ['sleep 9'], { timeout: '3s' }),
  buildPodTemplate('locked', ['sleep 2'], { synchronization: { mutexes: [{ name: 'deploy' }] } }),
  buildPodTemplate('cached', ['out out=cached'], { memoize: { key: 'k', cache: { configMap: { name: 'cache' } } } }),
  buildPodTemplate('server', [], { daemon: true }),
  buildPodTemplate('failing-server', ['sleep 3'], { daemon: true, retryStrategy: { limit: 1 } }),
  buildPodTemplate('invalid-expression', ['{{= asInt("x") }}']),
  { name: 'pause', inputs, suspend: { duration: '2' } },
  {
    name: 'set',
    inputs,
    containerSet: {
      containers: [
        { name: 'main', image: 'i', command: ['c'] },
        { name: 'next', image: 'i', command: ['c'], dependencies: ['main'] },
      ],
    },
  },
];

export function generateWorkflow(seed) {
  const { nextInt, nextBoolean, pickOne, sampleFields } = createRandom(seed);
  const templates = [...LEAF_TEMPLATES];
  const pickLeafName = () => (nextBoolean(0.55) ? 'pass' : pickOne(...LEAF_TEMPLATES).name);

  function generateTask(name, depth, prefix, precedingNames) {
    const loop = sampleFields(0.25, () =>
      pickOne({ withItems: ['a', 'b', 'c'] }, { withSequence: { count: '2' } }, { withParam: '[]' }),
    );
    const isLoop = Object.keys(loop).length > 0;
    const values = [
      '{{inputs.parameters.x}}',
      ...(isLoop ? ['{{item}}'] : []),
      ...precedingNames.map((precedingName) => `{{${prefix}.${precedingName}.status}}`),
    ];
    const generateHook = () => ({
      template: depth > 0 && nextBoolean(0.2) ? generateGraphTemplate(0) : pickLeafName(),
    });
    return {
      name,
      template: depth > 0 && nextBoolean(0.45) ? generateGraphTemplate(depth - 1) : pickLeafName(),
      arguments: { parameters: [{ name: 'x', value: pickOne(...values) }] },
      ...loop,
      ...sampleFields(0.15, () => ({ when: pickOne('1 == 2', '1 == 1', isLoop ? '{{item}} == a' : 'yes == yes') })),
      ...sampleFields(0.25, () => ({
        hooks: {
          ...sampleFields(0.6, () => ({ exit: generateHook() })),
          ...sampleFields(0.5, () => ({
            on: { ...generateHook(), expression: `${prefix}.${name}.status == "${pickOne('Running', 'Failed')}"` },
          })),
        },
      })),
    };
  }

  const generateContinueOn = () => sampleFields(0.3, () => ({ continueOn: { failed: true, error: nextBoolean(0.5) } }));

  function generateSteps(depth) {
    const precedingNames = [];
    return Array.from({ length: 1 + nextInt(3) }, (_, row) => {
      const names = Array.from({ length: 1 + nextInt(3) }, (_, column) => `s${row}${column}`);
      const groupSteps = names.map((name) => ({
        ...generateTask(name, depth, 'steps', precedingNames),
        ...generateContinueOn(),
      }));
      precedingNames.push(...names);
      return groupSteps;
    });
  }

  function generateDag(depth) {
    const hasDepends = nextBoolean(0.5);
    const tasks = [];
    for (let index = 0, count = 1 + nextInt(5); index < count; index++) {
      const dependencies = tasks.filter(() => nextBoolean(0.4)).map(({ name }) => name);
      const terms = dependencies.map((dependency) =>
        pickOne(
          dependency,
          dependency,
          `${dependency}.Failed`,
          `!${dependency}.Succeeded`,
          `(${dependency}.Omitted || ${dependency})`,
        ),
      );
      const edges = hasDepends
        ? { depends: terms.join(pickOne(' && ', ' || ')) || undefined }
        : { dependencies, ...generateContinueOn() };
      tasks.push({ ...generateTask(`t${index}`, depth, 'tasks', dependencies), ...edges });
    }
    return { tasks, ...sampleFields(0.5, () => ({ failFast: nextBoolean(0.5) })) };
  }

  function generateGraphTemplate(depth) {
    const template = { name: `group${templates.length}`, inputs };
    templates.push(template);
    Object.assign(
      template,
      nextBoolean(0.5) ? { steps: generateSteps(depth) } : { dag: generateDag(depth) },
      sampleFields(0.25, () => ({ parallelism: 1 + nextInt(2) })),
      sampleFields(0.15, () => ({ failFast: true })),
      sampleFields(0.1, () => ({ retryStrategy: { limit: 1 } })),
    );
    return template.name;
  }

  const entrypoint = nextBoolean(0.05) ? pickLeafName() : generateGraphTemplate(2);
  return {
    metadata: { name: 'wf' },
    spec: {
      entrypoint,
      ...sampleFields(0.3, () => ({ parallelism: 1 + nextInt(3) })),
      ...sampleFields(0.3, () => ({ onExit: nextBoolean(0.5) ? generateGraphTemplate(0) : pickLeafName() })),
      ...sampleFields(0.15, () => ({
        hooks: { up: { template: pickLeafName(), expression: 'workflow.status == "Running"' } },
      })),
      ...sampleFields(0.15, () => ({ activeDeadlineSeconds: 1 + nextInt(20) })),
      templates,
    },
  };
}
