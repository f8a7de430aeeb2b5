import { createPool, type SslOptions } from 'mysql2/promise';
import { UserError } from '../../api/errors.ts';
import { type ConnectionOptions, type Database, type SqlConnection, STATEMENT_TIMEOUT_MS } from './sql.ts';

/** `tls` has the values of the Go driver's option. */
function parseTlsOption(tls: string): SslOptions | undefined {
  switch (tls) {
    case 'false':
      return undefined;
    case 'true':
      return { verifyIdentity: true };
    case 'skip-verify':
    case 'preferred':
      return { rejectUnauthorized: false };
    default:
      throw new UserError(`options.tls must be true, false, skip-verify or preferred, not "${tls}"`);
  }
}

export function openMysql(options: ConnectionOptions, tls: string = 'false'): Database {
  const { maxConnections, connectTimeoutMs, ...address } = options;
  const pool = createPool({
    ...address,
    ssl: parseTlsOption(tls),
    connectionLimit: maxConnections,
    connectTimeout: connectTimeoutMs,
    charset: 'utf8mb4',
    jsonStrings: true,
  });
  return {
    dialect: 'mysql',
    async connect(): Promise<SqlConnection> {
      const connection = await pool.getConnection();
      return {
        async execute<Row>(statement: string, values?: string[]): Promise<Row[]> {
          const request = { sql: statement, timeout: STATEMENT_TIMEOUT_MS };
          // `values` are bound as parameters, never escaped into the statement.
          const [rows] = await (values ? connection.execute(request, values) : connection.query(request));
          return rows as Row[];
        },
        release: (isBroken: boolean): void => (isBroken ? connection.destroy() : connection.release()),
      };
    },
    close: (): Promise<void> => pool.end(),
  };
}
