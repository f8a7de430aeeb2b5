import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { Client, Connection } from '@temporalio/client';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { findTemporal, startTemporalServer } from '../../src/local/temporal/server.ts';

async function isListening(address: string) {
  const socket = connect(Number(address.split(':')[1]), '127.0.0.1');
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

async function runAgainstServer<T>(databaseFile: string, useClient: (client: Client) => Promise<T>) {
  const server = await startTemporalServer({ databaseFile });
  const connection = await Connection.connect({ address: server.address });
  try {
    return await useClient(new Client({ connection }));
  } finally {
    await connection.close();
    await server.stop();
    expect(await isListening(server.address)).toBe(false);
  }
}

function createTemporaryDirectory() {
  const directory = mkdtempSync(path.join(tmpdir(), 'tiphys-temporal-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

/** Puts a `temporal` on PATH that runs `script`, in which `$real` is the installed program. Returns its directory. */
async function wrapTemporal(script: string) {
  const directory = createTemporaryDirectory();
  const header = `#!/bin/sh\nreal='${await findTemporal(() => {})}'\ncd '${directory}'\n`;
  writeFileSync(path.join(directory, 'temporal'), header + script, { mode: 0o755 });
  vi.stubEnv('PATH', `${directory}:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  return directory;
}

describe('the local Temporal server', { timeout: 300_000 }, () => {
  it('persists workflows in its database', async () => {
    const file = path.join(createTemporaryDirectory(), 'temporal.db');
    await runAgainstServer(file, (client) =>
      client.workflow.start('example', { workflowId: 'persisted', taskQueue: 'none' }),
    );
    const { status } = await runAgainstServer(file, (client) => client.workflow.getHandle('persisted').describe());
    expect(status.name).toBe('RUNNING');
  });

  it('restarts after the panic that a port conflict causes', async () => {
    // The metrics listener binds the gRPC port after the server has checked that it is free.
    const directory = await wrapTemporal(`
      [ -e first.log ] && exec "$real" "$@"
      for argument; do case $argument in --port=*) port=\${argument#--port=};; esac; done
      "$real" "$@" --metrics-port="$port" 2>first.log
      cat first.log >&2`);
    await runAgainstServer(path.join(directory, 'temporal.db'), (client) => client.workflowService.getSystemInfo({}));
    expect(readFileSync(path.join(directory, 'first.log'), 'utf8')).toMatch(/address already in use.*^panic: /ms);
  });

  it('reports the cause of a panic, and not its stack trace', async () => {
    await wrapTemporal(`printf 'level=ERROR msg=cause\\npanic: nil\\n\\ngoroutine 1 [running]:\\nmain.main()\\n' >&2`);
    await expect(startTemporalServer()).rejects.toThrow(/did not start: level=ERROR msg=cause\n {2}panic: nil$/);
  });

  it('replaces a database whose schema creation was interrupted', async () => {
    const file = path.join(createTemporaryDirectory(), 'temporal.db');
    const database = new DatabaseSync(file);
    database.exec('CREATE TABLE namespaces (name TEXT)');
    database.close();
    const handle = await runAgainstServer(file, (client) =>
      client.workflow.start('w', { workflowId: 'w', taskQueue: 'q' }),
    );
    expect(handle.workflowId).toBe('w');
  });

  it('exits when its parent process is killed', async () => {
    const script = `import { startTemporalServer } from './src/local/temporal/server.ts';
      console.log((await startTemporalServer()).address);`;
    const parent = spawn(process.execPath, ['--input-type=module', '-e', script]);
    const address = String((await once(parent.stdout, 'data'))[0]).trim();
    expect(await isListening(address)).toBe(true);
    parent.kill('SIGKILL');
    await expect.poll(() => isListening(address), { timeout: 10_000 }).toBe(false);
  });
});
