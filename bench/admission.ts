// Measures the CPU time to admit and to lint very large workflows of several shapes, at two sizes 10x apart.
import { Command } from 'commander';
import { dump } from 'js-yaml';
import type { DAGTask, Parameter, Template, WorkflowSpec } from '../src/api/index.ts';
import { ARGO_API_VERSION } from '../src/api/resources.ts';
import { admitWorkflow } from '../src/spec/admit.ts';
import { checkDocuments } from '../src/spec/documents.ts';
import { buildArray, parsePositiveInteger } from './support/numbers.ts';

const DEPENDENCIES_PER_TASK = 20;
const { size: maxSize } = new Command('npm run bench -- admission')
  .option('--size <count>', 'tasks, templates or parameters in the larger workflows', parsePositiveInteger, 10_000)
  .parse()
  .opts<{ size: number }>();

function buildLeafTemplate(name: string): Template {
  const container = { image: 'busybox', command: ['echo', '{{inputs.parameters.text}}'] };
  return { name, inputs: { parameters: [{ name: 'text', default: '' }] }, container };
}

function buildSpec(mainTemplate: Template, otherTemplates: Template[] = [], parameters?: Parameter[]): WorkflowSpec {
  const templates = [{ name: 'main', ...mainTemplate }, buildLeafTemplate('work'), ...otherTemplates];
  return { entrypoint: 'main', templates, ...(parameters && { arguments: { parameters } }) };
}

function buildTask(index: number, value?: string): DAGTask {
  return {
    name: `t${index}`,
    template: 'work',
    ...(value && { arguments: { parameters: [{ name: 'text', value }] } }),
  };
}

function buildDag(size: number, buildTaskAt: (index: number) => DAGTask): WorkflowSpec {
  return buildSpec({ dag: { tasks: buildArray(size, (index) => (index === 0 ? buildTask(0) : buildTaskAt(index))) } });
}

function listPredecessors(index: number): string[] {
  return buildArray(Math.min(index, DEPENDENCIES_PER_TASK), (offset) => `t${index - 1 - offset}`);
}

const SHAPES: Record<string, (size: number) => WorkflowSpec> = {
  'Sequential steps that pass results': (size) =>
    buildSpec({
      steps: buildArray(size, (index) => [buildTask(index, index ? `{{steps.t${index - 1}.outputs.result}}` : '')]),
    }),
  'A DAG with 20 dependencies for each task': (size) =>
    buildDag(size, (index) => ({ ...buildTask(index), dependencies: listPredecessors(index) })),
  'The same with `depends`': (size) =>
    buildDag(size, (index) => ({ ...buildTask(index), depends: listPredecessors(index).join(' && ') })),
  "A chain of tasks that use distant ancestors' results": (size) =>
    buildDag(size, (index) => ({
      ...buildTask(index, `{{tasks.t${index >> 1}.outputs.result}}`),
      depends: `t${index - 1}`,
    })),
  'One task that depends on all others': (size) =>
    buildDag(size, (index) =>
      index < size - 1
        ? buildTask(index)
        : { ...buildTask(index), depends: buildArray(index, (dependencyIndex) => `t${dependencyIndex}`).join(' && ') },
    ),
  'Templates that each call the next': (size) =>
    buildSpec(
      { steps: [[{ name: 'next', template: 't0' }]] },
      buildArray(size, (index) => ({
        name: `t${index}`,
        steps: [[{ name: 'next', template: index + 1 < size ? `t${index + 1}` : 'work' }]],
      })),
    ),
  'As many parameters as templates': (size) =>
    buildSpec(
      {
        steps: [
          buildArray(size, (index) => ({
            ...buildTask(index, `{{workflow.parameters.p${index}}}`),
            template: `w${index}`,
          })),
        ],
      },
      buildArray(size, (index) => buildLeafTemplate(`w${index}`)),
      buildArray(size, (index) => ({ name: `p${index}`, value: 'x' })),
    ),
  'Listed items': (size) =>
    buildSpec({
      steps: [
        [{ ...buildTask(0, '{{item.name}}'), withItems: buildArray(size, (id) => ({ id, name: `item-${id}` })) }],
      ],
    }),
  'A misspelt variable in every task': (size) =>
    buildDag(size, (index) => ({
      ...buildTask(index, `{{tasks.t${index - 1}.output.result}}`),
      depends: `t${index - 1}`,
    })),
};

async function measureCpuMs(runOperation: () => unknown): Promise<number> {
  const startUsage = process.cpuUsage();
  await runOperation();
  const { user, system } = process.cpuUsage(startUsage);
  return Math.round((user + system) / 1000);
}

async function measureSpec(spec: WorkflowSpec): Promise<number[]> {
  const workflow = { apiVersion: ARGO_API_VERSION, kind: 'Workflow', metadata: { name: 'large' }, spec };
  const text = dump(workflow);
  return [
    await measureCpuMs(() => admitWorkflow(workflow, { fetchTemplate: async () => undefined })),
    await measureCpuMs(() => checkDocuments([{ file: 'large.yaml', text }])),
  ];
}

const sizes = [Math.ceil(maxSize / 10), maxSize];
console.log(`| CPU time (ms) | ${sizes.map((size) => `Admitting ${size} | Linting ${size}`).join(' | ')} |`);
console.log('|---|---|---|---|---|');
for (const [name, buildShape] of Object.entries(SHAPES)) {
  const results = [];
  for (const size of sizes) results.push(...(await measureSpec(buildShape(size))));
  console.log(`| ${name} | ${results.join(' | ')} |`);
}
