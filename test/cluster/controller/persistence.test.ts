import { chown, stat, writeFile } from 'node:fs/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { PersistenceConfig } from '../../../src/api/config.ts';
import type { Workflow } from '../../../src/api/index.ts';
import { LABEL } from '../../../src/api/labels.ts';
import { SECRETS, WORKFLOWS } from '../../../src/api/resources.ts';
import { getIdentity } from '../../../src/api/workflow.ts';
import { OffloadSweeper } from '../../../src/controller/archive/offload-sweeper.ts';
import { openPersistence, type Persistence } from '../../../src/storage/database/index.ts';
import { type Database, runQuery } from '../../../src/storage/database/sql.ts';
import {
  cluster,
  createNamespace,
  forwardPort,
  generateUniqueName,
  getNode,
  runInCluster,
  startController,
  type TestNamespace,
  waitUntil,
} from '../../support/cluster.ts';
import { silentLog } from '../../support/log.ts';
import { createSelfSignedCertificate } from '../../support/servers.ts';
import { startArgoServer } from '../support/argo-server.ts';
import { DATABASE_CREDENTIALS, startMariadb, startPostgresql, type TestDatabase } from '../support/databases.ts';

const SPECIAL_CHARACTERS = `it's "🙂" ? $1 \\u0000 \0`;

describe.each([
  ['postgresql', startPostgresql],
  ['mysql', startMariadb],
] as const)('%s', (dialect, startDatabase) => {
  const secretName = generateUniqueName('database');
  const cleanups: (() => unknown)[] = [];
  let database: TestDatabase;
  let forwardedPort: number;
  let persistence: Persistence;
  let namespace: TestNamespace;
  let instanceID: string;
  let server: Awaited<ReturnType<typeof startArgoServer>>;

  function buildPersistenceConfig(port: number, overrides: object = {}): PersistenceConfig {
    const address = { host: '127.0.0.1', port, database: database.name, tableName: 'argo_workflows' };
    const credentials = {
      userNameSecret: { name: secretName, key: 'username' },
      passwordSecret: { name: secretName, key: 'password' },
    };
    return { archive: true, nodeStatusOffLoad: true, [dialect]: { ...address, ...credentials, ...overrides } };
  }

  async function connectPersistence(overrides?: object): Promise<Persistence> {
    const config = { instanceID, persistence: buildPersistenceConfig(forwardedPort, overrides) };
    return (await openPersistence(config, cluster, 'argo')) as Persistence;
  }

  const runSql = (statement: string) =>
    runQuery((persistence as unknown as { database: Database }).database, statement, []);
  const runArgo = (...args: string[]) => server.runArgo('-n', namespace.name, ...args);
  const getArgoJson = async (...args: string[]): Promise<Workflow> => JSON.parse(await runArgo(...args, '-o', 'json'));
  const waitForArchivingStatus = (name: string, status: string) =>
    namespace.waitForWorkflow(name, ({ metadata }) => metadata.labels?.[LABEL.archivingStatus] === status);

  beforeAll(async () => {
    database = await startDatabase();
    const portForward = await forwardPort(database.port);
    forwardedPort = portForward.port;
    cleanups.push(database.remove, portForward.stop);
    await cluster.create(SECRETS, {
      metadata: { namespace: 'argo', name: secretName },
      stringData: DATABASE_CREDENTIALS,
    });
    // The permissions that the chart's `rbac.secrets` grants.
    const createWithKubectl = (...args: string[]) => runInCluster('kubectl', ['-n', 'argo', 'create', ...args]);
    await createWithKubectl('role', secretName, '--verb=get', '--resource=secrets', `--resource-name=${secretName}`);
    await createWithKubectl('rolebinding', secretName, `--role=${secretName}`, '--serviceaccount=argo:tiphys');
    // Replicas that start concurrently all find an empty database.
    for (const replica of await Promise.all([connectPersistence(), connectPersistence(), connectPersistence()]))
      await replica.close();

    const controller = await startController({ settings: { persistence: buildPersistenceConfig(database.port) } });
    cleanups.push(controller.kill);
    instanceID = controller.instanceID;
    persistence = await connectPersistence();
    namespace = await createNamespace({ instanceID });
    server = await startArgoServer(controller.configMap);
    cleanups.push(
      () => persistence.close(),
      () => namespace.delete(),
      server.kill,
    );
  });

  afterAll(async () => {
    for (const cleanup of cleanups.reverse()) await cleanup();
  });

  test('the unmodified Argo Server lists, shows and retries an archived workflow whose object is deleted', async () => {
    const name = await namespace.submit({
      metadata: { labels: { team: 'blue' } },
      spec: {
        entrypoint: 'main',
        ttlStrategy: { secondsAfterFailure: 0 },
        arguments: {
          parameters: [
            { name: 'code', value: '1' },
            { name: 'text', value: `it's "🙂" ? $1` },
          ],
        },
        templates: [
          { name: 'main', steps: [[{ name: 'good', template: 'wait' }], [{ name: 'bad', template: 'exit' }]] },
          { name: 'wait', suspend: { duration: '0' } },
          { name: 'exit', container: { image: 'busybox', command: ['sh', '-c', 'exit {{workflow.parameters.code}}'] } },
        ],
      },
    });
    const { uid = '' } = (await namespace.getWorkflow(name)).metadata;
    await waitUntil(async () =>
      expect(await cluster.get(WORKFLOWS, { namespace: namespace.name, name })).toBeUndefined(),
    );

    expect(await runArgo('archive', 'list-label-values', '-l', 'team')).toBe('blue\n');
    // Before 4.1, the server lists with an operator that MariaDB lacks.
    if (dialect === 'postgresql') {
      expect(await runArgo('archive', 'list', '-l', 'team=blue')).toMatch(new RegExp(`${name} +Failed`));
      expect(await runArgo('archive', 'list', '-l', 'team=red')).not.toContain(name);
    }
    const archivedWorkflow = await getArgoJson('archive', 'get', uid);
    expect(archivedWorkflow.spec.arguments?.parameters?.[1]?.value).toBe(`it's "🙂" ? $1`);
    expect(getNode(archivedWorkflow, 'bad').phase).toBe('Failed');

    await runArgo('archive', 'retry', uid, '-p', 'code=0');
    const retriedWorkflow = await waitForArchivingStatus(name, 'Archived');
    expect(retriedWorkflow.status?.phase).toBe('Succeeded');
    expect(getNode(retriedWorkflow, 'good').finishedAt).toBe(getNode(archivedWorkflow, 'good').finishedAt);
  });

  test('the unmodified Argo Server shows the nodes of a workflow that is too large for its object', async () => {
    const randomParameter = { name: 'noise', value: '{{= sprig.randAlphaNum(20000) }}' };
    const step = {
      name: 'step',
      template: 'hold',
      arguments: { parameters: [randomParameter] },
      withSequence: { count: '70' },
    };
    const name = await namespace.submit({
      spec: {
        entrypoint: 'main',
        templates: [
          { name: 'main', steps: [[step]] },
          { name: 'hold', inputs: { parameters: [{ name: 'noise' }] }, suspend: { duration: '0' } },
        ],
      },
    });
    const { status, metadata } = await waitForArchivingStatus(name, 'Archived');
    expect(status).toMatchObject({ phase: 'Succeeded', offloadNodeStatusVersion: expect.stringMatching(/^fnv:\d+$/) });
    expect(status?.nodes).toBeUndefined();
    for (const workflow of [await getArgoJson('get', name), await getArgoJson('archive', 'get', metadata.uid ?? '')]) {
      expect(Object.keys(workflow.status?.nodes ?? {})).toHaveLength(72);
    }
  });

  test('any text is archived unchanged, and old rows expire', async () => {
    const metadata = { namespace: namespace.name, name: 'old', uid: crypto.randomUUID(), labels: { a: 'b' } };
    const status = {
      phase: 'Failed',
      finishedAt: '2020-01-01T12:00:00Z',
      message: `${SPECIAL_CHARACTERS} \ud800`,
    } as const;
    await persistence.archiveWorkflow({ metadata, spec: {}, status: { ...status, message: 'an earlier ending' } });
    await persistence.archiveWorkflow({ metadata, spec: {}, status });
    await persistence.deleteArchivedBefore(Date.parse(status.finishedAt));
    expect((await getArgoJson('archive', 'get', metadata.uid)).status?.message).toBe(`${SPECIAL_CHARACTERS} \ufffd`);
    await persistence.deleteArchivedBefore(Date.parse(status.finishedAt) + 1000);
    await expect(getArgoJson('archive', 'get', metadata.uid)).rejects.toThrow(/not ?found/i);
  });

  test("cleanup keeps recent and referenced offloads, including another instance's", async () => {
    const labels = { [LABEL.instanceId]: 'another' };
    const existingIdentity = getIdentity(
      await namespace.getWorkflow(await namespace.submit({ metadata: { labels }, spec: {} })),
    );
    const deletedIdentity = { namespace: namespace.name, uid: 'gone' };
    const rows = [existingIdentity, existingIdentity, deletedIdentity, deletedIdentity].map((identity, index) => ({
      identity,
      json: JSON.stringify({ index }),
    }));
    const versions = await Promise.all(rows.map(({ identity, json }) => persistence.offloadNodes(identity, json)));
    await cluster.patch(WORKFLOWS, existingIdentity, { status: { offloadNodeStatusVersion: versions[1] } });
    await runSql("update argo_workflows set updatedat = '2020-01-01 00:00:00'");
    await persistence.offloadNodes(deletedIdentity, '{"index":3}');

    const sweeper = new OffloadSweeper(cluster, persistence, silentLog);
    onTestFinished(() => sweeper.stop());
    const loadOffloads = () =>
      Promise.all(
        rows.map(({ identity }, index) => persistence.loadOffloadedNodes(identity.uid, versions[index] ?? '')),
      );
    await waitUntil(async () =>
      expect((await loadOffloads()).map((json) => json && JSON.parse(json).index)).toEqual([
        undefined,
        1,
        undefined,
        3,
      ]),
    );
  });

  test.runIf(dialect === 'postgresql')('`ssl` and `sslMode` decide whether TLS is used', async () => {
    const [{ directory }] = await runSql("select current_setting('data_directory') as directory");
    async function configureServer(files: Record<string, string>): Promise<void> {
      const { uid, gid } = await stat(directory);
      for (const [name, content] of Object.entries(files)) {
        await writeFile(`${directory}/${name}`, content, { mode: 0o600 });
        await chown(`${directory}/${name}`, uid, gid);
      }
      await runSql('select pg_reload_conf()');
    }
    async function isTlsUsed(overrides: object): Promise<boolean> {
      const connection = await connectPersistence(overrides);
      const [{ ssl }] = await runQuery(
        connection.database,
        'select ssl from pg_stat_ssl where pid = pg_backend_pid()',
        [],
      );
      await connection.close();
      return ssl === 't';
    }
    const { key, cert } = await createSelfSignedCertificate();
    await configureServer({ 'server.key': key, 'server.crt': cert, 'postgresql.auto.conf': 'ssl = on\n' });
    await waitUntil(async () => expect(await isTlsUsed({ ssl: true, sslMode: 'require' })).toBe(true));
    expect(await isTlsUsed({})).toBe(true);
    expect(await isTlsUsed({ ssl: false, sslMode: 'require' })).toBe(false);
    await configureServer({ 'pg_hba.conf': 'hostnossl all all all scram-sha-256\n' });
    await waitUntil(async () => expect(await isTlsUsed({})).toBe(false));
    await expect(connectPersistence({ ssl: true, sslMode: 'require' })).rejects.toThrow('no pg_hba.conf entry');
  });

  test('a workflow that completes during a database outage is archived afterwards', async () => {
    await database.kill('SIGQUIT');
    const templates = [{ name: 'main', suspend: { duration: '0' } }];
    const name = await namespace.submit({ spec: { entrypoint: 'main', templates } });
    await waitForArchivingStatus(name, 'Pending');
    await database.start();
    await waitForArchivingStatus(name, 'Archived');
  });

  test('the error for an unusable database includes the cause', async () => {
    await expect(connectPersistence({ passwordSecret: { name: secretName, key: 'username' } })).rejects.toThrow(
      /^cannot use the database \w+ on 127.0.0.1: (password authentication failed|Access denied)/,
    );
    await expect(connectPersistence({ passwordSecret: { name: secretName, key: 'typo' } })).rejects.toThrow(
      `Secret argo/${secretName} has no key "typo"`,
    );
    await runSql('update schema_history set schema_version = 60');
    await expect(connectPersistence()).rejects.toThrow('schema version 60');
  });
});
