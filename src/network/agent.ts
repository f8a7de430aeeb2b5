// HTTP agents with common proxy rules, CA certificates and idle timeouts, for all HTTP clients and cloud SDKs.
import http from 'node:http';
import https from 'node:https';
import { trustSystemCertificates } from './certificates.ts';
import { findProxy } from './proxy.ts';

export type TlsOptions = Pick<https.AgentOptions, 'ca' | 'cert' | 'key' | 'rejectUnauthorized'>;

export interface AgentOptions extends https.AgentOptions {
  /** A request fails with an `IdleTimeoutError` if its connection is idle for this long. */
  idleTimeoutMs?: number;
}

export class IdleTimeoutError extends Error {
  readonly code = 'ETIMEDOUT';
}

/** Node calls `addRequest` for every request, but its type declarations omit it. */
type RequestQueue = { addRequest(request: http.ClientRequest, options: object): void };

/** A keep-alive agent for the protocol of `url`. All its requests go through `proxy`, if there is one. */
export function createAgent(
  url: URL,
  { idleTimeoutMs, ...options }: AgentOptions = {},
  proxy: URL | undefined = findProxy(url),
): http.Agent {
  const isSecure = url.protocol === 'https:';
  if ((isSecure && !options.ca && !options.secureContext) || proxy?.protocol === 'https:') trustSystemCertificates();
  const agent = new (isSecure ? https : http).Agent({
    keepAlive: true,
    timeout: idleTimeoutMs,
    proxyEnv: proxy && { HTTP_PROXY: proxy.href, HTTPS_PROXY: proxy.href },
    ...options,
  }) as http.Agent & RequestQueue;
  if (idleTimeoutMs === undefined) return agent;
  const addRequest = agent.addRequest.bind(agent);
  agent.addRequest = (request: http.ClientRequest, requestOptions: object): void => {
    destroyAgentWhenIdle(request, idleTimeoutMs);
    addRequest(request, requestOptions);
  };
  return agent;
}

/** Node only emits `timeout`, and most SDKs stop listening for it once the response's headers have arrived. */
function destroyAgentWhenIdle(request: http.ClientRequest, timeoutMs: number): void {
  let response: http.IncomingMessage | undefined;
  request.once('response', (incomingResponse) => {
    response = incomingResponse;
    // node-fetch, under Google's SDK, clears the timeout in its own `response` listener.
    process.nextTick(() => request.setTimeout(timeoutMs));
  });
  request.setTimeout(timeoutMs, () => {
    // A complete response is only waiting for its reader.
    if (response?.complete) return;
    (response ?? request).destroy(new IdleTimeoutError(`no data to or from ${request.host} for ${timeoutMs / 1000} s`));
  });
}

/** For a client that contacts several hosts, each of which may have a different proxy. */
export function createAgentPool(options: AgentOptions = {}): (url: URL) => http.Agent {
  const agentsByOrigin = new Map<string, http.Agent>();
  return (url: URL): http.Agent => agentsByOrigin.getOrInsertComputed(url.origin, () => createAgent(url, options));
}
