import { describe, expect, it } from 'vitest';
import { buildCustomResourceDefinitions } from '../../src/api/schema/crds.ts';
import { cronWorkflow } from '../../src/api/schema/objects.ts';
import { template } from '../../src/api/schema/template.ts';
import { parameter } from '../../src/api/schema/values.ts';

describe('normalization', () => {
  it.each([
    [12, '12'],
    [0.5, '0.5'],
    [1e21, '1000000000000000000000'],
    [-1.5e-7, '-0.00000015'],
    [false, 'false'],
    [{ a: 1 }, ''],
    [null, undefined],
  ])('reads the parameter value %j as %j', (value, text) => {
    expect(parameter.parse({ name: 'p', value }).value).toBe(text);
  });

  it("drops nulls and Argo's unknown fields, but keeps those of a newer Kubernetes", () => {
    const container = { image: 'a', args: [1, null], command: null, newer: true, resources: { limits: { cpu: 0.5 } } };
    expect(template.parse({ name: 'a', daemon: null, typo: 1, container })).toStrictEqual({
      name: 'a',
      container: { image: 'a', args: ['1', ''], newer: true, resources: { limits: { cpu: '0.5' } } },
    });
  });

  it("leaves a loop's items unchanged", () => {
    const withItems = [{ a: null }, [1], null];
    expect(template.parse({ steps: [[{ name: 'a', withItems }]] }).steps?.[0]?.[0]?.withItems).toEqual(withItems);
  });

  it("appends Argo 3's singular fields to the lists", () => {
    const synchronization = { mutex: { name: 'b' }, mutexes: [{ name: 'a' }], semaphore: { namespace: 'n' } };
    expect(cronWorkflow.parse({ spec: { schedule: '@daily', workflowSpec: { synchronization } } }).spec).toStrictEqual({
      schedules: ['@daily'],
      workflowSpec: { synchronization: { mutexes: [{ name: 'a' }, { name: 'b' }], semaphores: [{ namespace: 'n' }] } },
    });
  });
});

it("defines Argo's eight kinds, with a workflow's status in the object itself", () => {
  const definitions = buildCustomResourceDefinitions();
  expect(new Set(definitions.map(({ metadata }) => metadata.name)).size).toBe(8);
  const untypedObject = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const schema = {
    openAPIV3Schema: { properties: { spec: untypedObject, status: untypedObject }, required: ['metadata', 'spec'] },
  };
  expect(definitions[0]).toMatchObject({
    metadata: { name: 'workflows.argoproj.io' },
    spec: { scope: 'Namespaced', versions: [{ name: 'v1alpha1', subresources: undefined, schema }] },
  });
});
