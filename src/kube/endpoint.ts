import type { AgentOptions } from 'node:https';

export interface Credentials {
  /** `Authorization`, and any impersonation header. */
  headers: Record<string, string>;
  /** A client certificate and its key, as PEM. */
  cert?: string;
  key?: string;
  /** The current CA certificate, which overrides the endpoint's `tls.ca`. */
  ca?: string;
}

/** An API server's address and authentication. */
export interface Endpoint {
  server: string;
  /** Overrides HTTPS_PROXY and NO_PROXY. */
  proxy?: URL;
  tls: Pick<AgentOptions, 'ca' | 'servername' | 'rejectUnauthorized'>;
  /** Called periodically, since tokens and certificates expire. */
  getCredentials(): Promise<Credentials>;
}
