// A local run's history. It is saved in the run directory at shutdown; until then only Temporal stores it.
import { existsSync } from 'node:fs';
import { copyFile, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import type { Workflow } from '../../api/index.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import { getIdentity } from '../../api/workflow.ts';
import type { RunDirectory } from '../../local/run-directory.ts';
import { getGrpcConnectionOptions, startRunServer } from '../../local/temporal/isolated-server.ts';
import { buildHistory, type History } from '../../replay/history.ts';
import type { PayloadKeys } from '../../temporal/codec/encryption-codec.ts';
import { loadPayloadKeys } from '../../temporal/codec/payload-keys.ts';
import type { LocalBackend, ObjectClient, WorkflowHandle } from '../handle.ts';
import { readHistoryFile } from '../history-file.ts';
import { findTemporalAddress } from './connection.ts';
import { LOCAL_CONTROLLER_NAMESPACE } from './create-run.ts';

interface HistorySource {
  directory: RunDirectory;
  workflow: Workflow;
  keys: PayloadKeys;
}

function getHistoryPath({ root }: RunDirectory): string {
  return path.join(root, 'history.json');
}

/** Undefined if the file is missing or corrupt. The caller then reads Temporal's database. */
function readSavedHistory(directory: RunDirectory): Promise<History | undefined> {
  return readHistoryFile(getHistoryPath(directory)).catch(() => undefined);
}

async function writeHistoryFile(directory: RunDirectory, history: History): Promise<void> {
  const temporaryPath = `${getHistoryPath(directory)}.${crypto.randomUUID()}`;
  try {
    await writeFile(temporaryPath, JSON.stringify(history));
    await rename(temporaryPath, getHistoryPath(directory));
  } finally {
    await rm(temporaryPath, { force: true });
  }
}

/** Merges in the segments saved before a retry, because Temporal deletes a closed run after a day. */
async function readFromServer({ directory, workflow, keys }: HistorySource, address: string): Promise<History> {
  const { Client, Connection } = await import('@temporalio/client');
  const { readWorkflowHistory } = await import('../../temporal/client/history-reader.ts');
  const connection = Connection.lazy(getGrpcConnectionOptions(address));
  try {
    const { segments } = await readWorkflowHistory(new Client({ connection }), keys, getIdentity(workflow));
    const allSegments = [...((await readSavedHistory(directory))?.segments ?? []), ...segments];
    return buildHistory(workflow, [...new Map(allSegments.map((segment) => [segment.id, segment])).values()]);
  } finally {
    await connection.close();
  }
}

/** Reads a copy of the database, so that the run can be attached concurrently and its timers do not fire. */
async function readFromDatabase(source: HistorySource): Promise<History> {
  const { root, temporalDatabase } = source.directory;
  const temporaryDirectory = await mkdtemp(path.join(root, 'reading-'));
  const databaseFile = path.join(temporaryDirectory, 'temporal.db');
  try {
    for (const suffix of ['', '-wal'])
      if (existsSync(temporalDatabase + suffix)) await copyFile(temporalDatabase + suffix, databaseFile + suffix);
    const server = await startRunServer({ databaseFile }, false);
    return await readFromServer(source, server.address).finally(server.stop);
  } finally {
    await rm(temporaryDirectory, { recursive: true, force: true });
  }
}

/** Called by the run's process after its controller has stopped. */
export async function saveHistory(directory: RunDirectory, client: ObjectClient, address: string): Promise<void> {
  const [workflow] = await client.list(WORKFLOWS, {});
  if (!workflow) return;
  const keys = await loadPayloadKeys(client, LOCAL_CONTROLLER_NAMESPACE);
  await writeHistoryFile(directory, await readFromServer({ directory, workflow, keys }, address));
}

export async function fetchLocalHistory(backend: LocalBackend, handle: WorkflowHandle): Promise<History> {
  const { directory } = backend;
  const [workflow, address] = await Promise.all([handle.read(), findTemporalAddress(directory)]);
  const savedHistory = address ? undefined : await readSavedHistory(directory);
  if (savedHistory && savedHistory.workflow.metadata.resourceVersion === workflow.metadata.resourceVersion)
    return savedHistory;
  try {
    const keys = await handle.accessObjects((client) => loadPayloadKeys(client, LOCAL_CONTROLLER_NAMESPACE));
    if (address) return await readFromServer({ directory, workflow, keys }, address);
    const history = await readFromDatabase({ directory, workflow, keys });
    await writeHistoryFile(directory, history);
    return history;
  } catch (error) {
    // The run's process may have exited during the read.
    if (address && (await findTemporalAddress(directory)) !== address) return fetchLocalHistory(backend, handle);
    throw error;
  }
}
