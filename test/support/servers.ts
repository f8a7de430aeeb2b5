// Servers on loopback, for tests of artifacts and templates.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net, { type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import getPort from 'get-port';
import { spawnSupervisedProcess } from '../../src/local/processes.ts';
import { ensureCondaTool } from './tools.ts';

const START_TIMEOUT_MS = 60_000;

export interface Server {
  port: number;
  stop(): Promise<void>;
}

export async function startHttpServer(
  handler: http.RequestListener,
  tls?: https.ServerOptions,
): Promise<Server & { url: string }> {
  const server = (tls ? https.createServer(tls, handler) : http.createServer(handler)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  async function stopServer() {
    server.closeAllConnections();
    await promisify(server.close.bind(server))();
  }
  return { port, url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}`, stop: stopServer };
}

/** Proxies `request` to a server on loopback. */
export function forwardRequest(
  request: http.IncomingMessage,
  response: http.ServerResponse,
  port: number,
  url = request.url,
) {
  const options = { host: '127.0.0.1', port, method: request.method, path: url, headers: request.headers };
  const upstreamRequest = http.request(options, (upstreamResponse) => {
    response.writeHead(upstreamResponse.statusCode ?? 500, upstreamResponse.headers);
    upstreamResponse.pipe(response);
  });
  request.pipe(upstreamRequest.on('error', () => response.destroy()));
}

function canConnect(port: number): Promise<boolean> {
  const socket = net.connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(() => true)
    .catch(() => false)
    .finally(() => socket.destroy());
}

/** Starts a program with a free port and a temporary directory, and waits until it is ready. */
export async function startProgram(
  buildCommand: (port: number, directory: string) => string[],
  isReady: (port: number) => Promise<boolean> = canConnect,
): Promise<Server> {
  const port = await getPort({ host: '127.0.0.1' });
  const directory = mkdtempSync(path.join(tmpdir(), 'tiphys-server-'));
  const child = spawnSupervisedProcess('env', buildCommand(port, directory));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const exitPromise = once(child, 'exit');
  async function stopProgram() {
    child.stdin.end();
    await exitPromise;
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  }
  for (const deadlineMs = Date.now() + START_TIMEOUT_MS; !(await isReady(port)); await sleep(50)) {
    if (child.exitCode === null && Date.now() < deadlineMs) continue;
    await stopProgram();
    throw new Error(`${buildCommand(port, directory).join(' ')} did not start:\n${output}`);
  }
  return { port, stop: stopProgram };
}

export const MINIO_CREDENTIALS = { accessKeyId: 'minio-user', secretAccessKey: 'minio-password' };

export async function startMinio(variables: string[] = []): Promise<Server> {
  const minio = await ensureCondaTool('minio-server', 'minio');
  const credentialVariables = [
    `MINIO_ROOT_USER=${MINIO_CREDENTIALS.accessKeyId}`,
    `MINIO_ROOT_PASSWORD=${MINIO_CREDENTIALS.secretAccessKey}`,
  ];
  return startProgram(
    (port, directory) => [
      ...[...credentialVariables, `HOME=${directory}`, 'MINIO_BROWSER=off', 'MINIO_UPDATE=off', ...variables],
      ...[minio, 'server', '--quiet', '--address', `127.0.0.1:${port}`, path.join(directory, 'data')],
    ],
    (port) =>
      fetch(`http://127.0.0.1:${port}/minio/health/cluster`).then(
        ({ ok }) => ok,
        () => false,
      ),
  );
}

/** The certificate is valid for 127.0.0.1 and `hostNames`. */
export async function createSelfSignedCertificate(...hostNames: string[]): Promise<{ key: string; cert: string }> {
  const directory = mkdtempSync(path.join(tmpdir(), 'tiphys-tls-'));
  const names = ['IP:127.0.0.1', ...hostNames.map((name) => `DNS:${name}`)];
  // Temporal's TLS library rejects a server certificate that is marked as a CA.
  const subjectOptions = [
    '-subj',
    '/CN=test',
    '-addext',
    `subjectAltName=${names}`,
    '-addext',
    'basicConstraints=CA:FALSE',
  ];
  const keyOptions = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', 'key'];
  const openssl = await ensureCondaTool('openssl', 'openssl');
  await promisify(execFile)(openssl, ['req', '-x509', ...keyOptions, ...subjectOptions, '-out', 'cert'], {
    cwd: directory,
  });
  const readPem = (name: string) => readFileSync(path.join(directory, name), 'utf8');
  const keyPair = { key: readPem('key'), cert: readPem('cert') };
  rmSync(directory, { recursive: true });
  return keyPair;
}
