import { gaxios, type OAuth2ClientOptions } from 'google-auth-library';
import { createAgentPool } from './agent.ts';

// Only the metadata server's client uses this shared instance over plain HTTP. As in Go, it never uses a proxy.
gaxios.instance.defaults.noProxy = [/^http:/];

/** Options for Google's auth clients, which replace their proxy rules with the agents of agent.ts. */
export function createGoogleClientOptions(idleTimeoutMs: number): Pick<OAuth2ClientOptions, 'transporterOptions'> {
  return { transporterOptions: { agent: createAgentPool({ idleTimeoutMs }) } };
}
