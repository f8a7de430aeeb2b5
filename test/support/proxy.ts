import { once } from 'node:events';
import http from 'node:http';
import net, { type AddressInfo } from 'node:net';
import { forwardRequest } from './servers.ts';

export interface ForwardProxy {
  /** With the credentials that the proxy requires. */
  url: string;
  /** `host:port` of each request or tunnel, in order. */
  targets: string[];
  stop(): void;
}

/** An HTTP proxy on loopback. `routes` maps `host:port` to a port on loopback, and any other target gets status 502. */
export async function startForwardProxy(routes: Record<string, number>): Promise<ForwardProxy> {
  const targets: string[] = [];
  const sockets = new Set<net.Socket>();
  const isAuthorized = ({ headers }: http.IncomingMessage) =>
    headers['proxy-authorization'] === `Basic ${btoa('user:pass word')}`;
  const server = http.createServer((request, response) => {
    if (!isAuthorized(request)) return response.writeHead(407, { 'proxy-authenticate': 'Basic' }).end();
    const { hostname, port, pathname, search } = new URL(request.url ?? '');
    const target = `${hostname}:${port || 80}`;
    targets.push(target);
    return routes[target]
      ? forwardRequest(request, response, routes[target], pathname + search)
      : response.writeHead(502).end();
  });
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  server.on('connect', (request, socket) => {
    if (!isAuthorized(request))
      return socket.end(
        'HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic\r\nConnection: close\r\n\r\n',
      );
    const target = request.url ?? '';
    targets.push(target);
    if (!routes[target]) return socket.end('HTTP/1.1 502 Bad Gateway\r\n\r\n');
    const upstream = net.connect(routes[target], '127.0.0.1', () => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(upstream).pipe(socket);
    });
    return sockets.add(upstream.on('error', () => socket.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  function stopProxy() {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
  return {
    url: `http://user:pass%20word@127.0.0.1:${(server.address() as AddressInfo).port}`,
    targets,
    stop: stopProxy,
  };
}
