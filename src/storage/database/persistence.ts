import type { Workflow } from '../../api/index.ts';
import { stringifyExactJson } from '../../api/json/large-integers.ts';
import { LABEL } from '../../api/labels.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import { getIdentity, type Identity } from '../../api/workflow.ts';
import { ARCHIVE_TABLE, LABELS_TABLE } from './schema.ts';
import { buildUpsert, type Database, runQuery, runTransaction, sanitizeJson } from './sql.ts';

/** PostgreSQL's jsonb cannot store NUL. Argo Server converts this placeholder back. */
const POSTGRES_NUL = 'ARGO_POSTGRES_NULL_REPLACEMENT';
const RENEW_ASSIGNMENT = 'updatedat = current_timestamp';
const OFFLOAD_KEY_CONDITION = 'clustername = ? and uid = ? and version = ?';
/** The delay protects readers that still hold an object with a replaced version. */
const IS_OLD_CONDITION = "updatedat < current_timestamp - interval '300' second";

export interface PersistenceScope {
  clusterName: string;
  instanceID: string;
  /** Defined if the controller is restricted to one namespace. */
  namespace?: string;
  offloadTable: string;
}

export interface OffloadRow {
  namespace: string;
  uid: string;
  version: string;
}

/** FNV-1, not the FNV-1a of node IDs. */
function computeOffloadVersion(nodesJson: string): string {
  const bytes = Buffer.from(nodesJson);
  let hash = 0x811c9dc5;
  for (let index = 0; index < bytes.length; index++) hash = Math.imul(hash, 0x01000193) ^ (bytes[index] ?? 0);
  return `fnv:${hash >>> 0}`;
}

/** The columns have no time zone, and Argo Server reads them as UTC. */
function formatSqlTime(time: string | number): string {
  return formatTimestamp(new Date(time).getTime()).replace('T', ' ').replace('Z', '');
}

/** Reads and writes the rows of Argo's tables. Every write is idempotent. */
export class Persistence {
  private readonly database: Database;
  private readonly scope: PersistenceScope;

  constructor(database: Database, scope: PersistenceScope) {
    this.database = database;
    this.scope = scope;
  }

  /** Returns the value for `status.offloadNodeStatusVersion`. */
  async offloadNodes({ namespace, uid }: Omit<Identity, 'name'>, nodesJson: string): Promise<string> {
    const version = computeOffloadVersion(nodesJson);
    const key = { clustername: this.scope.clusterName, uid, version };
    const row = { namespace, nodes: sanitizeJson(nodesJson) };
    const upsert = buildUpsert(this.database.dialect, this.scope.offloadTable, key, row, [RENEW_ASSIGNMENT]);
    await runQuery(this.database, ...upsert);
    return version;
  }

  /** Returns the nodes as JSON, or undefined if `version` has been deleted. */
  async loadOffloadedNodes(uid: string, version: string): Promise<string | undefined> {
    const statement = `select nodes from ${this.scope.offloadTable} where ${OFFLOAD_KEY_CONDITION}`;
    const [row] = await runQuery<{ nodes: string }>(this.database, statement, [this.scope.clusterName, uid, version]);
    return row?.nodes;
  }

  listOldOffloads(): Promise<OffloadRow[]> {
    const [scopeCondition, values] = this.buildScopeCondition();
    const statement = `select namespace, uid, version from ${this.scope.offloadTable} where ${scopeCondition} and ${IS_OLD_CONDITION}`;
    return runQuery(this.database, statement, values);
  }

  /** Skips the row if it has been written again since it was listed. */
  async deleteOldOffload({ uid, version }: OffloadRow): Promise<void> {
    const statement = `delete from ${this.scope.offloadTable} where ${OFFLOAD_KEY_CONDITION} and ${IS_OLD_CONDITION}`;
    await runQuery(this.database, statement, [this.scope.clusterName, uid, version]);
  }

  /** `workflow` must have its nodes in `status.nodes`. Replaces the earlier row of a retried workflow. */
  archiveWorkflow(workflow: Workflow): Promise<void> {
    const { dialect } = this.database;
    const { namespace, name, uid } = getIdentity(workflow);
    const { metadata, status } = workflow;
    const labels = { ...metadata.labels, [LABEL.archivingStatus]: 'Persisted' };
    const json = stringifyExactJson({ ...workflow, metadata: { ...metadata, labels } });
    const createdAt = metadata.creationTimestamp ?? Date.now();
    const key = { clustername: this.scope.clusterName, uid };
    const row = {
      instanceid: this.scope.instanceID,
      namespace,
      name,
      phase: status?.phase ?? '',
      creationtimestamp: formatSqlTime(createdAt),
      startedat: formatSqlTime(status?.startedAt ?? createdAt),
      finishedat: formatSqlTime(status?.finishedAt ?? Date.now()),
      workflow: sanitizeJson(json, dialect === 'postgresql' ? POSTGRES_NUL : undefined),
    };
    const labelRows = Object.entries(labels).map((label) => [key.clustername, uid, ...label]);
    return runTransaction(this.database, async (execute) => {
      await execute(...buildUpsert(dialect, ARCHIVE_TABLE, key, row));
      await execute(`delete from ${LABELS_TABLE} where clustername = ? and uid = ?`, [key.clustername, uid]);
      await execute(
        `insert into ${LABELS_TABLE} (clustername, uid, name, value) values ${labelRows.map(() => '(?, ?, ?, ?)')}`,
        labelRows.flat(),
      );
    });
  }

  async deleteArchivedBefore(finishedMs: number): Promise<void> {
    const [scopeCondition, values] = this.buildScopeCondition();
    const statement = `delete from ${ARCHIVE_TABLE} where ${scopeCondition} and instanceid = ? and finishedat < ?`;
    await runQuery(this.database, statement, [...values, this.scope.instanceID, formatSqlTime(finishedMs)]);
  }

  close(): Promise<void> {
    return this.database.close();
  }

  private buildScopeCondition(): [condition: string, values: string[]] {
    const { clusterName, namespace } = this.scope;
    if (!namespace) return ['clustername = ?', [clusterName]];
    return ['clustername = ? and namespace = ?', [clusterName, namespace]];
  }
}
