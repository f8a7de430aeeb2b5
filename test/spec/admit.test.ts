import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { INHERITED_SPEC_ANNOTATION } from '../../src/api/labels.ts';
import { parseYaml } from '../../src/api/yaml/parse.ts';
import { type AdmissionSources, admitWorkflow, loadReference } from '../../src/spec/admit.ts';
import { checkDocuments } from '../../src/spec/documents.ts';

const resources: Record<string, unknown> = {
  library: parseYaml(`
    spec:
      entrypoint: outer
      suspend: true
      serviceAccountName: library
      parallelism: 2
      podMetadata: {labels: {team: a}}
      arguments: {parameters: [{name: p, valueFrom: {configMapKeyRef: {name: c, key: k}}}, {name: q, value: library}]}
      templates:
      - {name: outer, steps: [[{name: a, template: inner, hooks: {exit: {templateRef: {name: other, template: note, clusterScope: true}}}}]]}
      - {name: inner, container: {image: a}}
      - {name: unused, suspend: {}}`),
  'cluster other': parseYaml('spec: {templates: [{name: note, suspend: {}}]}'),
  broken: parseYaml('spec: {templates: [{name: a, steps: {}}]}'),
};
const fetchTemplate = async (name: string, clusterScope: boolean) => resources[clusterScope ? `cluster ${name}` : name];

function admitSpec(spec: string, sources: Partial<AdmissionSources> = {}, status?: object) {
  return admitWorkflow(
    { metadata: { name: 'run', labels: { own: 'x' } }, spec: parseYaml(spec), status },
    { fetchTemplate, ...sources },
  );
}

async function requireAdmission(...args: Parameters<typeof admitSpec>) {
  const result = await admitSpec(...args);
  if (!result.ok) throw new Error(result.message);
  return result;
}

const buildCallerSpec = (reference: string) => `
  entrypoint: main
  arguments: {parameters: [{name: which, value: library}]}
  templates: [{name: main, steps: [[{name: a, withItems: [x], templateRef: ${reference}}]]}]`;
const TEMPLATE_REF_SPEC = 'workflowTemplateRef: {name: library}';

describe('references', () => {
  const reachableKeys = ['cluster/other/note', 'namespaced/library/inner', 'namespaced/library/outer'];

  it("stores reachable templates, including those of hooks, with their resource's pod metadata", async () => {
    const { stored: storedTemplates } = await requireAdmission(buildCallerSpec('{name: library, template: outer}'));
    expect(Object.keys(storedTemplates).sort()).toEqual(reachableKeys);
    expect(storedTemplates['namespaced/library/inner']?.metadata).toEqual({ labels: { team: 'a' } });
  });

  it.each(['{name: library, template: "{{item}}"}', '{name: "{{workflow.parameters.which}}", template: inner}'])(
    'stores the whole resource for %s',
    async (reference) => {
      expect(Object.keys((await requireAdmission(buildCallerSpec(reference))).stored).sort()).toEqual([
        ...reachableKeys,
        'namespaced/library/unused',
      ]);
    },
  );

  it('defers a resource whose name resolves at run time to loadReference', async () => {
    expect((await requireAdmission(buildCallerSpec('{name: "{{item}}", template: outer}'))).stored).toEqual({});
    const loadResult = await loadReference({ name: 'library', template: 'outer' }, fetchTemplate);
    expect(loadResult.ok && Object.keys(loadResult.stored).sort()).toEqual(reachableKeys);
    expect(await loadReference({ name: 'library', template: 'nope' }, fetchTemplate)).toEqual({
      ok: false,
      message: "template nope in WorkflowTemplate 'library' not found",
    });
  });

  it('prefers the templates stored in the status to live ones', async () => {
    const offlineSources = { fetchTemplate: () => Promise.reject(new Error('unreachable')) };
    for (const spec of [buildCallerSpec('{name: library, template: outer}'), TEMPLATE_REF_SPEC]) {
      const firstResult = await requireAdmission(spec);
      const status = { storedTemplates: firstResult.stored, storedWorkflowTemplateSpec: firstResult.storedSpec };
      expect(await requireAdmission(spec, offlineSources, status)).toMatchObject({
        spec: firstResult.spec,
        stored: firstResult.stored,
      });
      await expect(admitSpec(spec, offlineSources)).rejects.toThrow('unreachable');
    }
  });
});

describe('precedence', () => {
  it('is the workflow, then its template, then the defaults', async () => {
    const workflowDefaults = {
      metadata: { labels: { own: 'default', added: 'default' } },
      spec: {
        serviceAccountName: 'default',
        parallelism: 1,
        priority: 1,
        workflowMetadata: { labels: { p: '{{workflow.parameters.p}}' } },
      },
    };
    const workflowSpec = `{${TEMPLATE_REF_SPEC}, parallelism: 3, arguments: {parameters: [{name: p, value: own}]}}`;
    const { spec, storedSpec, metadata } = await requireAdmission(workflowSpec, { workflowDefaults });
    expect(spec).toMatchObject({ entrypoint: 'outer', parallelism: 3, serviceAccountName: 'library', priority: 1 });
    expect(spec.suspend).toBeUndefined();
    expect(spec.arguments?.parameters).toEqual([
      { name: 'p', value: 'own' },
      { name: 'q', value: 'library' },
    ]);
    expect(storedSpec).toEqual(spec);
    expect(metadata.labels).toEqual({
      added: 'default',
      p: 'own',
      'workflows.argoproj.io/workflow-template': 'library',
    });
  });
});

describe('rejections', () => {
  const suspendSpec = 'entrypoint: a, templates: [{name: a, suspend: {}}]';
  it.each([
    ['workflowTemplateRef: {name: nope}', 'Error', 'workflowtemplate.argoproj.io "nope" not found'],
    [
      'workflowTemplateRef: {name: broken}',
      'Failed',
      'invalid spec: in namespaced/broken: spec.templates.a.steps: must be a list',
    ],
    [
      `{${TEMPLATE_REF_SPEC}, ${suspendSpec}}`,
      'Failed',
      'templates cannot be specified together with workflowTemplateRef',
    ],
    [
      `{${suspendSpec}, arguments: {parameters: [{name: p}]}}`,
      'Failed',
      'invalid spec: spec.arguments.parameters.p: value or',
    ],
    [`{${suspendSpec}, arguments: {artifacts: [{name: p, hdfs: {path: /a}}]}}`, 'Failed', 'does not support hdfs'],
    [`{${suspendSpec}, workflowMetadata: {labels: {a: b c}}}`, 'Error', 'invalid label value "b c"'],
    [buildCallerSpec('{name: library, template: iner}'), 'Failed', "(did you mean 'inner'?)"],
  ])('%s', async (spec, phase, message) => {
    expect(await admitSpec(spec)).toEqual({ ok: false, phase, message: expect.stringContaining(message) });
  });

  it('restricts workflows to their template under templateReferencing', async () => {
    const strictOptions = { templateReferencing: 'Strict' } as const;
    expect(await admitSpec(`{${suspendSpec}}`, strictOptions)).toMatchObject({
      message: expect.stringContaining('must use workflowTemplateRef'),
    });
    expect(
      await admitSpec(
        `{${TEMPLATE_REF_SPEC}, priority: 1, hostNetwork: true, artifactGC: {podSpecPatch: x}}`,
        strictOptions,
      ),
    ).toMatchObject({
      phase: 'Error',
      message: expect.stringContaining('[artifactGC.podSpecPatch hostNetwork] are not permitted'),
    });
    const secureOptions = { templateReferencing: 'Secure' } as const;
    const { storedSpec } = await requireAdmission(TEMPLATE_REF_SPEC, secureOptions);
    await requireAdmission(`{${TEMPLATE_REF_SPEC}, shutdown: Stop}`, secureOptions, {
      storedWorkflowTemplateSpec: storedSpec,
    });
    const changedResult = await admitSpec(TEMPLATE_REF_SPEC, secureOptions, {
      storedWorkflowTemplateSpec: { ...storedSpec, parallelism: 9 },
    });
    expect(changedResult).toMatchObject({ message: expect.stringContaining('may not change') });
  });

  it('under Secure, rejects an edit of the stored spec even if the recorded defaults match it', async () => {
    const { workflow, storedSpec } = await requireAdmission(TEMPLATE_REF_SPEC);
    const annotations = { [INHERITED_SPEC_ANNOTATION]: 'uid {"defaults":{"hostNetwork":true}}' };
    const status = { storedWorkflowTemplateSpec: { ...storedSpec, hostNetwork: true } };
    const editedWorkflow = { metadata: { name: 'run', uid: 'uid', annotations }, spec: workflow.spec, status };
    expect(await admitWorkflow(editedWorkflow, { fetchTemplate, templateReferencing: 'Secure' })).toMatchObject({
      message: expect.stringContaining('may not change'),
    });
  });

  it('treats an unknown $patch as an unknown field when defaults are merged', async () => {
    const spec = `
      entrypoint: main
      volumes: [{name: own, $patch: Replace}]
      templateDefaults: {container: {image: b}}
      templates: [{name: main, container: {image: a, $patch: drop}}]`;
    const workflowDefaults = { spec: { volumes: [{ name: 'shared' }] } };
    expect((await requireAdmission(spec, { workflowDefaults })).spec.volumes).toMatchObject([
      { name: 'own' },
      { name: 'shared' },
    ]);
    const { diagnostics } = checkDocuments([{ file: 'a', text: `kind: Workflow\nspec:${spec}` }]);
    expect(diagnostics.map(({ message }) => message)).toEqual([
      'spec.volumes.own.$patch: unknown field "$patch"',
      'spec.templates.main.container.$patch: unknown field "$patch"',
    ]);
  });

  it('never throws for a malformed field', async () => {
    const validSpec = (await requireAdmission(TEMPLATE_REF_SPEC)).spec;
    const listFields = (value: object): [Record<string, unknown>, string][] =>
      Object.entries(value).flatMap(([key, child]) => [
        [value, key],
        ...(typeof child === 'object' ? listFields(child) : []),
      ]) as never;
    const invalidValue = fc.oneof(
      fc.jsonValue({ maxDepth: 2 }),
      fc.constantFrom('{{', '{{=', '__proto__', '{{tasks.}}', [null], [[null]]),
    );
    const property = fc.property(fc.nat(), invalidValue, async (index, value) => {
      const object = { kind: 'Workflow', spec: { ...structuredClone(validSpec), workflowTemplateRef: undefined } };
      const fields = listFields(object);
      const [parent, key] = fields[index % fields.length] ?? [{}, ''];
      parent[key] = value;
      const result = await admitWorkflow(object, { fetchTemplate });
      expect(result.ok || result.message.length > 0).toBe(true);
      for (const { line } of checkDocuments([{ file: 'a', text: JSON.stringify(object) }]).diagnostics)
        expect(line).toBe(1);
    });
    await fc.assert(property, { seed: 1, numRuns: 500 });
    const deepTemplate = Array.from({ length: 5000 }).reduce((inline) => ({ steps: [[{ inline }]] }), {});
    expect(await admitWorkflow({ spec: { templates: [deepTemplate] } }, { fetchTemplate })).toMatchObject({
      message: expect.stringContaining('nesting'),
    });
  });
});

it('checks ancestry in a chain of 10,000 tasks', async () => {
  const admitChain = (getSourceIndex: (index: number) => number) => {
    const tasks = Array.from({ length: 10_000 }, (_, index) => ({
      name: `t${index}`,
      template: 'work',
      ...(index > 0 && {
        depends: `t${index - 1}`,
        arguments: { parameters: [{ name: 'p', value: `{{tasks.t${getSourceIndex(index)}.outputs.result}}` }] },
      }),
    }));
    const templates = [
      { name: 'main', dag: { tasks } },
      { name: 'work', container: { image: 'a' } },
    ];
    return admitWorkflow({ spec: { entrypoint: 'main', templates } }, { fetchTemplate });
  };
  expect((await admitChain((index) => index >> 1)).ok).toBe(true);
  expect(await admitChain((index) => (index === 9000 ? 9001 : index >> 1))).toMatchObject({
    message: expect.stringMatching(/^invalid spec: [^;]*t9000[^;]*missing dependency 't9001'[^;]*$/),
  });
});
