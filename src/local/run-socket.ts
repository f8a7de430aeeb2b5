// RPC to the process that executes a local run: JSON over a Unix socket in the run directory.
import { once } from 'node:events';
import { closeSync, openSync, rmSync } from 'node:fs';
import { createServer, type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { type Cluster, ClusterError } from '../api/cluster.ts';
import { getErrorMessage } from '../api/errors.ts';
import { getOwnValue } from '../api/json/values.ts';
import type { RunDirectory } from './run-directory.ts';

const RESPONSE_TIMEOUT_MS = 30_000;

export interface RunProcess extends Omit<Cluster, 'forEach' | 'preview' | 'watch'> {
  /** Returns undefined until startup has completed. The method names are part of the wire format. */
  temporalAddress(): Promise<string | undefined>;
  /** Shuts down the process. Kills the steps and leaves the workflow's status unchanged. */
  end(): Promise<void>;
}

type Method = (...args: unknown[]) => Promise<unknown>;

interface RpcResponse {
  result?: unknown;
  error?: Pick<ClusterError, 'code' | 'reason' | 'message'>;
}

/** A socket path is limited to 107 bytes, so it is addressed through a file descriptor of the directory. */
function getSocketPath(directoryDescriptor: number): string {
  return `/proc/self/fd/${directoryDescriptor}/control.sock`;
}

async function handleCall(target: RunProcess, call: IncomingMessage): Promise<RpcResponse> {
  try {
    const method = getOwnValue(target as unknown as Record<string, Method>, call.url?.slice(1) ?? '');
    if (!method) throw new Error(`the run's process is a different version of Tiphys, without the method ${call.url}`);
    return { result: await method(...((await json(call)) as unknown[])) };
  } catch (error) {
    const { code, reason } = error instanceof ClusterError ? error : { code: 500, reason: 'InternalError' };
    return { error: { code, reason, message: getErrorMessage(error) } };
  }
}

/** The caller must hold the directory's lock. `close` is idempotent, and lets in-flight calls complete. */
export async function serveRun(directory: RunDirectory, target: RunProcess): Promise<{ close(): void }> {
  const descriptor = openSync(directory.root, 'r');
  const server = createServer(async (call, response) => response.end(JSON.stringify(await handleCall(target, call))));
  server.unref().once('close', () => closeSync(descriptor));
  rmSync(getSocketPath(descriptor), { force: true });
  await once(server.listen(getSocketPath(descriptor)), 'listening');
  return { close: (): void => void server.close() };
}

async function sendRpcRequest(directory: RunDirectory, method: string, args: unknown[]): Promise<RpcResponse> {
  const descriptor = openSync(directory.root, 'r');
  try {
    const socketPath = getSocketPath(descriptor);
    const signal = AbortSignal.timeout(RESPONSE_TIMEOUT_MS);
    const rpcRequest = request({ socketPath, method: 'POST', path: `/${method}`, agent: false, signal });
    const [response] = await once(rpcRequest.end(JSON.stringify(args)), 'response');
    return (await json(response)) as RpcResponse;
  } finally {
    closeSync(descriptor);
  }
}

/** If no process is listening, a call throws a ClusterError with code 0. */
export function createRunProcessClient(directory: RunDirectory): RunProcess {
  async function callMethod<T>(method: keyof RunProcess, ...args: unknown[]): Promise<T> {
    const { result, error } = await sendRpcRequest(directory, method, args).catch((cause: unknown): never => {
      const message = `the process of ${directory.root} does not respond: ${getErrorMessage(cause)}`;
      throw new ClusterError(0, 'Unreachable', message);
    });
    if (error) throw new ClusterError(error.code, error.reason, error.message);
    return result as T;
  }
  return {
    get: (...args) => callMethod('get', ...args),
    list: (...args) => callMethod('list', ...args),
    create: (...args) => callMethod('create', ...args),
    patch: (...args) => callMethod('patch', ...args),
    delete: (...args) => callMethod('delete', ...args),
    temporalAddress: () => callMethod('temporalAddress'),
    end: () => callMethod('end'),
  };
}
