import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { afterAll, beforeAll } from 'vitest';
import { formatWorkflowId } from '../../src/api/workflow.ts';
import { startTemporalServer, type TemporalServerOptions } from '../../src/local/temporal/server.ts';
import { createPatchedBuild } from './patched-build.ts';

/** Starts a real Temporal server on loopback, and installs it first if needed. `client` has no payload codec. */
export async function startTemporal(options: TemporalServerOptions = {}) {
  const server = await startTemporalServer(options);
  const connection = Connection.lazy({ address: server.address });
  async function stopTemporal() {
    await connection.close();
    await server.stop();
  }
  return { address: server.address, client: new Client({ connection }), stop: stopTemporal };
}

/** Like `startTemporal`, but stops the server when the test finishes. */
export async function startTestTemporal({ onTestFinished }, options?: TemporalServerOptions) {
  const server = await startTemporal(options);
  onTestFinished(() => server.stop());
  return server;
}

export async function connectClient(address: string): Promise<Client> {
  return new Client({ connection: await Connection.connect({ address }) });
}

/** Runs a server and a client for all tests of the calling file. `address` and `client` are set before the first. */
export function useTemporal(options?: TemporalServerOptions) {
  const temporal = {
    address: '',
    client: undefined,
    getHandle: (workflowRef, runId = undefined) =>
      temporal.client.workflow.getHandle(formatWorkflowId(workflowRef), runId),
  };
  let server;
  beforeAll(async () => {
    server = await startTemporal(options);
    Object.assign(temporal, { address: server.address, client: server.client });
  });
  afterAll(() => server.stop());
  return temporal;
}

/** Creates a temporary directory that is removed when the test finishes. */
export function createTestDirectory({ onTestFinished }): string {
  const directory = mkdtempDisposableSync(path.join(tmpdir(), 'tiphys-test-'));
  onTestFinished(() => directory.remove());
  return directory.path;
}

/** Returns the path of a copy of the workflow bundle with `edits` applied. */
export async function buildPatchedBundle(context, edits: [RegExp, string][]): Promise<string> {
  const distDirectory = path.resolve(process.env.TIPHYS_DIST ?? 'dist');
  return path.join(await createPatchedBuild(distDirectory, createTestDirectory(context), edits), 'workflows.js');
}

/** Returns the names of the local activities in a history, in order. */
export function listLocalActivities({ events }) {
  const markers = events.flatMap((event) => event.markerRecordedEventAttributes?.details.data.payloads ?? []);
  return markers.map(({ data }) => JSON.parse(Buffer.from(data).toString()).activity_type);
}
