import { expect, test, vi } from 'vitest';
import { CONFIG_MAPS } from '../../../src/api/resources.ts';
import { watchConfig } from '../../../src/controller/config/index.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { parseConfig } from '../../../src/spec/config/parse.ts';
import { createRecordingLog, silentLog } from '../../support/log.ts';

const key = { namespace: 'argo', name: 'settings' };

test('parses both ConfigMap layouts to the same config', () => {
  const expectedConfig = {
    instanceID: '7',
    parallelism: 3,
    workflowDefaults: { spec: { serviceAccountName: 'steps' } },
  };
  const keys = {
    instanceID: '7',
    parallelism: '3',
    workflowDefaults: 'spec:\n  serviceAccountName: steps\n',
    images: '',
  };
  const config = 'instanceID: 7\nparallelism: 3\nworkflowDefaults: {spec: {serviceAccountName: steps}}';
  expect(parseConfig(keys)).toEqual({ config: expectedConfig, ignoredKeys: [] });
  expect(parseConfig({ config })).toEqual({ config: expectedConfig, ignoredKeys: [] });
});

test('reports ignored keys', () => {
  const data = { paralelism: '3', constructor: 'x', metricsConfig: '{port: 9091, temporality: Delta}' };
  expect(parseConfig(data).ignoredKeys).toEqual(['paralelism', 'constructor', 'metricsConfig.temporality']);
});

test.each([
  [{ parallelism: 'many' }, 'parallelism must be a non-negative integer'],
  [{ nodeEvents: 'enabled: 3' }, 'nodeEvents.enabled must be of type boolean'],
  [{ podGCDeleteDelayDuration: '5' }, 'podGCDeleteDelayDuration must be a duration such as 30s'],
  [{ workflowRestrictions: 'templateReferencing: strict' }, 'must be one of Strict, Secure'],
  [{ persistence: 'mysql: {tableName: "a; drop"}' }, 'persistence.mysql.tableName must be an unquoted SQL identifier'],
  [{ persistence: 'archiveLabelSelector: {matchExpressions: [{key: a, operator: Is}]}' }, 'a valid label selector'],
  [{ executor: 'env: [' }, 'executor is not valid YAML'],
  [{ config: '{}', images: '{}' }, 'must have no other key'],
])('rejects %j', (data, message) => {
  expect(() => parseConfig(data)).toThrow(message);
});

test('applies updates, and retains the last valid config', async () => {
  const cluster = new ObjectStore();
  const { log, lines } = createRecordingLog();
  const configWatch = await watchConfig(cluster, key, log);
  expect(configWatch.getConfig()).toEqual({});

  await cluster.create(CONFIG_MAPS, { metadata: key, data: { parallelism: '1', instanceID: 'late', sso: '{}' } });
  await vi.waitFor(() => expect(configWatch.getConfig()).toEqual({ parallelism: 1 }));
  expect(lines).toContainEqual(expect.objectContaining({ key: 'sso', msg: expect.stringContaining('unsupported') }));
  expect(lines).toContainEqual(expect.objectContaining({ key: 'instanceID', msg: expect.stringContaining('restart') }));

  await cluster.patch(CONFIG_MAPS, key, { data: { parallelism: '-1' } });
  await cluster.delete(CONFIG_MAPS, key);
  await vi.waitFor(() => expect(lines.at(-1)?.msg).toContain('deleted'));
  expect(lines.at(-2)?.cause).toContain('parallelism');
  expect(configWatch.getConfig()).toEqual({ parallelism: 1 });
});

test('throws if the config is invalid at startup', async () => {
  const cluster = new ObjectStore();
  await cluster.create(CONFIG_MAPS, { metadata: key, data: { instanceID: 'a', parallelism: 'x' } });
  await expect(watchConfig(cluster, key, silentLog)).rejects.toThrow(
    'ConfigMap argo/settings is invalid: parallelism must be',
  );
});
