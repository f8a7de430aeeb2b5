// The development server has no authentication, and bubblewrap steps share the host's loopback interface, so a run's
// server is placed in a separate network namespace. See temporal-sandbox.ts.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import type { ConnectionOptions } from '@temporalio/client';
import type { NativeConnectionOptions } from '@temporalio/worker';
import { UserError } from '../../api/errors.ts';
import { findInstalledProgram } from '../programs.ts';
import {
  findTemporal,
  LOOPBACK,
  startTemporalServer,
  type TemporalServer,
  type TemporalServerOptions,
} from './server.ts';
import type { SandboxRequest, SandboxResponse } from './temporal-sandbox.ts';

const BUBBLEWRAP_OPTIONS = ['--unshare-user', '--unshare-net', '--dev-bind', '/', '/'];
/** A local run needs none of the server's system workflows, and starting them costs CPU time. */
const DYNAMIC_CONFIG = {
  'worker.taskQueueScannerEnabled': false,
  'worker.historyScannerEnabled': false,
  'worker.perNamespaceWorkerCount': 0,
  'system.enableParentClosePolicyWorker': false,
};

/** Bubblewrap is not installed, or cannot create the namespace. */
class IsolationError extends UserError {
  constructor(cause: string) {
    super(`cannot isolate the Temporal server from the steps: ${cause}`);
  }
}

/** The returned address is the proxy's, as `USER:PASSWORD@HOST:PORT`. */
async function startIsolatedServer({ onNotice, ...options }: TemporalServerOptions): Promise<TemporalServer> {
  const [bubblewrap, program] = await Promise.all([findInstalledProgram('bwrap'), findTemporal(onNotice)]);
  if (!bubblewrap) throw new IsolationError('bwrap is not installed');
  const entryPoint = fileURLToPath(new URL('temporal-sandbox.js', import.meta.url));
  const listener = createServer((socket) => socket.destroy());
  await once(listener.listen(0, LOOPBACK), 'listening');
  const { port } = listener.address() as AddressInfo;
  const child = spawn(bubblewrap, [...BUBBLEWRAP_OPTIONS, '--', process.execPath, entryPoint], {
    detached: true,
    env: { ...process.env, NODE_OPTIONS: undefined },
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  const closePromise = Promise.all([child.stderr && text(child.stderr), once(child, 'close')]);
  async function stopServer(): Promise<void> {
    child.send('stop', () => {});
    await closePromise;
  }

  const request: SandboxRequest = { ...options, program, credentials: `tiphys:${randomUUID()}` };
  child.send(request, listener, () => {});
  const [{ error }] = (await Promise.race([
    once(child, 'message'),
    closePromise.then(([stderr]) => Promise.reject(new IsolationError(stderr?.trim() || 'bwrap exited'))),
  ]).finally(() => listener.close())) as [SandboxResponse];
  if (error === undefined) return { address: `${request.credentials}@${LOOPBACK}:${port}`, stop: stopServer };
  await stopServer();
  throw new UserError(error);
}

/**
 * Isolates the server with bubblewrap if possible. Otherwise the server listens on loopback, unless `isLoopbackShared`
 * resolves to true, which means that bubblewrap was installed concurrently. That promise must not reject.
 */
export async function startRunServer(
  runOptions: Pick<TemporalServerOptions, 'databaseFile' | 'onNotice'>,
  isLoopbackShared: Promise<boolean> | boolean,
): Promise<TemporalServer> {
  const options = { ...runOptions, dynamicConfig: DYNAMIC_CONFIG };
  try {
    return await startIsolatedServer(options);
  } catch (error) {
    if (!(error instanceof IsolationError)) throw error;
  }
  const server = await startTemporalServer(options);
  if (!(await isLoopbackShared)) return server;
  await server.stop();
  return startIsolatedServer(options);
}

/** For `NativeConnection`. */
export function getNativeConnectionOptions(serverAddress: string): NativeConnectionOptions & { address: string } {
  const { host, username, password } = new URL(`tcp://${serverAddress}`);
  return {
    address: host,
    proxy: password ? { type: 'http-connect', targetHost: host, basicAuth: { username, password } } : undefined,
    grpcCompression: { codec: 'none' },
  };
}

/** For `Connection`. */
export function getGrpcConnectionOptions(serverAddress: string): ConnectionOptions {
  const { host, username, password } = new URL(`tcp://${serverAddress}`);
  const proxy = { 'grpc.http_connect_target': `dns:${host}`, 'grpc.http_connect_creds': `${username}:${password}` };
  return { address: host, channelArgs: { 'grpc.enable_http_proxy': 0, ...(password && proxy) } };
}
