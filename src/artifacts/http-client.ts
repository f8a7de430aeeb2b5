// An HTTP client for users' URLs. Unlike `fetch`, it supports client certificates and proxies, and resends a body.
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { createAgent, type TlsOptions } from '../network/agent.ts';
import { peekChunks, toReadable, type UploadBody } from './chunks.ts';

const MAX_REDIRECTS = 10;
const METHOD_PRESERVING_REDIRECTS = new Set([307, 308]);
const REDIRECTS_TO_GET = new Set([301, 302, 303]);
const CREDENTIAL_HEADER = /^(authorization|cookie|host)$/i;

export interface HttpRequest {
  method: string;
  url: string;
  /** A name may repeat. */
  headers: { name: string; value: string }[];
  body?: UploadBody;
  tls?: TlsOptions;
  idleTimeoutMs?: number;
  signal?: AbortSignal;
  /** Sends credentials only to the origin of `url`, and not to its subdomains or other ports. */
  sameOriginCredentials?: boolean;
}

export interface HttpResponse {
  status: number;
  /** Such as `404 Not Found`. */
  statusLine: string;
  headers: NodeJS.Dict<string[]>;
  body: Readable;
  /** A redirect changed the method to GET and dropped the request body. */
  wasRedirectedToGet: boolean;
}

export function formatBasicAuth(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

/** Removes the user, password and query, which may be secret. */
export function redactUrl(url: string): string {
  return url.replace(/\/\/[^/]*@/, '//').replace(/[?#].*/s, '');
}

function parseUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw new Error(`"${redactUrl(text)}" is not an http or https URL`);
}

/** Follows redirects. Sends credentials only to the first host and its subdomains. */
export async function sendRequest(originalRequest: HttpRequest): Promise<HttpResponse> {
  const firstUrl = parseUrl(originalRequest.url);
  let url = firstUrl;
  let request = originalRequest;
  for (let redirectCount = 0; redirectCount <= MAX_REDIRECTS; redirectCount++) {
    const response = await sendSingleRequest(url, request);
    const { statusCode = 0, statusMessage, headers, headersDistinct } = response;
    if (!headers.location || !(METHOD_PRESERVING_REDIRECTS.has(statusCode) || REDIRECTS_TO_GET.has(statusCode))) {
      const body = decodeBody(response);
      const wasRedirectedToGet = request.method !== originalRequest.method;
      return {
        status: statusCode,
        statusLine: `${statusCode} ${statusMessage}`,
        headers: headersDistinct,
        body,
        wasRedirectedToGet,
      };
    }
    response.destroy();
    url = parseUrl(headers.location, url);
    if (REDIRECTS_TO_GET.has(statusCode) && request.method !== 'HEAD')
      request = { ...request, method: 'GET', body: undefined };
    const shouldSendCredentials = originalRequest.sameOriginCredentials
      ? url.origin === firstUrl.origin
      : `.${url.hostname}`.endsWith(`.${firstUrl.hostname}`);
    if (shouldSendCredentials) continue;
    request = { ...request, headers: request.headers.filter(({ name }) => !CREDENTIAL_HEADER.test(name)) };
  }
  throw new Error(`stopped after ${MAX_REDIRECTS} redirects`);
}

function decodeBody(response: IncomingMessage): Readable {
  if (response.headers['content-encoding'] !== 'gzip') return response;
  async function* inflateBody(): AsyncGenerator<Buffer> {
    // An empty body may still declare an encoding, and zlib would report it as truncated.
    const { head, chunks } = await peekChunks(response, 1);
    if (head.length > 0) yield* pipeline(chunks, createGunzip(), () => undefined);
  }
  return Readable.from(inflateBody(), { objectMode: false }).once('close', () => response.destroy());
}

/** Groups the values by Go's canonical header name, such as `Content-Type`, which servers and conditions expect. */
export function canonicalizeHeaders(headers: HttpRequest['headers']): Record<string, string[]> {
  const valuesByName = new Map<string, string[]>();
  for (const { name, value } of headers) {
    const canonicalName = name.toLowerCase().replace(/(?<=^|-)[a-z]/g, (letter) => letter.toUpperCase());
    valuesByName.getOrInsert(canonicalName, []).push(value);
  }
  return Object.fromEntries(valuesByName);
}

function buildHeaders({ headers, body }: HttpRequest): OutgoingHttpHeaders {
  const { Host: hosts, ...otherHeaders } = canonicalizeHeaders(headers);
  return {
    'User-Agent': 'tiphys',
    ...otherHeaders,
    ...(hosts && { Host: hosts[0] }),
    ...(body?.isSizeExact && { 'Content-Length': body.maxBytes }),
  };
}

function sendSingleRequest(url: URL, request: HttpRequest): Promise<IncomingMessage> {
  const { method, body, tls, idleTimeoutMs, signal } = request;
  const agent = createAgent(url, { ...tls, idleTimeoutMs });
  const options = { method, headers: buildHeaders(request), agent, signal };
  return new Promise((resolve, reject) => {
    const clientRequest = (url.protocol === 'https:' ? https : http).request(url, options, (response) => {
      // A server may respond before it has read the body, as WebHDFS does to redirect.
      response.on('close', () => clientRequest.destroy());
      resolve(response);
    });
    clientRequest.on('error', reject);
    if (body === undefined) clientRequest.end();
    else pipeline(toReadable(body.read()), clientRequest, (error) => error && reject(error));
  });
}
