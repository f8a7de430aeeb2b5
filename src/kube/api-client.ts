import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { ClusterError } from '../api/cluster.ts';
import { classifyError } from '../api/errors.ts';
import { parseExactJson, stringifyExactJson } from '../api/json/large-integers.ts';
import { createAgent } from '../network/agent.ts';
import { trustSystemCertificates } from '../network/certificates.ts';
import type { Credentials, Endpoint } from './endpoint.ts';
import { FairSemaphore } from './fair-semaphore.ts';

const MAX_CONCURRENT_REQUESTS = 32;
/** The API server times out a request after 60 s, and closes an idle connection after 90 s. */
const IDLE_TIMEOUT_MS = 65_000;
const CREDENTIALS_LIFETIME_MS = 60_000;
const MAX_ATTEMPTS = 4;
const FIRST_RETRY_DELAY_MS = 100;
const MAX_RETRY_AFTER_SECONDS = 10;
const MAX_ERROR_BODY_LENGTH = 500;
/** A server that has just started denies every request until it has loaded its RBAC roles. */
const RBAC_SYNC_PERIOD_MS = 30_000;
const RBAC_DENIAL_MESSAGE = /is forbidden: User .* cannot /;

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Includes the query, as in `/api/v1/namespaces/default/pods?limit=1`. */
  path: string;
  /** Sent as JSON. */
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** Whether a retry is safe if the first attempt's outcome is unknown. Defaults to true, except for POST. */
  isIdempotent?: boolean;
  /** The request fails if it has not been sent by this time. */
  sendDeadlineMs?: number;
  /** When all connections are busy, the queues are served round-robin. */
  queueKey?: string;
}

interface ApiResponse {
  code: number;
  text: string;
  retryAfterSeconds: number;
}

async function readResponse(response: IncomingMessage): Promise<ApiResponse> {
  const chunks: string[] = [];
  response.setEncoding('utf8').on('data', (chunk: string) => chunks.push(chunk));
  await once(response, 'end');
  const retryAfterSeconds = Number(response.headers['retry-after'] ?? 0);
  return { code: response.statusCode ?? 0, text: chunks.join(''), retryAfterSeconds };
}

function createStatusError({ code, text }: ApiResponse): ClusterError {
  try {
    const status = JSON.parse(text) as { reason?: string; message?: string };
    if (status.message) return new ClusterError(code, status.reason ?? '', status.message);
  } catch {
    // A response from a proxy may not be a Status object.
  }
  return new ClusterError(code, '', text.trim().slice(0, MAX_ERROR_BODY_LENGTH) || `HTTP status ${code}`);
}

function isSuccess(statusCode: number): boolean {
  return statusCode >= 200 && statusCode < 300;
}

/** A JSON client for any path of an API server. Every failure is a ClusterError. */
export class ApiClient {
  readonly server: string;
  private readonly transport: typeof http | typeof https;
  private readonly address: Pick<http.RequestOptions, 'hostname' | 'port'>;
  private readonly pathPrefix: string;
  private readonly semaphore = new FairSemaphore(MAX_CONCURRENT_REQUESTS);
  private credentials?: { current: Promise<Credentials>; expiresAtMs: number };
  private connectionLostAtMs = -Infinity;
  private pool?: { agent: http.Agent; cert?: string; ca?: string };
  private readonly endpoint: Endpoint;

  constructor(endpoint: Endpoint) {
    this.endpoint = endpoint;
    const url = new URL(endpoint.server);
    const { hostname, port } = urlToHttpOptions(url);
    this.server = endpoint.server;
    this.transport = url.protocol === 'http:' ? http : https;
    this.address = { hostname, port };
    this.pathPrefix = url.pathname.replace(/\/$/, '');
  }

  async requestJson<T>(request: ApiRequest): Promise<T> {
    const text = await this.requestText(request);
    try {
      return parseExactJson<T>(text);
    } catch {
      throw new ClusterError(0, 'Unreachable', `${this.server} returned invalid JSON for ${request.path}`);
    }
  }

  async requestText(request: ApiRequest): Promise<string> {
    const isIdempotent = request.isIdempotent ?? request.method !== 'POST';
    for (let attempt = 1; ; attempt++) {
      const response = await this.semaphore.run(request.queueKey ?? '', () => this.attemptRequest(request));
      if (isSuccess(response.code)) return response.text;
      const wasNotProcessed = response.code === 429 || (response.code === 401 && attempt === 1);
      const error = this.createResponseError(response);
      const isTransient = response.code !== 401 && classifyError(error) === 'transient';
      if (attempt === MAX_ATTEMPTS || !(wasNotProcessed || (isTransient && isIdempotent))) throw error;
      const retryAfterMs = Math.min(response.retryAfterSeconds || 0, MAX_RETRY_AFTER_SECONDS) * 1000;
      await sleep(Math.max(retryAfterMs, FIRST_RETRY_DELAY_MS * 2 ** (attempt - 1)) * (1 + Math.random() / 2));
    }
  }

  /** Opens a long-lived response, such as a watch. Bypasses the request queue, and is not retried. */
  async openStream(path: string, idleTimeoutMs: number, signal: AbortSignal): Promise<IncomingMessage> {
    const options = { timeout: idleTimeoutMs, signal };
    const response = await this.sendRequest({ method: 'GET', path }, options).catch((error: Error): never => {
      throw this.createUnreachableError(error.message);
    });
    if (isSuccess(response.statusCode ?? 0)) return response.setEncoding('utf8');
    throw createStatusError(await readResponse(response));
  }

  private createResponseError(response: ApiResponse): ClusterError {
    return response.code === 0 ? this.createUnreachableError(response.text) : createStatusError(response);
  }

  private createUnreachableError(cause: string): ClusterError {
    return new ClusterError(0, 'Unreachable', `cannot reach the Kubernetes API server at ${this.server}: ${cause}`);
  }

  private async attemptRequest(request: ApiRequest): Promise<ApiResponse> {
    try {
      const response = await readResponse(await this.sendRequest(request));
      const isServerStarting = response.code === 403 && Date.now() - this.connectionLostAtMs < RBAC_SYNC_PERIOD_MS;
      return isServerStarting && RBAC_DENIAL_MESSAGE.test(response.text) ? { ...response, code: 503 } : response;
    } catch (error) {
      const { message, code } = error as NodeJS.ErrnoException;
      return { code: 0, text: message || (code ?? ''), retryAfterSeconds: 0 };
    }
  }

  private async sendRequest(request: ApiRequest, options?: http.RequestOptions): Promise<IncomingMessage> {
    const credentials = await this.getCredentials();
    if (Date.now() > (request.sendDeadlineMs ?? Infinity)) throw new Error('the send deadline has passed');
    const body = request.body === undefined ? undefined : stringifyExactJson(request.body);
    const headers = {
      ...credentials.headers,
      'user-agent': 'tiphys',
      accept: request.accept ?? 'application/json',
      ...(body !== undefined && {
        'content-type': request.contentType ?? 'application/json',
        'content-length': Buffer.byteLength(body),
      }),
    };
    const path = this.pathPrefix + request.path;
    const agent = this.getAgent(credentials);
    const recordConnectionLoss = (): void => {
      if (!options?.signal?.aborted) this.connectionLostAtMs = Date.now();
    };
    return new Promise((resolve, reject) => {
      const clientRequest = this.transport.request(
        { ...this.address, ...options, method: request.method, path, headers, agent },
        (response) => {
          if (response.statusCode === 401) this.credentials = undefined;
          resolve(response.on('error', recordConnectionLoss));
        },
      );
      clientRequest.on('timeout', () => clientRequest.destroy(new Error('the request timed out')));
      clientRequest.on('error', recordConnectionLoss).on('error', reject);
      clientRequest.end(body);
    });
  }

  private getCredentials(): Promise<Credentials> {
    if (!this.credentials || this.credentials.expiresAtMs < Date.now()) {
      const credentialsPromise = this.endpoint.getCredentials();
      this.credentials = { current: credentialsPromise, expiresAtMs: Date.now() + CREDENTIALS_LIFETIME_MS };
      credentialsPromise.catch(() => {
        this.credentials = undefined;
      });
    }
    return this.credentials.current;
  }

  /** Connections are bound to their certificates, so a renewal creates a new pool and the old one times out. */
  private getAgent({ cert, key, ca: currentCa }: Credentials): http.Agent {
    if (!this.pool || this.pool.cert !== cert || this.pool.ca !== currentCa) {
      // A prebuilt context prevents the agent from concatenating the PEM texts into a pool key for every request.
      const { ca: initialCa, ...verification } = this.endpoint.tls;
      const ca = currentCa ?? initialCa;
      if (ca === undefined) trustSystemCertificates();
      const secureContext = createSecureContext({ ca, cert, key });
      const options = { ...verification, secureContext, timeout: IDLE_TIMEOUT_MS };
      this.pool = { agent: createAgent(new URL(this.server), options, this.endpoint.proxy), cert, ca: currentCa };
    }
    return this.pool.agent;
  }
}
