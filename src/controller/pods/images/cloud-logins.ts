// Logs in to ECR, Google's registries and ACR with the controller's own cloud identity, as Argo does.
// Each SDK is loaded only when its registry denies access.
import {
  getErrorMessage,
  isRetryableError,
  isRetryableStatus,
  TransientError,
  UserError,
} from '../../../api/errors.ts';
import { createBufferContent } from '../../../artifacts/chunks.ts';
import { encodeLogin } from './registry-client.ts';
import { REQUEST_TIMEOUT_MS, readDocument, sendRegistryRequest, UnreachableError } from './registry-http.ts';

// A token must be sent only to a host of its cloud, so each pattern is anchored and has no port.
const ECR_HOST = /^\d{12}\.dkr[.-]ecr(?<fips>-fips)?\.(?<region>[a-z0-9-]+)\.(amazonaws\.com(\.cn)?|on\.aws)$/;
const GOOGLE_HOST = /^([a-z0-9-]+\.)*(gcr\.io|pkg\.dev)$/;
const ACR_HOST = /^([a-z0-9-]+\.)+azurecr\.(io|cn|us)$/;
/** Azure's credential chain reports the failure of each of its members. */
const MAX_SDK_MESSAGE_LENGTH = 600;
/** The user name that marks an ACR password as a refresh token. */
const ACR_TOKEN_USER = '00000000-0000-0000-0000-000000000000';

type SdkError = Error & { status?: number; statusCode?: number; $metadata?: { httpStatusCode?: number } };

async function fetchEcrLogin(registry: string): Promise<string | undefined> {
  const { region = '', fips } = ECR_HOST.exec(registry)?.groups ?? {};
  return (await import('./ecr.ts')).fetchAuthorizationToken(region, fips !== undefined);
}

async function fetchGoogleLogin(): Promise<string | undefined> {
  const { GoogleAuth } = await import('google-auth-library');
  const { createGoogleClientOptions } = await import('../../../network/google.ts');
  const auth = new GoogleAuth({
    scopes: 'https://www.googleapis.com/auth/cloud-platform',
    projectId: 'unused',
    clientOptions: createGoogleClientOptions(REQUEST_TIMEOUT_MS),
  });
  const token = await auth.getAccessToken();
  return token ? encodeLogin('oauth2accesstoken', token) : undefined;
}

async function fetchAcrLogin(registry: string): Promise<string | undefined> {
  const { DefaultAzureCredential } = await import('@azure/identity');
  const { createAzureHttpClient } = await import('../../../network/azure.ts');
  const credential = new DefaultAzureCredential({ httpClient: createAzureHttpClient(REQUEST_TIMEOUT_MS) });
  const { token } = await credential.getToken('https://containerregistry.azure.net/.default');
  const form = new URLSearchParams({ grant_type: 'access_token', service: registry, access_token: token });
  const response = await sendRegistryRequest({
    method: 'POST',
    url: `https://${registry}/oauth2/exchange`,
    headers: [{ name: 'content-type', value: 'application/x-www-form-urlencoded' }],
    body: createBufferContent(Buffer.from(form.toString())),
  });
  const { refresh_token: refreshToken } = await readDocument<{ refresh_token?: string }>(response);
  return refreshToken && encodeLogin(ACR_TOKEN_USER, refreshToken);
}

const CLOUDS = [
  { name: 'AWS', host: ECR_HOST, fetchLogin: fetchEcrLogin },
  { name: 'Google Cloud', host: GOOGLE_HOST, fetchLogin: fetchGoogleLogin },
  { name: 'Azure', host: ACR_HOST, fetchLogin: fetchAcrLogin },
];

export function isCloudRegistry(registry: string): boolean {
  return CLOUDS.some(({ host }) => host.test(registry));
}

function isTransientSdkError(error: unknown): boolean {
  const { status, statusCode, $metadata, name } = error as SdkError;
  const httpStatus = status ?? statusCode ?? $metadata?.httpStatusCode ?? 0;
  return isRetryableError(error) || isRetryableStatus(httpStatus) || name === 'ThrottlingException';
}

/** Returns the base64 of `user:password` for a `registry` that `isCloudRegistry` accepts. */
export async function fetchCloudLogin(registry: string): Promise<string> {
  const cloud = CLOUDS.find(({ host }) => host.test(registry));
  try {
    const login = await cloud?.fetchLogin(registry);
    if (!login) throw new Error('no token was issued');
    return login;
  } catch (error) {
    if (error instanceof TransientError) throw error;
    const cause = getErrorMessage(error).replace(/\s+/g, ' ').slice(0, MAX_SDK_MESSAGE_LENGTH);
    const message = `the controller's ${cloud?.name} identity cannot log in: ${cause}`;
    throw isTransientSdkError(error) ? new UnreachableError(message) : new UserError(message);
  }
}
