import { describe, expect, it } from 'vitest';
import { checkDocuments } from '../../src/spec/documents.ts';

const WORK_TEMPLATE =
  '{name: work, container: {image: a}, outputs: {parameters: [{name: out, valueFrom: {path: /o}, globalName: shared}]}}';
const INPUT_TEMPLATE = '{name: take, inputs: {parameters: [{name: p}]}, suspend: {}}';

function lintText(text: string) {
  return checkDocuments([{ file: 'a', text }]).diagnostics.map(({ severity, message }) => `${severity}: ${message}`);
}

/** `main` contains the fields of the entrypoint's template, and `spec` any other fields of the workflow. */
const buildWorkflow = (main: string, spec = '') =>
  `{kind: Workflow, spec: {entrypoint: main, templates: [{name: main, ${main}}, ${WORK_TEMPLATE}, ${INPUT_TEMPLATE}], ${spec}}}`;
const buildCall = (value: string) => `template: take, arguments: {parameters: [{name: p, value: "${value}"}]}`;
const buildDag = (...entries: string[]) => `dag: {tasks: [${entries.map((task) => `{${task}}`)}]}`;
const buildSteps = (...entries: string[]) => `steps: [${entries.map((step) => `[{${step}}]`)}]`;
const buildContainer = (text: string) => `container: {image: a, args: ["${text}"]}`;
const STEP_A = 'name: a, template: work';

describe('accepts', () => {
  it.each([
    [
      buildContainer(
        '{{ .Values.x }} {{pod.name}} {{workflow.creationTimestamp.Y}} {{=1 + 1}} {{workflow.outputs.parameters.shared}}',
      ),
    ],
    [
      buildContainer('{{workflow.parameters.{{workflow.parameters.k}}}}'),
      'arguments: {parameters: [{name: k, value: k}]}',
    ],
    [buildContainer('{{workflow.failures}}'), 'hooks: {exit: {template: main}}'],
    [buildContainer('{{workflow.labels.a.b/c}}'), 'workflowMetadata: {labelsFrom: {a.b/c: {expression: x}}}'],
    [
      'container: {args: ["{{inputs.parameters.d}}"]}',
      'templateDefaults: {timeout: 1m, container: {image: a}, inputs: {parameters: [{name: d, value: x}]}}',
    ],
    [buildSteps(STEP_A, `name: b, ${buildCall('{{steps.a.outputs.parameters.out}} {{steps.a.exitCode}}')}`)],
    [buildSteps(`${STEP_A}, withSequence: {count: 2}`, `name: b, ${buildCall('{{steps.a.outputs.parameters}}')}`)],
    [buildSteps(`name: a, withItems: [{k: 1}], ${buildCall('{{item.k}}')}`)],
    [buildSteps(`${STEP_A}, hooks: {exit: {${buildCall('{{steps.a.outputs.result}}')}}}`)],
    [buildSteps(STEP_A, `name: b, inline: {${buildContainer('{{pod.name}} {{steps.a.status}}')}}`)],
    [buildSteps('name: a, template: "{{workflow.parameters.t}}"'), 'arguments: {parameters: [{name: t, value: work}]}'],
    [buildSteps('name: again, template: main')],
    [
      buildDag(
        `name: c, depends: b.Failed || b, ${buildCall('{{tasks.a.status}}')}`,
        'name: b, depends: a, template: work',
        STEP_A,
      ),
    ],
    ['resource: {action: create, manifest: "name: {{workflow.name}}\\nsize: {{=1 + 1}}"}'],
    ['suspend: {}, synchronization: {mutex: {name: m}}', 'arguments: {parameters: [{name: later}]}'],
  ])('%s', (main, spec?: string) => {
    expect(lintText(buildWorkflow(main, spec))).toEqual([]);
  });
});

describe('rejects', () => {
  it.each([
    ['template type unspecified', 'daemon: true'],
    ['multiple template types', 'suspend: {}, container: {image: a}'],
    ['image may not be empty', 'script: {source: x}'],
    ['unknown field "comand" (did you mean \'command\'?)', 'container: {image: a, comand: [x]}'],
    ['YAML reads it as false; put it in quotes', 'container: {image: a, args: [no]}'],
    ['must be a quantity', 'container: {image: a, resources: {limits: {memory: 1GB}}}'],
    ['must be a list, not a map', 'steps: [{name: a}]'],
    ["{{workflow.nmae}} (did you mean 'workflow.name'?)", buildContainer('{{workflow.nmae}}')],
    ['the tag is not closed', buildContainer('{{workflow.name}')],
    ['failed to resolve {{workflow.failures}}', buildContainer('{{workflow.failures}}')],
    ["(did you mean 'workflow.outputs.parameters.shared'?)", buildContainer('{{workflow.outputs.parameters.sharde}}')],
    ['failed to resolve {{pod.name}}', buildSteps(`name: a, ${buildCall('{{pod.name}}')}`)],
    [
      'failed to resolve {{steps.b.outputs.result}}',
      buildSteps(`name: a, ${buildCall('{{steps.b.outputs.result}}')}`, 'name: b, template: work'),
    ],
    ['failed to resolve {{item.j}}', buildSteps(`name: a, withItems: [{k: 1}], ${buildCall('{{item.j}}')}`)],
    ["template name 'wrok' undefined (did you mean 'work'?)", buildSteps('name: a, template: wrok')],
    [
      "inputs.parameters.p was not supplied; no input is named 'q'",
      buildSteps('name: a, template: take, arguments: {parameters: [{name: q, value: x}]}'),
    ],
    ["name 'a' is not unique", buildSteps(STEP_A, STEP_A)],
    ["name 'a_b' is invalid", buildSteps('name: a_b, template: work')],
    ['only one of withItems, withParam, withSequence', buildSteps(`${STEP_A}, withItems: [1], withParam: x`)],
    ['exceed the limit of 1000000', buildSteps(`${STEP_A}, withSequence: {count: 1000001}`)],
    ['expression is required', buildSteps(`${STEP_A}, hooks: {running: {template: work}}`)],
    ["doesn't support timeout", `timeout: 1m, ${buildSteps(STEP_A)}`],
    ['dependency cycle detected: a->b->a', buildDag(`${STEP_A}, depends: b`, 'name: b, template: work, depends: a')],
    ["dependency 'z' is not defined", buildDag(`${STEP_A}, dependencies: [z]`)],
    ["(did you mean 'Succeeded'?)", buildDag(STEP_A, 'name: b, template: work, depends: a.Succeded')],
    ['does not contain any items', buildDag(STEP_A, 'name: b, template: work, depends: a.AllFailed')],
    [
      "cannot use 'continueOn'",
      buildDag(`${STEP_A}, continueOn: {failed: true}`, 'name: b, template: work, depends: a'),
    ],
    ["missing dependency 'a'", buildDag(STEP_A, `name: b, ${buildCall('{{tasks.a.outputs.result}}')}`)],
    ["target 'z' is not defined", `dag: {target: a z, tasks: [{${STEP_A}}]}`],
    ['named "main"', 'containerSet: {containers: [{name: a}]}, outputs: {parameters: [{name: o, value: x}]}'],
    ['cycle detected: a->a', 'containerSet: {containers: [{name: a, dependencies: [a]}]}'],
    ['reserved Argo container name', `${buildContainer('')}, sidecars: [{name: wait}]`],
    ['already mounted', 'container: {image: a, volumeMounts: [{name: a, mountPath: /m}, {name: b, mountPath: /m}]}'],
    [
      "escapes its directory through '..'",
      `${buildContainer('')}, outputs: {artifacts: [{name: o, path: /tmp/../etc}]}`,
    ],
    [
      'path must be specified for container',
      `${buildContainer('')}, outputs: {parameters: [{name: o, valueFrom: {parameter: x}}]}`,
    ],
    ['manifest must be a valid yaml', 'resource: {action: apply, manifest: "a: ["}'],
    ['not a valid RetryPolicy', 'suspend: {}, retryStrategy: {retryPolicy: always}'],
    ["metric name 'a-b' is invalid", 'suspend: {}, metrics: {prometheus: [{name: a-b, help: h}]}'],
    ['should be present in the enum list', 'suspend: {}', 'arguments: {parameters: [{name: p, value: c, enum: [a]}]}'],
    ['at line 4, column 3', 'resource: {action: apply, manifest: "# note\\n---\\na: 1\\n b: 2"}'],
    [
      'buckets[1]: must be a number, not "1s"',
      'suspend: {}, metrics: {prometheus: [{name: a, help: h, histogram: {value: "1", buckets: ["0.5", 1s]}}]}',
    ],
    ['needs an operator', 'suspend: {}', 'podGC: {labelSelector: {matchExpressions: [{key: a}]}}'],
    ["unknown strategy 'Never'", 'suspend: {}', 'podGC: {strategy: Never}'],
    ['valid pod-level resources', 'suspend: {}', 'podResources: {limits: {nvidia.com/gpu: 1}}'],
  ])('%s', (message, main, spec?: string) => {
    const diagnostics = lintText(buildWorkflow(main, spec));
    expect(diagnostics).toEqual([expect.stringContaining(message)]);
    expect(diagnostics[0]).toMatch(/^error/);
  });
});

describe('warns, where Argo accepts,', () => {
  it.each([
    ["missing dependency 'a'", buildDag(STEP_A, 'name: b, template: work, when: "{{tasks.a.outputs.result}} == 1"')],
    ['invalid depends expression', buildDag(STEP_A, 'name: b, template: work, depends: a &&')],
    ["template name 'nope' undefined", buildSteps(`${STEP_A}, hooks: {exit: {template: nope}}`)],
    ['unknown field "faild"', buildSteps(`${STEP_A}, continueOn: {faild: true}`)],
    ['invalid expression', buildContainer('{{=1 +}}')],
    ['a list is read as an empty string', 'suspend: {}, inputs: {parameters: [{name: p, value: [1]}]}'],
    ['does not support artifact plugins', `${buildContainer('')}, archiveLocation: {plugin: {key: k}}`],
    ["must be an integer, not 'ten'", buildSteps(`${STEP_A}, withSequence: {count: ten}`)],
    ['no pod starts until parallelism is at least 1', buildContainer(''), 'parallelism: 0'],
  ])('%s', (message, main, spec?: string) => {
    const diagnostics = lintText(buildWorkflow(main, spec));
    expect(diagnostics).toEqual([expect.stringContaining(message)]);
    expect(diagnostics[0]).toMatch(/^warning/);
  });
});

describe('cron workflows', () => {
  const lintCron = (fields: string) =>
    lintText(
      `{kind: CronWorkflow, spec: {${fields}, workflowSpec: {entrypoint: work, templates: [${WORK_TEMPLATE}]}}}`,
    );

  it.each(['*/5 0-23/2 ? JAN,dec mon-fri', '@hourly', '@every 1h30m', 'CRON_TZ=Asia/Kolkata 5/10 * * * *'])(
    'accepts %s',
    (text) => {
      expect(lintCron(`schedule: "${text}"`)).toEqual([]);
    },
  );

  it.each(['* * * *', '60 * * * *', '* * * * 7', '5-1 * * * *', '*/0 * * * *', '* * L * *', '@often'])(
    'rejects %s',
    (text) => {
      expect(lintCron(`schedules: ["${text}"]`)).toEqual([expect.stringContaining('is malformed')]);
    },
  );

  it('checks the other fields', () => {
    expect(lintCron('timezone: europe/london, concurrencyPolicy: Forbidd')).toEqual([
      expect.stringContaining('at least one schedule'),
      expect.stringContaining("did you mean 'Europe/London'"),
      expect.stringContaining("did you mean 'Forbid'"),
    ]);
  });
});
