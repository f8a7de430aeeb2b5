import type { ConnectionOptions as TlsOptions } from 'node:tls';
import pg from 'pg';
import type { PersistenceConfig } from '../../api/config.ts';
import { getErrorMessage } from '../../api/errors.ts';
import { type ConnectionOptions, type Database, type SqlConnection, STATEMENT_TIMEOUT_MS } from './sql.ts';

type SslMode = NonNullable<NonNullable<PersistenceConfig['postgresql']>['sslMode']>;

/** The SQLSTATE of a server that supports TLS, but whose pg_hba.conf accepts this client only without it. */
const NO_HBA_ENTRY = '28000';
const UNVERIFIED_TLS: TlsOptions = { rejectUnauthorized: false };
const TLS_BY_MODE: Record<SslMode, TlsOptions | boolean> = {
  disable: false,
  allow: UNVERIFIED_TLS,
  prefer: UNVERIFIED_TLS,
  require: UNVERIFIED_TLS,
  'verify-ca': { checkServerIdentity: (): undefined => undefined },
  'verify-full': true,
};

function createPool(options: ConnectionOptions, mode: SslMode): pg.Pool {
  const { maxConnections, connectTimeoutMs, ...address } = options;
  const pool = new pg.Pool({
    ...address,
    ssl: TLS_BY_MODE[mode],
    max: maxConnections,
    connectionTimeoutMillis: connectTimeoutMs,
    query_timeout: STATEMENT_TIMEOUT_MS,
    // Returns every column as text, so that JSON is not parsed only to be serialized again.
    types: { getTypeParser: (): typeof String => String },
  });
  // A lost connection also fails its statement, if any. An unhandled `error` event would terminate the process.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  return pool;
}

/** The driver has no `prefer` mode, so one connection probes whether the server supports TLS. */
async function openPool(options: ConnectionOptions, mode: SslMode): Promise<pg.Pool> {
  const pool = createPool(options, mode);
  try {
    (await pool.connect()).release();
    return pool;
  } catch (error) {
    await pool.end();
    const allowsPlaintext = mode === 'prefer' || mode === 'allow';
    const isTlsRejected =
      getErrorMessage(error).includes('does not support SSL') ||
      (error instanceof pg.DatabaseError && error.code === NO_HBA_ENTRY);
    if (allowsPlaintext && isTlsRejected) return createPool(options, 'disable');
    throw error;
  }
}

export async function openPostgresql(options: ConnectionOptions, mode: SslMode = 'prefer'): Promise<Database> {
  const pool = await openPool(options, mode);
  return {
    dialect: 'postgresql',
    async connect(): Promise<SqlConnection> {
      const client = await pool.connect();
      return {
        async execute<Row>(statement: string, values?: string[]): Promise<Row[]> {
          let position = 0;
          const numberedStatement = statement.replaceAll('?', () => `$${++position}`);
          return (await client.query(numberedStatement, values)).rows as Row[];
        },
        release: (isBroken: boolean): void => client.release(isBroken),
      };
    },
    close: (): Promise<void> => pool.end(),
  };
}
