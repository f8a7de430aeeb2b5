import { NodeHttpHandler } from '@smithy/node-http-handler';
import { type AgentOptions, createAgent } from './agent.ts';

const CONNECT_TIMEOUT_MS = 10_000;

/** Selects the proxy for each request, since the SDK derives the host from the region and the bucket. */
export function createAwsRequestHandler(options: AgentOptions): Pick<NodeHttpHandler, 'handle'> {
  const handlersByOrigin = new Map<string, NodeHttpHandler>();
  function createHandler(origin: string): NodeHttpHandler {
    const agent = createAgent(new URL(origin), options);
    return new NodeHttpHandler({ httpAgent: agent, httpsAgent: agent, connectionTimeout: CONNECT_TIMEOUT_MS });
  }
  return {
    handle(request, handlerOptions): ReturnType<NodeHttpHandler['handle']> {
      const origin = `${request.protocol}//${request.hostname}${request.port ? `:${request.port}` : ''}`;
      return handlersByOrigin.getOrInsertComputed(origin, createHandler).handle(request, handlerOptions);
    },
  };
}
