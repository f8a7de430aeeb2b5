import { describe, expect, it } from 'vitest';
import { applyStrategicMerge, mergeDefaults } from '../../src/api/json/strategic-merge.ts';

const buildItems = (...names: string[]) => names.map((name) => ({ name }));

describe('applyStrategicMerge', () => {
  it.each([
    [
      'merges containers by name, and replaces lists with no key',
      { containers: [{ name: 'main', image: 'a', args: ['x'] }, { name: 'side' }], tolerations: [{ key: 'a' }] },
      { containers: [{ name: 'main', args: ['y'] }], tolerations: [{ key: 'b' }] },
      { containers: [{ name: 'main', image: 'a', args: ['y'] }, { name: 'side' }], tolerations: [{ key: 'b' }] },
    ],
    [
      'puts new items first',
      { env: buildItems('a', 'b') },
      { env: buildItems('c') },
      { env: buildItems('c', 'a', 'b') },
    ],
    [
      'keeps the order of existing items',
      { env: buildItems('a', 'b', 'c') },
      { env: buildItems('b', 'd') },
      { env: buildItems('a', 'b', 'd', 'c') },
    ],
    ['deletes on null', { hostname: 'a', priority: 1 }, { hostname: null }, { priority: 1 }],
    [
      'deletes an item',
      { env: buildItems('a', 'b') },
      { env: [{ name: 'a', $patch: 'delete' }] },
      { env: buildItems('b') },
    ],
    [
      'replaces a list',
      { env: buildItems('a') },
      { env: [{ $patch: 'replace' }, { name: 'b' }] },
      { env: buildItems('b') },
    ],
    [
      'replaces a map',
      { nodeSelector: { a: '1' } },
      { nodeSelector: { $patch: 'replace', b: '2' } },
      { nodeSelector: { b: '2' } },
    ],
    [
      'retains keys',
      { volumes: [{ name: 'a', emptyDir: {} }] },
      { volumes: [{ name: 'a', hostPath: {}, $retainKeys: ['name', 'hostPath'] }] },
      { volumes: [{ name: 'a', hostPath: {} }] },
    ],
    [
      'sets the order',
      { env: buildItems('a', 'b') },
      { '$setElementOrder/env': buildItems('b', 'a') },
      { env: buildItems('b', 'a') },
    ],
    [
      'deletes from strings',
      { finalizers: ['a', 'b'] },
      { '$deleteFromPrimitiveList/finalizers': ['a'] },
      { finalizers: ['b'] },
    ],
  ])('%s', (_, base, patch, expected) => {
    const originalBase = structuredClone(base);
    expect(applyStrategicMerge(base, patch)).toEqual(expected);
    expect(base).toEqual(originalBase);
  });

  it('rejects an item with no merge key, and an unknown directive', () => {
    expect(() => applyStrategicMerge({ containers: buildItems('main') }, { containers: [{ image: 'a' }] })).toThrow(
      'merge key: name',
    );
    expect(() => applyStrategicMerge({}, { $patch: 'drop' })).toThrow('unknown patch type');
  });

  it('keeps __proto__ and constructor as data', () => {
    const text = '{"__proto__":{"polluted":1},"constructor":[1]}';
    expect(JSON.stringify(applyStrategicMerge({}, JSON.parse(text)))).toBe(text);
    expect('polluted' in {}).toBe(false);
  });
});

describe('mergeDefaults', () => {
  it('uses the default for an empty field, except for `value`', () => {
    const defaults = { image: 'a', args: ['x'], parameters: [{ name: 'p', value: 'v' }] };
    const overrides = { image: '', args: [], parameters: [{ name: 'p', value: '' }] };
    expect(mergeDefaults(defaults, overrides)).toEqual({
      image: 'a',
      args: ['x'],
      parameters: [{ name: 'p', value: '' }],
    });
  });

  it('merges tolerations, with or without a key', () => {
    const mergedSpec = mergeDefaults<object>(
      { tolerations: [{ key: 'a' }] },
      { tolerations: [{ operator: 'Exists' }] },
    );
    expect(mergedSpec).toEqual({ tolerations: [{ operator: 'Exists' }, { key: 'a' }] });
  });
});
