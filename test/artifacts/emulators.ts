// Azure Blob Storage and GCS emulators, on loopback.
import { createRequire } from 'node:module';
import path from 'node:path';
import { ContainerClient, StorageSharedKeyCredential } from '@azure/storage-blob';
import { type Server, startProgram } from '../support/servers.ts';
import { ensurePythonPackage } from '../support/tools.ts';

export const AZURE_KEY = Buffer.alloc(32, 'key').toString('base64');
/** An explicit key prevents the SDK from searching for credentials. It is not sent to a custom endpoint. */
export const GCS_KEY = JSON.stringify({
  project_id: 'test',
  client_email: 'test@example.invalid',
  private_key: 'unused',
});

/** It has one container, `box`. */
export async function startAzurite(): Promise<Server & { endpoint: string; container: ContainerClient }> {
  const program = createRequire(import.meta.url).resolve('azurite/dist/src/blob/main.js');
  const server = await startProgram((port) => [
    ...[`AZURITE_ACCOUNTS=account:${AZURE_KEY}`, process.execPath, program, '--blobPort', String(port)],
    ...['--silent', '--inMemoryPersistence', '--skipApiVersionCheck', '--disableTelemetry'],
  ]);
  const endpoint = `http://127.0.0.1:${server.port}/account`;
  const container = new ContainerClient(`${endpoint}/box`, new StorageSharedKeyCredential('account', AZURE_KEY));
  await container.create();
  return { ...server, endpoint, container };
}

/** It has one bucket, `bucket`. */
export async function startGcsEmulator(): Promise<Server> {
  const python = await ensurePythonPackage('gcp-storage-emulator==2026.7.19');
  return startProgram((port) => [
    ...[path.join(python, '../gcp-storage-emulator'), 'start', '--host', '127.0.0.1', '--port', String(port)],
    ...['--in-memory', '--quiet', '--default-bucket', 'bucket'],
  ]);
}
