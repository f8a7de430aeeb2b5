// Artifact stores on loopback. In the benchmark, a Secret's value equals its key.
import { createReadStream, createWriteStream } from 'node:fs';
import path from 'node:path';
import { LOCAL_STORE_ENDPOINT } from '../../src/api/artifacts/location.ts';
import type { ArtifactLocation, SecretKeySelector } from '../../src/api/index.ts';
import { LOCAL_STORE_VARIABLE } from '../../src/pod/executor-contract.ts';
import { AZURE_KEY, GCS_KEY, startAzurite, startGcsEmulator } from '../../test/artifacts/emulators.ts';
import { MINIO_CREDENTIALS, startHttpServer, startMinio } from '../../test/support/servers.ts';

export interface RunningStore {
  location: ArtifactLocation;
  /** The environment variables that the executor needs. */
  variables?: Record<string, string>;
  stop?(): Promise<void>;
}

function buildSecretSelector(key: string): SecretKeySelector {
  return { name: 'login', key };
}

export const STORES = {
  async s3(): Promise<RunningStore> {
    const { port, stop } = await startMinio();
    const credentials = {
      accessKeySecret: buildSecretSelector(MINIO_CREDENTIALS.accessKeyId),
      secretKeySecret: buildSecretSelector(MINIO_CREDENTIALS.secretAccessKey),
    };
    const bucket = { endpoint: `127.0.0.1:${port}`, insecure: true, bucket: 'bench', createBucketIfNotPresent: {} };
    return { stop, location: { s3: { ...bucket, ...credentials, key: 'data' } } };
  },
  async azure(): Promise<RunningStore> {
    const { endpoint, stop } = await startAzurite();
    return {
      stop,
      location: {
        azure: { endpoint, container: 'box', blob: 'data', accountKeySecret: buildSecretSelector(AZURE_KEY) },
      },
    };
  },
  async gcs(): Promise<RunningStore> {
    const { port, stop } = await startGcsEmulator();
    const variables = { METADATA_SERVER_DETECTION: 'none', TIPHYS_GCS_ENDPOINT: `http://127.0.0.1:${port}` };
    return {
      stop,
      variables,
      location: { gcs: { bucket: 'bucket', key: 'data', serviceAccountKeySecret: buildSecretSelector(GCS_KEY) } },
    };
  },
  async http(directory: string): Promise<RunningStore> {
    const file = path.join(directory, 'object');
    const { url, stop } = await startHttpServer((request, response) => {
      if (request.method === 'GET') createReadStream(file).pipe(response);
      else request.pipe(createWriteStream(file)).on('close', () => response.end());
    });
    return { stop, location: { http: { url: `${url}/data` } } };
  },
  async folder(directory: string): Promise<RunningStore> {
    const location = { s3: { endpoint: LOCAL_STORE_ENDPOINT, bucket: 'bench', key: 'data' } };
    return { location, variables: { [LOCAL_STORE_VARIABLE]: directory } };
  },
};
