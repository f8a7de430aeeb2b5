// Runs in a separate network namespace, with the Temporal server. The only access is a password-protected HTTP CONNECT
// proxy, on a listening socket that the parent process created in the host's namespace.
import { hash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect, type Server, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { getErrorMessage } from '../../api/errors.ts';
import { startTemporalServer, type TemporalServerOptions } from './server.ts';

export interface SandboxRequest extends Omit<TemporalServerOptions, 'onNotice'> {
  /** `USER:PASSWORD` */
  credentials: string;
}

export interface SandboxResponse {
  error?: string;
}

function serveProxy(listener: Server, credentials: string, targetAddress: string): void {
  const { hostname: host, port } = new URL(`tcp://${targetAddress}`);
  const expectedDigest = hash('sha256', `Basic ${btoa(credentials)}`, 'buffer');
  const proxy = createServer((_request, response) => response.writeHead(405).end());
  proxy.on('connect', ({ headers }, client: Socket, head) => {
    client.on('error', () => {}).setNoDelay();
    if (!timingSafeEqual(hash('sha256', headers['proxy-authorization'] ?? '', 'buffer'), expectedDigest)) {
      client.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n', () => client.destroy());
      return;
    }
    const upstream = connect({ host, port: Number(port), noDelay: true });
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    upstream.write(head);
    pipeline(client, upstream, client, () => {});
  });
  listener.on('connection', (socket) => proxy.emit('connection', socket));
}

/** Serves until the parent sends a stop message or exits. The server is killed when this process exits. */
export async function runTemporalSandbox(): Promise<never> {
  process.on('disconnect', () => process.exit());
  const [{ credentials, ...options }, listener] = (await once(process, 'message')) as [SandboxRequest, Server];
  const stopMessage = once(process, 'message');
  try {
    const server = await startTemporalServer(options);
    serveProxy(listener, credentials, server.address);
    process.send?.({} satisfies SandboxResponse);
    await stopMessage;
    await server.stop();
  } catch (error) {
    process.send?.({ error: getErrorMessage(error) } satisfies SandboxResponse);
    await stopMessage;
  }
  process.exit();
}
