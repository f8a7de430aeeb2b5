// Alibaba Cloud's Object Storage Service.
import { createHash } from 'node:crypto';
import { DefaultCredentialsProvider } from '@alicloud/credentials';
import OSS from 'ali-oss';
import { getErrorCode } from '../../api/errors.ts';
import type { OSSArtifact } from '../../api/index.ts';
import { createAgent } from '../../network/agent.ts';
import type { Chunks, UploadBody } from '../chunks.ts';
import { type ArtifactEnvironment, getIdleTimeoutMs, readOptionalSecret } from '../environment.ts';
import { ServiceError } from '../errors.ts';
import { retryOperation } from '../retry.ts';
import { handleRangeError, type MultipartUpload, type RangeResponse, readInParts, writeInParts } from './parts.ts';
import type { ListedObject, Store } from './store.ts';

interface UploadedPart {
  number: number;
  etag: string;
}

const REGIONAL_ENDPOINT = /^(oss-(?!accelerate)[a-z0-9-]+?)(-internal)?\.aliyuncs\.com$/;
const KEYS_PER_PAGE = 1000;
const MAX_LIFECYCLE_RULES = 1000;
const MANAGED_RULE_ID = /^[0-9a-f]{64}$/;

type OssCredentials = Pick<OSS.Options, 'accessKeyId' | 'accessKeySecret'> & { stsToken: string };

function throwOssError({ name, code = name, status = 0, message }: Error & { code?: string; status?: number }): never {
  // The SDK reports a network error with a negative status, and a timeout with no status.
  throw new ServiceError(code, status, message, status <= 0 || code === 'RequestTimeout');
}

async function readCredentials(location: OSSArtifact, environment: ArtifactEnvironment): Promise<OssCredentials> {
  if (location.useSDKCreds) {
    const provider = DefaultCredentialsProvider.builder().build();
    const { accessKeyId, accessKeySecret, securityToken } = await provider.getCredentials();
    return { accessKeyId, accessKeySecret, stsToken: securityToken };
  }
  const accessKeyId = await readOptionalSecret(location.accessKeySecret, environment);
  const accessKeySecret = await readOptionalSecret(location.secretKeySecret, environment);
  if (accessKeyId && accessKeySecret) return { accessKeyId, accessKeySecret, stsToken: location.securityToken ?? '' };
  throw new Error('accessKeySecret and secretKeySecret are required unless useSDKCreds is true');
}

async function createOssClient(location: OSSArtifact, environment: ArtifactEnvironment): Promise<OSS> {
  const { endpoint = '', bucket } = location;
  const url = URL.parse(endpoint.includes('://') ? endpoint : `http://${endpoint}`);
  if (!url) throw new Error(`the endpoint "${endpoint}" is not a host or a URL`);
  const region = REGIONAL_ENDPOINT.exec(url.hostname)?.[1];
  const idleTimeoutMs = getIdleTimeoutMs(environment);
  // The SDK prefixes the bucket to a host name, but not to an IP address.
  const agent = createAgent(URL.parse(`${url.protocol}//${bucket}.${url.host}`) ?? url, { idleTimeoutMs });
  const options = {
    ...(await readCredentials(location, environment)),
    refreshSTSToken: (): Promise<OssCredentials> => readCredentials(location, environment),
    endpoint: url.origin,
    bucket,
    // New accounts accept only the V4 signature, which requires the region.
    ...(region && { region, authorizationV4: true }),
    timeout: idleTimeoutMs,
    agent,
    httpsAgent: agent,
  };
  return new OSS(options);
}

async function prepareBucket(client: OSS, location: OSSArtifact): Promise<void> {
  const { bucket = '', key = '', createBucketIfNotPresent, lifecycleRule } = location;
  if (createBucketIfNotPresent) {
    await client
      .putBucket(bucket)
      .catch((error: Error) => getErrorCode(error) === 'BucketAlreadyExists' || throwOssError(error));
  }
  const { markInfrequentAccessAfterDays: transitionDays, markDeletionAfterDays: expirationDays } = lifecycleRule ?? {};
  if (!transitionDays && !expirationDays) return;
  if (transitionDays && expirationDays && transitionDays > expirationDays) {
    throw new Error('markInfrequentAccessAfterDays cannot be more than markDeletionAfterDays');
  }
  const rule = {
    id: createHash('sha256').update(key).digest('hex'),
    prefix: key,
    status: 'Enabled' as const,
    ...(transitionDays && { transition: { days: transitionDays, storageClass: 'IA' } }),
    ...(expirationDays && { expiration: { days: expirationDays }, abortMultipartUpload: { days: expirationDays } }),
  };
  // The request replaces all of the bucket's rules.
  const { rules } = await client
    .getBucketLifecycle(bucket)
    .catch((error: Error) => (getErrorCode(error) === 'NoSuchLifecycle' ? { rules: [] } : throwOssError(error)));
  const otherRules = (rules ?? []).filter(({ id }) => id !== rule.id);
  const oldestManagedIndex = otherRules.findIndex(({ id = '' }) => MANAGED_RULE_ID.test(id));
  if (otherRules.length >= MAX_LIFECYCLE_RULES && oldestManagedIndex >= 0) otherRules.splice(oldestManagedIndex, 1);
  await client.putBucketLifecycle(bucket, [...otherRules, rule as OSS.LifecycleRule]).catch(throwOssError);
}

export async function createOssStore(location: OSSArtifact, environment: ArtifactEnvironment): Promise<Store> {
  const client = await createOssClient(location, environment);
  let bucketPreparation: Promise<void> | undefined;

  function readObject(key: string): Promise<Chunks | undefined> {
    return readInParts(async (firstByte, lastByte, version): Promise<RangeResponse | undefined> => {
      // By default, OSS ignores a range that extends past the end of the object.
      const range = { Range: `bytes=${firstByte}-${lastByte}`, 'x-oss-range-behavior': 'standard' };
      try {
        const { stream, res: response } = await client
          .getStream(key, { headers: { ...range, ...(version && { 'If-Match': version }) } })
          .catch(throwOssError);
        const headers = response.headers as Record<string, string | undefined>;
        const { 'content-range': contentRange, 'content-length': contentLength, etag } = headers;
        return { body: stream, contentRange, contentLength, version: etag };
      } catch (error) {
        return handleRangeError(error);
      }
    }, environment);
  }

  async function writeObject(key: string, content: UploadBody): Promise<void> {
    bucketPreparation ??= retryOperation(environment, () => prepareBucket(client, location));
    await bucketPreparation;
    async function startUpload(): Promise<MultipartUpload<UploadedPart>> {
      const { uploadId } = await client.initMultipartUpload(key).catch(throwOssError);
      return {
        putPart: async (partNumber: number, part: Buffer): Promise<UploadedPart> => {
          const { etag } = await client
            .uploadPart(key, uploadId, partNumber, part, 0, part.length)
            .catch(throwOssError);
          return { number: partNumber, etag };
        },
        complete: (parts: UploadedPart[]): Promise<unknown> =>
          client.completeMultipartUpload(key, uploadId, parts).catch(throwOssError),
        abort: (): Promise<unknown> => client.abortMultipartUpload(key, uploadId),
      };
    }
    const putObject = (body: Buffer): Promise<unknown> => client.put(key, body).catch(throwOssError);
    await writeInParts({ putObject, startUpload }, content, environment);
  }

  async function* listObjects(prefix: string): AsyncGenerator<ListedObject> {
    let marker: string | undefined;
    do {
      const query = { prefix, 'max-keys': KEYS_PER_PAGE, ...(marker && { marker }) };
      const page = await retryOperation(environment, () => client.list(query, {}).catch(throwOssError));
      for (const { name, size } of page.objects) yield { key: name, sizeBytes: size };
      marker = page.isTruncated ? page.nextMarker : undefined;
    } while (marker);
  }

  async function deleteObject(key: string): Promise<void> {
    await retryOperation(environment, () => client.delete(key).catch(throwOssError));
  }

  return { read: readObject, write: writeObject, directories: { list: listObjects, delete: deleteObject } };
}
