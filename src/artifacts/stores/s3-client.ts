// Configures the S3 client's endpoint, credentials and region, and translates its errors.
import { S3Client, type S3ClientConfig, S3ServiceException } from '@aws-sdk/client-s3';
import type { S3Artifact } from '../../api/index.ts';
import { createAwsRequestHandler } from '../../network/aws.ts';
import { type ArtifactEnvironment, getIdleTimeoutMs, readOptionalSecret } from '../environment.ts';
import { ServiceError, StoreError } from '../errors.ts';

export const DEFAULT_REGION = 'us-east-1';
const AWS_GLOBAL_ENDPOINT = 's3.amazonaws.com';
const AWS_ENDPOINT = /\.amazonaws\.com(\.cn)?(:\d+)?$/;
const AWS_REGIONAL_ENDPOINT =
  /(?:^|\.)s3(?:-fips)?[.-](?:dualstack\.)?([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?amazonaws\.com/;
/** Services that require the bucket in the host name. */
const VIRTUAL_HOSTED_ENDPOINT = /(amazonaws\.com(\.cn)?|storage\.googleapis\.com|aliyuncs\.com)$/;
/** These are retryable with any HTTP status, even 200. */
const RETRYABLE_CODES = new Set(['InternalError', 'OperationAborted', 'RequestTimeout', 'SlowDown', 'IncompleteBody']);

// The SDK's Node version warning would appear in the log of every step, and users cannot act on it.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

/** Returns a function that sends a command, and throws a `ServiceError` if the store rejects it. */
export async function connectS3(location: S3Artifact, environment: ArtifactEnvironment): Promise<S3Client['send']> {
  const { endpoint = '', insecure } = location;
  if (endpoint.includes('/') || !URL.canParse(`https://${endpoint}`)) {
    throw new Error(`the endpoint "${endpoint}" must be a host and an optional port, with no scheme or path`);
  }
  const url = new URL(`${insecure ? 'http' : 'https'}://${endpoint}`);
  const ca = await readOptionalSecret(location.caSecret, environment);
  let region = location.region || AWS_REGIONAL_ENDPOINT.exec(endpoint)?.[1] || DEFAULT_REGION;
  const config: S3ClientConfig = {
    // The global endpoint does not serve newer regions, so the SDK selects the regional endpoint.
    ...(endpoint === AWS_GLOBAL_ENDPOINT ? { tls: !insecure } : { endpoint: url.origin }),
    forcePathStyle: shouldUsePathStyle(location),
    credentials: await resolveCredentials(location, region, environment),
    maxAttempts: 1,
    // Many S3-compatible stores reject the SDK's optional checksums.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    expectContinueHeader: false,
    requestHandler: createAwsRequestHandler({ ca, idleTimeoutMs: getIdleTimeoutMs(environment) }),
  };
  let client = createS3Client({ ...config, region });

  async function sendCommand(command: Parameters<S3Client['send']>[0]): Promise<unknown> {
    const signingRegion = region;
    try {
      return await client.send(command);
    } catch (error) {
      const actualRegion = getBucketRegion(error);
      if (location.region || actualRegion === undefined || actualRegion === signingRegion) throwStoreError(error);
      region = actualRegion;
      client = createS3Client({ ...config, region });
      return client.send(command).catch(throwStoreError);
    }
  }
  return sendCommand as S3Client['send'];
}

function shouldUsePathStyle({ addressingStyle, endpoint = '' }: S3Artifact): boolean {
  return addressingStyle ? addressingStyle !== 'virtual-hosted' : !VIRTUAL_HOSTED_ENDPOINT.test(endpoint);
}

function createS3Client(config: S3ClientConfig): S3Client {
  const client = new S3Client(config);
  // Otherwise client and server compute SHA-256 over every uploaded byte, which costs more than the transfer.
  client.middlewareStack.add(
    (next) => (args) => {
      const request = args.request as { headers: Record<string, string>; body: unknown };
      if (Buffer.isBuffer(request.body)) request.headers['x-amz-content-sha256'] = 'UNSIGNED-PAYLOAD';
      return next(args);
    },
    { step: 'build' },
  );
  return client;
}

async function resolveCredentials(
  location: S3Artifact,
  region: string,
  environment: ArtifactEnvironment,
): Promise<S3ClientConfig['credentials']> {
  const accessKeyId = await readOptionalSecret(location.accessKeySecret, environment);
  const secretAccessKey = await readOptionalSecret(location.secretKeySecret, environment);
  const sessionToken = await readOptionalSecret(location.sessionTokenSecret, environment);
  if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken };
  const { createAwsCredentials } = await import('../../network/aws-credentials.ts');
  // Another store's region, such as `auto`, has no STS endpoint.
  const fallbackRegion = AWS_ENDPOINT.test(location.endpoint ?? '') ? region : DEFAULT_REGION;
  const idleTimeoutMs = getIdleTimeoutMs(environment);
  return createAwsCredentials({ fallbackRegion, roleArn: location.roleARN, idleTimeoutMs });
}

/** A store rejects a request that is signed for the wrong region, and the error names the correct region. */
function getBucketRegion(error: unknown): string | undefined {
  if (!(error instanceof S3ServiceException)) return undefined;
  return error.$response?.headers['x-amz-bucket-region'] ?? (error as { Region?: string }).Region;
}

function throwStoreError(error: unknown): never {
  if (!(error instanceof Error)) throw error;
  const statusCode = (error as Partial<S3ServiceException>).$metadata?.httpStatusCode ?? 0;
  // STS's exceptions have `$fault` too.
  if ('$fault' in error) throw new ServiceError(error.name, statusCode, error.message, RETRYABLE_CODES.has(error.name));
  // An HTML error page from a proxy, which the SDK cannot parse.
  if (statusCode >= 300) throw new ServiceError(`HTTP ${statusCode}`, statusCode, 'the response is not from S3', false);
  throw error.name === 'TimeoutError' ? new StoreError(error.message, true) : error;
}
