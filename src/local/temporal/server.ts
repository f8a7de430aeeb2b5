// Runs a Temporal development server on loopback. It is killed when this process exits.
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readdir } from 'node:fs/promises';
import { get } from 'node:http';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import getPort from 'get-port';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import { spawnSupervisedProcess } from '../processes.ts';
import { createCondaInstaller, findProgram, type Installer, type NoticeHandler } from '../programs.ts';
import { removeUninitializedDatabase } from './database.ts';

export const LOOPBACK = '127.0.0.1';
const START_TIMEOUT_MS = 60_000;
const POLL_INTERVAL_MS = 15;
/** Below the ephemeral range, from which the kernel assigns ports to other sockets. */
const PORT_RANGE = [20_000, 30_000] as const;
/** The server picks four more ports from the ephemeral range, and binds them later. */
const MAX_START_ATTEMPTS = 10;
const MAX_STDERR_LENGTH = 64 * 1024;
const MAX_SUMMARY_LINES = 5;
const MAX_SUMMARY_LINE_LENGTH = 600;

class PortConflictError extends UserError {}

export interface TemporalServerOptions {
  /** The SQLite file. Without it, the data is in memory. */
  databaseFile?: string;
  /** Temporal's dynamic config, such as `{ 'limit.historyCount.error': 200 }`. */
  dynamicConfig?: Record<string, unknown>;
  /** The path of the Temporal CLI. Without it, one is found or installed. */
  program?: string;
  onNotice?: NoticeHandler;
}

export interface TemporalServer {
  address: string;
  /** The address of the HTTP and Nexus APIs, which an isolated server does not expose. */
  httpAddress?: string;
  stop(): Promise<void>;
}

const SDK_INSTALLER: Installer = {
  source: "Temporal's download site",
  // The SDK downloads the CLI only when it starts a server, so this starts one and returns the downloaded binary.
  async install(directory: string): Promise<string> {
    const { Runtime } = await import('@temporalio/worker');
    const { default: sdk } = await import('@temporalio/worker/package.json', { with: { type: 'json' } });
    const server = await Runtime.instance().createEphemeralServer({
      type: 'dev-server',
      exe: {
        type: 'cached-download',
        downloadDir: directory,
        version: 'default',
        ttl: START_TIMEOUT_MS,
        sdkName: 'sdk-typescript',
        sdkVersion: sdk.version,
      },
      namespace: 'default',
      ip: LOOPBACK,
      port: null,
      uiPort: null,
      dbFilename: null,
      ui: false,
      log: { format: 'pretty', level: 'never' },
      extraArgs: [],
      startupTimeout: START_TIMEOUT_MS,
    });
    await Runtime.instance().shutdownEphemeralServer(server);
    return path.join(directory, ...(await readdir(directory)));
  },
};

export async function findTemporal(onNotice: NoticeHandler = (): void => {}): Promise<string> {
  try {
    return await findProgram('temporal', [createCondaInstaller('temporalio-cli', 'temporal'), SDK_INSTALLER], onNotice);
  } catch (error) {
    throw new UserError(`${getErrorMessage(error)}. Install the Temporal CLI: https://docs.temporal.io/cli`);
  }
}

function buildServerArguments(port: number, httpPort: number, options: TemporalServerOptions): string[] {
  const { databaseFile, dynamicConfig = {} } = options;
  return [
    ...['server', 'start-dev', '--headless', '--log-level=error'],
    ...[`--ip=${LOOPBACK}`, `--port=${port}`, `--http-port=${httpPort}`],
    ...(databaseFile
      ? [`--db-filename=${databaseFile}`, '--sqlite-pragma=journal_mode=WAL', '--sqlite-pragma=synchronous=NORMAL']
      : []),
    ...Object.entries(dynamicConfig).map(([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`),
  ];
}

/** Probes the API, since the startup banner is up to 1 s late. Avoids `fetch`, which takes 100 ms to load. */
async function isServerReady(httpPort: number): Promise<boolean> {
  try {
    const url = `http://${LOOPBACK}:${httpPort}/api/v1/namespaces/default`;
    const request = get(url, { agent: false, signal: AbortSignal.timeout(START_TIMEOUT_MS) });
    const [response] = await once(request, 'response');
    return response.resume().statusCode === 200;
  } catch {
    return false;
  }
}

function findFreePort(): Promise<number> {
  return getPort({ host: LOOPBACK, port: Array.from({ length: MAX_START_ATTEMPTS }, () => randomInt(...PORT_RANGE)) });
}

/** The lines before any Go stack trace. A long line keeps its end, where Go puts the root cause. */
function summarizeStderr(stderr: string): string {
  const [messages = ''] = stderr.split(/^goroutine \d+ /m);
  return messages
    .split('\n')
    .filter((line) => line.trim())
    .slice(-MAX_SUMMARY_LINES)
    .map((line) => (line.length > MAX_SUMMARY_LINE_LENGTH ? `…${line.slice(-MAX_SUMMARY_LINE_LENGTH)}` : line))
    .join('\n  ');
}

async function launchServer(program: string, options: TemporalServerOptions): Promise<TemporalServer> {
  if (options.databaseFile) await removeUninitializedDatabase(options.databaseFile);
  const [port, httpPort] = [await findFreePort(), await findFreePort()];
  const server = spawnSupervisedProcess(program, buildServerArguments(port, httpPort, options));
  const closed = once(server, 'close');
  let stderr = '';
  server.stdout.resume();
  server.stderr.setEncoding('utf8').on('data', (text: string) => {
    if (stderr.length < MAX_STDERR_LENGTH) stderr += text;
  });
  async function stopServer(): Promise<void> {
    server.stdin.destroy();
    await closed;
  }

  // The server only logs a failed bind, and panics later on the nil listener, possibly after its API is up.
  const hasPortConflict = (): boolean => stderr.includes('address already in use');
  const hasFailed = (): boolean => server.exitCode !== null || server.signalCode !== null || hasPortConflict();
  const deadlineMs = Date.now() + START_TIMEOUT_MS;
  while (!hasFailed() && Date.now() < deadlineMs) {
    if ((await isServerReady(httpPort)) && !hasFailed())
      return { address: `${LOOPBACK}:${port}`, httpAddress: `${LOOPBACK}:${httpPort}`, stop: stopServer };
    await sleep(POLL_INTERVAL_MS);
  }
  const failureReason = hasFailed() ? 'exited' : `was not ready after ${START_TIMEOUT_MS / 1000} s`;
  await stopServer();
  const message = `the Temporal server (${program}) did not start: ${summarizeStderr(stderr) || `it ${failureReason}`}`;
  throw hasPortConflict() ? new PortConflictError(message) : new UserError(message);
}

export async function startTemporalServer(options: TemporalServerOptions = {}): Promise<TemporalServer> {
  const program = options.program ?? (await findTemporal(options.onNotice));
  for (let attempt = 1; ; attempt++) {
    try {
      return await launchServer(program, options);
    } catch (error) {
      if (attempt === MAX_START_ATTEMPTS || !(error instanceof PortConflictError)) throw error;
    }
  }
}
