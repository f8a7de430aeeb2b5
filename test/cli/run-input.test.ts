import { describe, expect, it } from 'vitest';
import { UserError } from '../../src/api/errors.ts';
import { readRunInput } from '../../src/client/manifests/run-input.ts';
import { buildShellTemplate, buildWorkflow, createCliHarness } from '../support/cli.ts';

const mainTemplate = buildShellTemplate('main', 'true');
const validWorkflow = buildWorkflow({ templates: [mainTemplate] });
const buildTask = (name: string, depends: string) => ({ name, depends, template: 'leaf' });
const buildConfigMap = (data: object) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' }, data });

function readDocuments(documents: (object | string)[], flags = {}) {
  return readRunInput([createCliHarness().writeFile('w.yaml', ...documents)], flags);
}

describe('the input of tiphys run', () => {
  it.each<[string, (object | string)[], RegExp, object?]>([
    [
      'an unknown template',
      [buildWorkflow({ templates: [{ name: 'main', steps: [[{ name: 'a', template: 'absent' }]] }] })],
      /w\.yaml:11:\d+: .*absent/,
    ],
    ['an unknown entrypoint', [validWorkflow], /w\.yaml:6:3: .*absent/, { entrypoint: 'absent' }],
    [
      'a cycle',
      [
        buildWorkflow({
          templates: [
            { name: 'main', dag: { tasks: [buildTask('a', 'b'), buildTask('b', 'a')] } },
            buildShellTemplate('leaf', 'true'),
          ],
        }),
      ],
      /w\.yaml:\d+:\d+: .*cycle/,
    ],
    [
      'a parameter with no value',
      [buildWorkflow({ arguments: { parameters: [{ name: 'user' }] }, templates: [mainTemplate] })],
      /w\.yaml:9:9: .*-p user=VALUE/,
    ],
    [
      'a resource template',
      [buildWorkflow({ templates: [{ name: 'main', resource: { action: 'get', manifest: 'kind: Pod' } }] })],
      /w\.yaml:9:7: .*"main" is a resource template/,
    ],
    [
      'a missing WorkflowTemplate',
      [buildWorkflow({ workflowTemplateRef: { name: 'absent' } })],
      /w\.yaml:\d+:\d+: .*absent.* not found/,
    ],
    ['two workflows', [validWorkflow, validWorkflow], /w\.yaml:17:1: .*second Workflow/],
    ['no workflow', [buildConfigMap({})], /no object of kind Workflow in .*w\.yaml/],
    ['a number in a ConfigMap', [buildConfigMap({ n1: 1 }), validWorkflow], /w\.yaml:6:3: .*data\.n1 must be a string/],
    ['a duplicate object', [buildConfigMap({}), buildConfigMap({}), validWorkflow], /w\.yaml:10:3: .*defined twice/],
    ['-p without a value', [validWorkflow], /-p user: expected the form NAME=VALUE/, { parameter: ['user'] }],
    ['a missing parameter file', [validWorkflow], /absent\.yaml.*no such file/, { parameterFile: 'absent.yaml' }],
    [
      'a directory as the parameter file',
      [validWorkflow],
      /^examples: .*this is a directory/,
      { parameterFile: 'examples' },
    ],
    [
      'a directory without manifests as the parameter file',
      [validWorkflow],
      /^workers: .*this is a directory/,
      { parameterFile: 'workers' },
    ],
  ])('rejects %s', async (_, documents, message, flags) => {
    const error = await readDocuments(documents, flags).catch((error) => error);
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toMatch(message);
  });

  it('lists the images of the reachable templates', async () => {
    const templates = [
      {
        ...buildShellTemplate('main', 'true', 'app:{{workflow.parameters.tag}}'),
        sidecars: [{ name: 'side', image: 'side' }],
      },
      buildShellTemplate('exit', 'true', 'exit:{{workflow.status}}'),
      buildShellTemplate('unused', 'true', 'unused'),
    ];
    const { images } = await readDocuments([buildWorkflow({ onExit: 'exit', templates })], { parameter: ['tag=2'] });
    expect(images).toEqual(['app:2', 'side']);
  });

  it('strips the status and controller metadata from a Workflow exported from a cluster', async () => {
    const labels = { team: 'a', 'workflows.argoproj.io/completed': 'true' };
    const { workflow } = await readDocuments([
      { ...validWorkflow, metadata: { name: 'old', uid: '1', labels }, status: { phase: 'Failed' } },
    ]);
    expect(workflow).toEqual({
      ...validWorkflow,
      metadata: { name: 'old', namespace: 'default', labels: { team: 'a' } },
    });
  });
});
