// A single file at a URL: plain HTTP, Artifactory and WebHDFS.
import { json } from 'node:stream/consumers';
import { isRetryableStatus } from '../../api/errors.ts';
import type { HTTPArtifact, HTTPAuth } from '../../api/index.ts';
import { isRecord } from '../../api/json/values.ts';
import { type Chunks, createBufferContent, type UploadBody } from '../chunks.ts';
import { type ArtifactEnvironment, getIdleTimeoutMs, readOptionalSecret } from '../environment.ts';
import { NotFoundError, StoreError } from '../errors.ts';
import { formatBasicAuth, type HttpResponse, redactUrl, sendRequest } from '../http-client.ts';
import { markBodyErrorsRetryable, retryOperation } from '../retry.ts';
import type { Store } from './store.ts';

export function createHttpStore({ url, headers = [], auth }: HTTPArtifact, environment: ArtifactEnvironment): Store {
  async function sendRequestWithAuth(method: string, body?: UploadBody): Promise<HttpResponse> {
    const authorization = await buildAuthorization(auth ?? {}, environment);
    const tls = {
      cert: await readOptionalSecret(auth?.clientCert?.clientCertSecret, environment),
      key: await readOptionalSecret(auth?.clientCert?.clientKeySecret, environment),
    };
    const allHeaders = headers.filter(({ name }) => !authorization || !/^authorization$/i.test(name));
    if (authorization) allHeaders.push({ name: 'authorization', value: authorization });
    return sendRequest({ method, url, headers: allHeaders, body, tls, idleTimeoutMs: getIdleTimeoutMs(environment) });
  }

  async function readObject(): Promise<Chunks> {
    const response = await retryOperation(environment, async () => {
      const attemptResponse = await sendRequestWithAuth('GET');
      return attemptResponse.status === 404 ? attemptResponse : requireSuccess(attemptResponse, redactUrl(url));
    });
    if (response.status !== 404) return markBodyErrorsRetryable(response.body);
    response.body.destroy();
    throw new NotFoundError(`${redactUrl(url)} returned ${response.statusLine}`);
  }

  async function writeObject(_key: string, content: UploadBody): Promise<void> {
    const response = await retryOperation(environment, async () =>
      requireSuccess(await sendRequestWithAuth('PUT', content), redactUrl(url)),
    );
    response.body.destroy();
    if (response.wasRedirectedToGet) throw new Error(`${redactUrl(url)} redirected the PUT request to a GET`);
  }

  return { read: readObject, write: writeObject };
}

function requireSuccess(response: HttpResponse, server: string): HttpResponse {
  if (response.status >= 200 && response.status < 300) return response;
  response.body.destroy();
  throw new StoreError(`${server} returned ${response.statusLine}`, isRetryableStatus(response.status));
}

async function buildAuthorization(auth: HTTPAuth, environment: ArtifactEnvironment): Promise<string | undefined> {
  if (auth.oauth2?.tokenURLSecret?.name) return `Bearer ${await fetchAccessToken(auth, environment)}`;
  const username = await readOptionalSecret(auth.basicAuth?.usernameSecret, environment);
  const password = await readOptionalSecret(auth.basicAuth?.passwordSecret, environment);
  return username && password ? formatBasicAuth(username, password) : undefined;
}

/** The client credentials grant. Under RFC 6749, a server may require the client secret in the header or the form. */
async function fetchAccessToken({ oauth2 = {} }: HTTPAuth, environment: ArtifactEnvironment): Promise<string> {
  const url = (await readOptionalSecret(oauth2.tokenURLSecret, environment)) ?? '';
  const clientId = (await readOptionalSecret(oauth2.clientIDSecret, environment)) ?? '';
  const clientSecret = (await readOptionalSecret(oauth2.clientSecretSecret, environment)) ?? '';
  const form = new URLSearchParams({ grant_type: 'client_credentials' });
  if (oauth2.scopes?.length) form.set('scope', oauth2.scopes.join(' '));
  for (const { key, value = '' } of oauth2.endpointParams ?? []) form.append(key, value);

  function postForm(fields: URLSearchParams, authorization?: string): Promise<HttpResponse> {
    const headers = [{ name: 'content-type', value: 'application/x-www-form-urlencoded' }];
    if (authorization) headers.push({ name: 'authorization', value: authorization });
    const body = createBufferContent(Buffer.from(fields.toString()));
    return sendRequest({ method: 'POST', url, headers, body, idleTimeoutMs: getIdleTimeoutMs(environment) });
  }
  let response = await postForm(form, formatBasicAuth(encodeURIComponent(clientId), encodeURIComponent(clientSecret)));
  if (response.status === 400 || response.status === 401) {
    response.body.destroy();
    response = await postForm(new URLSearchParams([...form, ['client_id', clientId], ['client_secret', clientSecret]]));
  }
  const body = markBodyErrorsRetryable(requireSuccess(response, 'the OAuth2 token server').body);
  const grant = await json(body).catch((error: unknown) => {
    // A SyntaxError would quote the response, which may contain a token.
    if (error instanceof StoreError) throw error;
  });
  if (isRecord(grant) && typeof grant.access_token === 'string') return grant.access_token;
  throw new Error('the OAuth2 token server sent no access_token');
}
