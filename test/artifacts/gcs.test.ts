import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { forwardRequest, type Server, startHttpServer } from '../support/servers.ts';
import { GCS_KEY, startGcsEmulator } from './emulators.ts';
import { createFile, loadTestArtifact, saveTestArtifact, selectSecret, testStoreContract } from './support.ts';

let emulator: Server;
let proxy: Server;
let errorStatusCodes: number[] = [];

beforeAll(async () => {
  emulator = await startGcsEmulator();
  proxy = await startHttpServer((request, response) => {
    const statusCode = errorStatusCodes.shift();
    if (!statusCode) return forwardRequest(request, response, emulator.port);
    const body = JSON.stringify({ error: { code: statusCode, message: 'rejected' } });
    request.resume().on('end', () => response.writeHead(statusCode, { 'content-type': 'application/json' }).end(body));
  });
  vi.stubEnv('METADATA_SERVER_DETECTION', 'none');
  vi.stubEnv('TIPHYS_GCS_ENDPOINT', `http://127.0.0.1:${proxy.port}`);
});
afterAll(() => Promise.all([proxy?.stop(), emulator?.stop()]));

const buildLocation = (key: string, json = GCS_KEY) => ({
  gcs: { bucket: 'bucket', key, serviceAccountKeySecret: selectSecret(json) },
});

describe('GCS, on an emulator', () => {
  testStoreContract(buildLocation);

  it('retries only transient errors', async () => {
    errorStatusCodes = [503, 429];
    const artifact = await saveTestArtifact(buildLocation('retried'), createFile('x'));
    errorStatusCodes = [503, 0, 500];
    await loadTestArtifact(artifact);
    errorStatusCodes = [403];
    await expect(loadTestArtifact(artifact)).rejects.toMatchObject({
      isNotFound: false,
      message: expect.stringContaining('403: rejected'),
    });
  });

  it('does not quote a key that is not JSON', async () => {
    await expect(loadTestArtifact(buildLocation('x', '{"private_key": confidential'))).rejects.toThrow(
      /does not contain a service account key in JSON$/,
    );
  });
});
