import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import type { Context, Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import type * as z from 'zod/mini';

export interface Address {
  /** Defaults to all interfaces. */
  host?: string;
  port: number;
}

export interface Listener {
  port: number;
  close(): void;
}

export async function startListener(app: Pick<Hono, 'fetch'>, { host, port }: Address): Promise<Listener> {
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(server.listen({ host, port }), 'listening');
  return { port: (server.address() as AddressInfo).port, close: () => server.close().closeAllConnections() };
}

export async function parseRequestBody<Body>(context: Context, schema: z.ZodMiniType<Body>): Promise<Body> {
  const { data } = schema.safeParse(await context.req.json().catch(() => undefined));
  if (!data) throw new HTTPException(400, { message: 'the request is malformed' });
  return data;
}
