import { randomUUID } from 'node:crypto';
import { ContainerClient, RestError, StorageSharedKeyCredential } from '@azure/storage-blob';
import { lookup as getContentType } from 'mrmime';
import { getErrorCode, isRetryableStatus } from '../../api/errors.ts';
import type { AzureArtifact } from '../../api/index.ts';
import { createAzureAgentPolicy, createAzureHttpClient } from '../../network/azure.ts';
import type { Chunks, UploadBody } from '../chunks.ts';
import { type ArtifactEnvironment, getIdleTimeoutMs, readOptionalSecret } from '../environment.ts';
import { StoreError } from '../errors.ts';
import { retryOperation } from '../retry.ts';
import { EMPTY_OBJECT, type MultipartUpload, type RangeResponse, readInParts, writeInParts } from './parts.ts';
import type { ListedObject, Store } from './store.ts';

const DIRECTORY_METADATA = { hdi_isfolder: 'true' };
/** A shared access signature may allow listing and deleting, but not reading. */
const NO_MARKER_STATUSES = [403, 404];
const SAS_TOKEN_PATTERN = /(^|[?&])sig=/;

async function openContainer(location: AzureArtifact, environment: ArtifactEnvironment): Promise<ContainerClient> {
  const { endpoint, container } = location;
  if (!URL.canParse(endpoint)) throw new Error(`the endpoint "${endpoint}" is not a URL`);
  const url = `${endpoint.replace(/\/$/, '')}/${encodeURIComponent(container)}`;
  const idleTimeoutMs = getIdleTimeoutMs(environment);
  const additionalPolicies = [{ position: 'perRetry', policy: createAzureAgentPolicy(idleTimeoutMs) }];
  const options = { additionalPolicies, retryOptions: { maxTries: 1 } };
  if (location.useSDKCreds) {
    const { DefaultAzureCredential } = await import('@azure/identity');
    const credential = new DefaultAzureCredential({ httpClient: createAzureHttpClient(idleTimeoutMs) });
    return new ContainerClient(url, credential, options);
  }
  const key = await readOptionalSecret(location.accountKeySecret, environment);
  if (!key) throw new Error('accountKeySecret is required unless useSDKCreds is true');
  if (SAS_TOKEN_PATTERN.test(key)) return new ContainerClient(`${url}?${key.replace(/^\?/, '')}`, undefined, options);
  return new ContainerClient(url, new StorageSharedKeyCredential(getAccountName(new URL(endpoint)), key), options);
}

/** An emulator's URL has the account name in its path. */
function getAccountName({ hostname, pathname }: URL): string {
  return pathname.split('/')[1] || (hostname.split('.')[0] ?? '');
}

function throwStoreError(error: unknown): never {
  if (!(error instanceof RestError)) throw error;
  const { code, message, statusCode } = error;
  throw new StoreError(`${code}: ${message.split('\n')[0]}`, statusCode === undefined || isRetryableStatus(statusCode));
}

/** With a hierarchical namespace, each directory is also an empty blob. */
function isDirectoryMarker(metadata: Record<string, string> | undefined): boolean {
  return metadata?.hdi_isfolder === 'true';
}

export async function createAzureStore(location: AzureArtifact, environment: ArtifactEnvironment): Promise<Store> {
  const container = await openContainer(location, environment);

  function readObject(key: string): Promise<Chunks | undefined> {
    const blob = container.getBlobClient(key);
    return readInParts(async (firstByte, lastByte, ifMatch): Promise<RangeResponse | undefined> => {
      try {
        const options = { conditions: { ifMatch }, maxRetryRequests: 0 };
        const response = await blob.download(firstByte, lastByte - firstByte + 1, options);
        const { readableStreamBody, contentRange, contentLength, etag: version, metadata } = response;
        if (isDirectoryMarker(metadata)) return undefined;
        return { body: readableStreamBody as AsyncIterable<Buffer>, contentRange, contentLength, version };
      } catch (error) {
        if (getErrorCode(error) === 'BlobNotFound') return undefined;
        if (!(error instanceof RestError && error.statusCode === 416)) throwStoreError(error);
        const { metadata } = await blob.getProperties().catch(throwStoreError);
        return isDirectoryMarker(metadata) ? undefined : EMPTY_OBJECT;
      }
    }, environment);
  }

  function writeObject(key: string, content: UploadBody): Promise<void> {
    // A hierarchical namespace rejects a name that ends in a slash, so a directory marker uses Azure's metadata.
    const blob = container.getBlockBlobClient(key.replace(/\/$/, ''));
    const metadata = key.endsWith('/') ? DIRECTORY_METADATA : undefined;
    const options = { blobHTTPHeaders: { blobContentType: getContentType(key) }, metadata };
    const upload: MultipartUpload<string> = {
      putPart: async (_partNumber: number, part: Buffer): Promise<string> => {
        // Random, so that two uploads to one blob cannot commit each other's blocks.
        const blockId = Buffer.from(randomUUID()).toString('base64');
        await blob.stageBlock(blockId, part, part.length).catch(throwStoreError);
        return blockId;
      },
      complete: (blockIds: string[]): Promise<unknown> =>
        blob.commitBlockList(blockIds, options).catch(throwStoreError),
      // Azure has no abort request: it discards uncommitted blocks after a week.
      abort: (): Promise<void> => Promise.resolve(),
    };
    const putObject = (body: Buffer): Promise<unknown> =>
      blob.upload(body, body.length, options).catch(throwStoreError);
    return writeInParts({ putObject, startUpload: () => Promise.resolve(upload) }, content, environment);
  }

  function hasDirectoryMarker(key: string): Promise<boolean> {
    return retryOperation(environment, async () => {
      try {
        return isDirectoryMarker((await container.getBlobClient(key.slice(0, -1)).getProperties()).metadata);
      } catch (error) {
        if (error instanceof RestError && NO_MARKER_STATUSES.includes(error.statusCode ?? 0)) return false;
        throwStoreError(error);
      }
    });
  }

  /** An empty page is not necessarily the last. */
  async function* listObjects(prefix: string): AsyncGenerator<ListedObject> {
    const query = { prefix, includeMetadata: true };
    let continuationToken: string | undefined;
    do {
      const { value: page } = await retryOperation(environment, () =>
        container.listBlobsFlat(query).byPage({ continuationToken }).next().catch(throwStoreError),
      );
      for (const { name, metadata, properties } of page.segment.blobItems) {
        yield { key: isDirectoryMarker(metadata) ? `${name}/` : name, sizeBytes: properties.contentLength ?? 0 };
      }
      continuationToken = page.continuationToken;
    } while (continuationToken);
    // The directory's own marker has no trailing slash, so `prefix` does not match it.
    if (prefix !== '' && (await hasDirectoryMarker(prefix))) yield { key: prefix, sizeBytes: 0 };
  }

  async function deleteObject(key: string): Promise<void> {
    const name = key.endsWith('/') && (await hasDirectoryMarker(key)) ? key.slice(0, -1) : key;
    await retryOperation(environment, () => container.getBlobClient(name).deleteIfExists().catch(throwStoreError));
  }

  return { read: readObject, write: writeObject, directories: { list: listObjects, delete: deleteObject } };
}
