// Replaces the Azure SDK's proxy rules with the agents of agent.ts.
import { createDefaultHttpClient, type HttpClient, type PipelinePolicy } from '@azure/core-rest-pipeline';
import { createAgentPool } from './agent.ts';

/** For a storage client, which accepts only a legacy type of `httpClient`. */
export function createAzureAgentPolicy(idleTimeoutMs: number): PipelinePolicy {
  const getAgent = createAgentPool({ idleTimeoutMs });
  return {
    name: 'tiphysAgentPolicy',
    sendRequest(request, next): ReturnType<typeof next> {
      request.agent = getAgent(new URL(request.url));
      return next(request);
    },
  };
}

/** For a credential, since that of a managed identity discards `additionalPolicies`. */
export function createAzureHttpClient(idleTimeoutMs: number): HttpClient {
  const [policy, client] = [createAzureAgentPolicy(idleTimeoutMs), createDefaultHttpClient()];
  return {
    sendRequest: (request): ReturnType<HttpClient['sendRequest']> =>
      policy.sendRequest(request, (proxiedRequest) => client.sendRequest(proxiedRequest)),
  };
}
