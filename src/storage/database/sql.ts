export type Dialect = 'postgresql' | 'mysql';

/** Executes `statement`, in which each `?` is a placeholder for one of `values`, and returns the rows. */
export type ExecuteStatement = <Row>(statement: string, values?: string[]) => Promise<Row[]>;

export interface SqlConnection {
  execute: ExecuteStatement;
  /** A broken connection is closed instead of returned to the pool. */
  release(isBroken: boolean): void;
}

/** The interface of the PostgreSQL and MySQL drivers. */
export interface Database {
  dialect: Dialect;
  connect(): Promise<SqlConnection>;
  close(): Promise<void>;
}

export interface ConnectionOptions {
  host: string;
  port?: number;
  database: string;
  user: string;
  password: string;
  maxConnections: number;
  connectTimeoutMs: number;
}

export const STATEMENT_TIMEOUT_MS = 120_000;

type RunStatements<T> = (execute: ExecuteStatement) => Promise<T>;

async function runOnConnection<T>(database: Database, runStatements: RunStatements<T>): Promise<T> {
  const connection = await database.connect();
  let isBroken = true;
  try {
    const result = await runStatements(connection.execute);
    isBroken = false;
    return result;
  } finally {
    connection.release(isBroken);
  }
}

export function runQuery<Row>(database: Database, statement: string, values: string[]): Promise<Row[]> {
  return runOnConnection(database, (execute) => execute<Row>(statement, values));
}

/** A failure closes the connection, which rolls the transaction back. */
export function runTransaction(database: Database, runStatements: RunStatements<void>): Promise<void> {
  return runOnConnection(database, async (execute) => {
    // At its default isolation level, MySQL takes gap locks, which deadlock unrelated transactions.
    if (database.dialect === 'mysql') await execute('set transaction isolation level read committed');
    await execute('start transaction');
    await runStatements(execute);
    await execute('commit');
  });
}

/** If `key` exists, the statement overwrites the columns of `row` and applies `extraAssignments`. */
export function buildUpsert(
  dialect: Dialect,
  table: string,
  key: Record<string, string>,
  row: Record<string, string>,
  extraAssignments: string[] = [],
): [statement: string, values: string[]] {
  const fullRow = { ...key, ...row };
  const columns = Object.keys(fullRow);
  const assignments = Object.keys(row).map((column) =>
    dialect === 'mysql' ? `${column} = values(${column})` : `${column} = excluded.${column}`,
  );
  const onConflict =
    dialect === 'mysql' ? 'on duplicate key update' : `on conflict (${Object.keys(key)}) do update set`;
  return [
    `insert into ${table} (${columns}) values (${columns.map(() => '?')}) ${onConflict} ${[...assignments, ...extraAssignments]}`,
    Object.values(fullRow),
  ];
}

/** Replaces the `\uXXXX` escapes that a database rejects: a lone surrogate, and NUL if `nulReplacement` is defined. */
export function sanitizeJson(json: string, nulReplacement?: string): string {
  return json.replace(/\\\\|\\u0000|\\ud[89a-f][0-9a-f]{2}/g, (match) => {
    if (match === '\\\\') return match;
    return match === '\\u0000' ? (nulReplacement ?? match) : '\\ufffd';
  });
}
