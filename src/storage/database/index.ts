import type { Cluster } from '../../api/cluster.ts';
import type { ControllerConfig, DatabaseConfig, PersistenceConfig, SecretReference } from '../../api/config.ts';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { SECRETS } from '../../api/resources.ts';
import { Persistence } from './persistence.ts';
import { ensureSchema } from './schema.ts';
import { type ConnectionOptions, type Database, runQuery } from './sql.ts';

export type { Persistence };

const DEFAULT_MAX_CONNECTIONS = 10;
const DEFAULT_CONNECT_TIMEOUT_SECONDS = 5;

async function readSecret(cluster: Cluster, namespace: string, { name, key }: SecretReference): Promise<string> {
  const value = getOwnValue((await cluster.get(SECRETS, { namespace, name }))?.data, key);
  if (value === undefined) throw new UserError(`Secret ${namespace}/${name} has no key "${key}"`);
  return Buffer.from(value, 'base64').toString();
}

async function readConnectionOptions(
  persistence: PersistenceConfig,
  server: DatabaseConfig,
  cluster: Cluster,
  namespace: string,
): Promise<ConnectionOptions> {
  // Argo accepts `host:port` in `host`.
  const [, host = server.host, port] = /^([^:]+):(\d+)$/.exec(server.host) ?? [];
  return {
    host,
    port: server.port || (port ? Number(port) : undefined),
    database: server.database,
    user: await readSecret(cluster, namespace, server.userNameSecret),
    password: await readSecret(cluster, namespace, server.passwordSecret),
    maxConnections: persistence.connectionPool?.maxOpenConns || DEFAULT_MAX_CONNECTIONS,
    connectTimeoutMs: (persistence.connectionTimeoutSeconds || DEFAULT_CONNECT_TIMEOUT_SECONDS) * 1000,
  };
}

/** A driver is loaded only when it is configured. */
async function openDatabase({ postgresql, mysql }: PersistenceConfig, options: ConnectionOptions): Promise<Database> {
  if (!postgresql) return (await import('./mysql.ts')).openMysql(options, mysql?.options?.tls);
  const { ssl, sslMode } = postgresql;
  const mode = ssl === false ? 'disable' : ssl && sslMode;
  return (await import('./postgresql.ts')).openPostgresql(options, mode);
}

/**
 * Connects to the database in `config.persistence`, if any. Its Secrets are in the controller's `namespace`.
 * @throws UserError if the database is unusable.
 */
export async function openPersistence(
  config: ControllerConfig,
  cluster: Cluster,
  namespace: string,
): Promise<Persistence | undefined> {
  const { persistence } = config;
  if (!persistence) return undefined;
  const server = persistence.postgresql ?? persistence.mysql;
  if (!server) throw new UserError('persistence requires postgresql or mysql');
  const offloadTable = server.tableName ?? 'argo_workflows';
  let database: Database | undefined;
  try {
    database = await openDatabase(persistence, await readConnectionOptions(persistence, server, cluster, namespace));
    if (!persistence.skipMigration) await ensureSchema(database, offloadTable);
    await runQuery(database, `select uid from ${offloadTable} where 1 = 0`, []);
  } catch (error) {
    await database?.close();
    const cause = getErrorMessage(error) || (error as NodeJS.ErrnoException).code;
    throw new UserError(`cannot use the database ${server.database} on ${server.host}: ${cause}`, { cause: error });
  }
  return new Persistence(database, {
    clusterName: persistence.clusterName || 'default',
    instanceID: config.instanceID ?? '',
    namespace: config.namespace,
    offloadTable,
  });
}
