// Argo's tables, as Argo Server reads them. Tiphys creates them in an empty database, and never alters existing ones.
import { UserError } from '../../api/errors.ts';
import { type Database, type Dialect, type ExecuteStatement, runTransaction } from './sql.ts';

export const ARCHIVE_TABLE = 'argo_archived_workflows';
export const LABELS_TABLE = 'argo_archived_workflows_labels';

/** The schema version of Argo 4.1, from which its migrations continue. */
const SCHEMA_VERSION = 68;
/** Later versions differ only in their indexes. */
const MIN_SCHEMA_VERSION = 65;
/** An arbitrary advisory lock ID that all replicas share. */
const CREATION_LOCK_ID = 0x74697068;

interface Table {
  name: string;
  columns: string[];
  /** The columns of `<table>_i1`, `<table>_i2` and so on. */
  indexes: string[];
}

function defineTables(dialect: Dialect, offloadTable: string): Table[] {
  const timestampType = 'timestamp not null default current_timestamp';
  const nullableTimestampType = 'timestamp null default current_timestamp';
  const keyColumns = ['clustername varchar(64) not null', 'uid varchar(128) not null'];
  const namespaceColumn = 'namespace varchar(256) not null';
  return [
    {
      name: offloadTable,
      columns: [
        ...keyColumns,
        namespaceColumn,
        'version varchar(64) not null',
        'nodes json not null',
        `creationtimestamp ${nullableTimestampType}`,
        `updatedat ${timestampType}`,
        'primary key (clustername, uid, version)',
      ],
      indexes: ['clustername, namespace, updatedat'],
    },
    {
      name: ARCHIVE_TABLE,
      columns: [
        ...keyColumns,
        namespaceColumn,
        'instanceid varchar(64) not null',
        'name varchar(256) not null',
        'phase varchar(25) not null',
        `workflow ${dialect === 'mysql' ? 'json' : 'jsonb'} not null`,
        `creationtimestamp ${dialect === 'mysql' ? timestampType : nullableTimestampType}`,
        `startedat ${timestampType}`,
        `finishedat ${timestampType}`,
        'primary key (clustername, uid)',
      ],
      indexes: [
        'clustername, instanceid, namespace, startedat desc',
        'clustername, instanceid, finishedat',
        'clustername, instanceid, name',
        'clustername, startedat',
        'creationtimestamp',
      ],
    },
    {
      name: LABELS_TABLE,
      columns: [
        ...keyColumns,
        'name varchar(317) not null',
        'value varchar(63) not null',
        'primary key (clustername, uid, name)',
        `foreign key (clustername, uid) references ${ARCHIVE_TABLE} (clustername, uid) on delete cascade`,
      ],
      indexes: ['name, value'],
    },
  ];
}

/** MySQL commits each DDL statement, so one statement creates a table with its indexes, and can be retried. */
function buildCreateStatements(dialect: Dialect, { name, columns, indexes }: Table): string[] {
  const createTable = `create table if not exists ${name}`;
  const indexEntries = indexes.map((keys, index) => [`${name}_i${index + 1}`, keys]);
  if (dialect === 'mysql')
    return [`${createTable} (${[...columns, ...indexEntries.map(([id, keys]) => `index ${id} (${keys})`)]})`];
  return [
    `${createTable} (${columns})`,
    ...indexEntries.map(([id, keys]) => `create index ${id} on ${name} (${keys})`),
  ];
}

async function createTables(execute: ExecuteStatement, dialect: Dialect, offloadTable: string): Promise<void> {
  for (const table of defineTables(dialect, offloadTable)) {
    for (const statement of buildCreateStatements(dialect, table)) await execute(statement);
  }
  await execute(`insert ${dialect === 'mysql' ? 'ignore' : ''} into schema_history values (${SCHEMA_VERSION})`);
}

export function ensureSchema(database: Database, offloadTable: string): Promise<void> {
  return runTransaction(database, async (execute) => {
    if (database.dialect === 'postgresql') await execute(`select pg_advisory_xact_lock(${CREATION_LOCK_ID})`);
    await execute('create table if not exists schema_history (schema_version int not null primary key)');
    const [row] = await execute<{ schema_version: number | string }>('select schema_version from schema_history');
    if (!row) return createTables(execute, database.dialect, offloadTable);
    if (Number(row.schema_version) < MIN_SCHEMA_VERSION) {
      throw new UserError(
        `schema version ${row.schema_version} is older than the required version ${MIN_SCHEMA_VERSION}: ` +
          "start Argo 4's controller on it once to migrate it",
      );
    }
  });
}
