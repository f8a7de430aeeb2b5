// Serves the page and its API on the loopback interface.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { serveStatic } from '@hono/node-server/serve-static';
import { type Context, Hono } from 'hono';
import { bearerAuth } from 'hono/bearer-auth';
import { HTTPException } from 'hono/http-exception';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import type { ErrorResponse } from '../api.ts';
import { createApiRoutes } from './routes.ts';
import { requireSameOrigin, setSecurityHeaders } from './security.ts';
import type { WorkflowSource } from './source.ts';

const LOOPBACK = '127.0.0.1';

export interface UiOptions {
  /** 0 selects a free port. */
  port: number;
  /** The directory of the built page. */
  pageDirectory: string;
}

export interface UiServer {
  /** The token is in the URL fragment, which browsers omit from requests and from the Referer header. */
  buildLink(workflowKey?: string): string;
  close(): void;
}

export async function serveUi(source: WorkflowSource, { port, pageDirectory }: UiOptions): Promise<UiServer> {
  const token = randomBytes(24).toString('base64url');
  // The static files contain no user data, so only the API requires the token.
  const app = new Hono()
    .use(setSecurityHeaders, requireSameOrigin)
    .use('/api/*', bearerAuth({ token }))
    .route('/api', createApiRoutes(source))
    .get('*', serveStatic({ root: pageDirectory }))
    .onError(handleError);
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(server.listen(port, LOOPBACK), 'listening').catch((error: unknown): never => {
    throw new UserError(`cannot listen on port ${port}: ${getErrorMessage(error)}. Select another with --port`);
  });
  const origin = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  return {
    buildLink: (key): string => `${origin}/#${new URLSearchParams(key ? { token, run: key } : { token })}`,
    close(): void {
      server.close().closeAllConnections();
      source.close();
    },
  };
}

function handleError(error: Error, context: Context): Response {
  const statusCode = error instanceof HTTPException ? error.status : error instanceof UserError ? 404 : 500;
  return context.json(
    { message: error.message || 'the token is missing or invalid' } satisfies ErrorResponse,
    statusCode,
  );
}
