import { expect, it } from 'vitest';
import { resolveTemplate, type TemplateLibrary } from '../../src/spec/library.ts';

const library: TemplateLibrary = {
  workflowName: 'run',
  spec: {
    templateDefaults: { timeout: '1m', container: { image: 'base', env: [{ name: 'A', value: '1' }] } },
    templates: [
      { name: 'work', container: { env: [{ name: 'B', value: '2' }] } },
      { name: 'wait', timeout: '2m', suspend: {} },
    ],
  },
  stored: { 'cluster/shared/work': { name: 'work', script: { source: 'true' } } },
};

it("merges only the defaults of the template's own kind", () => {
  const env = [
    { name: 'B', value: '2' },
    { name: 'A', value: '1' },
  ];
  expect(resolveTemplate(library, 'local/run', { template: 'work' })).toEqual({
    scope: 'local/run',
    template: { name: 'work', timeout: '1m', container: { image: 'base', env } },
  });
  expect(resolveTemplate(library, 'local/run', { template: 'wait' })?.template).toEqual(library.spec.templates?.[1]);
});

it('resolves a name in the resource of the caller', () => {
  const templateRef = { name: 'shared', template: 'work', clusterScope: true };
  const resolution = resolveTemplate(library, 'local/run', { templateRef });
  expect(resolution).toEqual({
    scope: 'cluster/shared',
    template: { name: 'work', timeout: '1m', script: { source: 'true' } },
  });
  expect(resolveTemplate(library, 'cluster/shared', { template: 'work' })?.template).toBe(resolution?.template);
  expect(resolveTemplate(library, 'cluster/shared', { template: 'wait' })).toBeUndefined();
  expect(
    resolveTemplate(library, 'local/run', { templateRef: { ...templateRef, clusterScope: false } }),
  ).toBeUndefined();
  expect(resolveTemplate(library, 'cluster/shared', { inline: { suspend: {} } })?.scope).toBe('cluster/shared');
});
