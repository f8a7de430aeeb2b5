import {
  getErrorCode,
  getErrorMessage,
  isRetryableError,
  isRetryableStatus,
  TransientError,
  UserError,
} from '../../../api/errors.ts';
import { type HttpRequest, type HttpResponse, sendRequest } from '../../../artifacts/http-client.ts';

export const REQUEST_TIMEOUT_MS = 15_000;
/** The size limit that registries apply to a manifest. */
const MAX_DOCUMENT_BYTES = 4 * 1024 * 1024;
const PLAIN_HTTP_ERROR_CODES = ['EPROTO', 'ERR_SSL_WRONG_VERSION_NUMBER', 'ERR_SSL_PACKET_LENGTH_TOO_LONG'];
const CERTIFICATE_ERROR_CODE = /CERT|UNABLE_TO_VERIFY/;

/** Unlike a 429 or 5xx, this may be permanent: nodes can have routes, DNS or mirrors that the controller lacks. */
export class UnreachableError extends TransientError {}

/** The server does not support TLS. */
export class PlainHttpError extends UserError {}

/** The credentials are missing or insufficient. Registries also respond with 404 to hide a private repository. */
export class AccessDeniedError extends UserError {}

export interface RegistryResponse extends HttpResponse {
  host: string;
}

function classifyConnectionError(error: unknown, host: string): Error {
  const code = getErrorCode(error) ?? '';
  if (PLAIN_HTTP_ERROR_CODES.includes(code))
    return new PlainHttpError(`${host} does not support TLS, and plain HTTP requires a private host name`);
  if (CERTIFICATE_ERROR_CODE.test(code))
    return new UserError(`cannot verify the certificate of ${host} (${code}); set SSL_CERT_FILE on the controller`);
  if (code === 'ABORT_ERR') return new UnreachableError(`cannot reach ${host}: timeout after ${REQUEST_TIMEOUT_MS} ms`);
  const message = `cannot reach ${host}: ${getErrorMessage(error) || code}`;
  return isRetryableError(error) ? new UnreachableError(message) : new UserError(message);
}

export async function sendRegistryRequest(request: HttpRequest): Promise<RegistryResponse> {
  const { host } = new URL(request.url);
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  // A blob redirects to a signed URL, which rejects a request that also has an Authorization header.
  const options = { signal, idleTimeoutMs: REQUEST_TIMEOUT_MS, sameOriginCredentials: true };
  try {
    return { ...(await sendRequest({ ...request, ...options })), host };
  } catch (error) {
    throw classifyConnectionError(error, host);
  }
}

export function assertSuccess({ status: statusCode, statusLine, host, body }: RegistryResponse): void {
  if (statusCode >= 200 && statusCode < 300) return;
  body.destroy();
  const message = `${host} responded with ${statusLine}`;
  if (isRetryableStatus(statusCode)) throw new TransientError(message);
  throw [401, 403, 404].includes(statusCode) ? new AccessDeniedError(message) : new UserError(message);
}

export async function readDocument<T>(response: RegistryResponse): Promise<T> {
  assertSuccess(response);
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  try {
    for await (const chunk of response.body) {
      sizeBytes += chunk.length;
      if (sizeBytes > MAX_DOCUMENT_BYTES) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw classifyConnectionError(error, response.host);
  }
  if (sizeBytes > MAX_DOCUMENT_BYTES) throw new UserError(`${response.host} sent a document of more than 4 MiB`);
  try {
    return JSON.parse(Buffer.concat(chunks).toString()) ?? {};
  } catch {
    throw new UserError(`${response.host} responded with invalid JSON`);
  }
}
