import { pipeline } from 'node:stream/promises';
import { type Bucket, type CreateReadStreamOptions, type GetFilesOptions, Storage } from '@google-cloud/storage';
import { JWT, type JWTOptions, PassThroughClient } from 'google-auth-library';
import { lookup as getContentType } from 'mrmime';
import { getErrorCode, isRetryableStatus } from '../../api/errors.ts';
import type { GCSArtifact } from '../../api/index.ts';
import { createGoogleClientOptions } from '../../network/google.ts';
import { type Chunks, copyChunks, type UploadBody } from '../chunks.ts';
import { type ArtifactEnvironment, getIdleTimeoutMs, readOptionalSecret } from '../environment.ts';
import { StoreError } from '../errors.ts';
import { markBodyErrorsRetryable, retryOperation } from '../retry.ts';
import { PART_BYTES, readInParts } from './parts.ts';
import type { ListedObject, Store } from './store.ts';

const SCOPE = 'https://www.googleapis.com/auth/devstorage.full_control';

function parseServiceAccount(json: string): JWTOptions {
  try {
    const { client_email, private_key } = JSON.parse(json);
    // Other fields are dropped, because other credential types can specify a URL or an executable.
    if (client_email && private_key) return { email: client_email, key: private_key, scopes: SCOPE };
  } catch {
    // The parser's message would quote the key.
  }
  throw new Error('serviceAccountKeySecret does not contain a service account key in JSON');
}

/** Without a key, the SDK uses its default credentials, such as workload identity. */
async function openBucket(location: GCSArtifact, environment: ArtifactEnvironment): Promise<Bucket> {
  const key = await readOptionalSecret(location.serviceAccountKeySecret, environment);
  const apiEndpoint = process.env.TIPHYS_GCS_ENDPOINT;
  // The SDK's `timeout` limits a whole request, so the agents apply the idle timeout instead.
  const clientOptions = createGoogleClientOptions(getIdleTimeoutMs(environment));
  const keyClient = key ? new JWT({ ...parseServiceAccount(key), ...clientOptions }) : undefined;
  const storage = new Storage({
    // Requests for objects name no project, but without an ID the SDK searches for one and may fail.
    projectId: 'unused',
    apiEndpoint,
    // An emulator receives no credentials.
    authClient: apiEndpoint ? new PassThroughClient(clientOptions) : keyClient,
    useAuthWithCustomEndpoint: true,
    clientOptions,
    retryOptions: { autoRetry: false },
  });
  return storage.bucket(location.bucket ?? '');
}

function throwStoreError(error: unknown): never {
  // With its retries disabled, a resumable upload reports every retryable failure by this message only.
  if (error instanceof Error && error.message.startsWith('Retry limit exceeded'))
    throw new StoreError(error.message, true);
  const statusCode = Number(getErrorCode(error) ?? (error as { status?: number }).status);
  if (!(error instanceof Error) || !Number.isInteger(statusCode)) throw error;
  throw new StoreError(`${statusCode}: ${error.message}`, isRetryableStatus(statusCode));
}

function ignoreNotFound(error: unknown): undefined {
  return getErrorCode(error) === '404' ? undefined : throwStoreError(error);
}

async function* translateErrors(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    yield* body;
  } catch (error) {
    throwStoreError(error);
  }
}

export async function createGcsStore(location: GCSArtifact, environment: ArtifactEnvironment): Promise<Store> {
  const bucket = await openBucket(location, environment);

  async function readObject(key: string): Promise<Chunks | undefined> {
    const [metadata] =
      (await retryOperation(environment, () => bucket.file(key).getMetadata().catch(ignoreNotFound))) ?? [];
    if (metadata === undefined) return undefined;
    const file = bucket.file(key, { generation: metadata.generation });
    const contentLength = Number(metadata.size);
    if (contentLength === 0) return [];
    const openStream = (range?: CreateReadStreamOptions): Chunks => translateErrors(file.createReadStream(range));
    // GCS decompresses such an object as it serves it, and ignores range requests.
    if (metadata.contentEncoding === 'gzip') return markBodyErrorsRetryable(openStream());
    return readInParts(
      async (start, end) => ({ body: openStream({ start, end: Math.min(end, contentLength - 1) }), contentLength }),
      environment,
    );
  }

  /** Uploads sequentially, since composing parallel parts requires delete permission. A retry starts at offset 0. */
  function writeObject(key: string, content: UploadBody): Promise<void> {
    const resumable = content.maxBytes > PART_BYTES;
    const contentType = getContentType(key) ?? 'application/octet-stream';
    // The SDK's default, CRC32C, is computed in JavaScript and is far slower.
    const options = { resumable, contentType, validation: 'md5' };
    return retryOperation(environment, () =>
      pipeline(copyChunks(content.read()), bucket.file(key).createWriteStream(options)).catch(throwStoreError),
    );
  }

  async function* listObjects(prefix: string): AsyncGenerator<ListedObject> {
    for (let query: GetFilesOptions | null = { prefix, autoPaginate: false }; query;) {
      const pageQuery: GetFilesOptions = query;
      const [files, nextQuery] = await retryOperation(environment, () =>
        bucket.getFiles(pageQuery).catch(throwStoreError),
      );
      for (const { name, metadata } of files) yield { key: name, sizeBytes: Number(metadata.size ?? 0) };
      query = nextQuery;
    }
  }

  async function deleteObject(key: string): Promise<void> {
    await retryOperation(environment, () => bucket.file(key).delete().catch(ignoreNotFound));
  }

  return { read: readObject, write: writeObject, directories: { list: listObjects, delete: deleteObject } };
}
