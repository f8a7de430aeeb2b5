// Starts a local run in a detached `tiphys attach` process.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { open, readFile } from 'node:fs/promises';
import { UserError } from '../../api/errors.ts';
import { findTemporalAddress } from '../../client/local/connection.ts';
import { createRun, discardRun, type RunObjects, type RunOverrides } from '../../client/local/create-run.ts';
import { readStoredRun } from '../../client/local/target.ts';
import type { WorkflowHandle } from '../../client/target.ts';
import { sleepUnlessAborted } from '../../client/watch.ts';

const POLL_INTERVAL_MS = 50;

/** Resolves once the run has started, so that this command reports a startup failure. */
export async function startInBackground(input: RunObjects, overrides: RunOverrides): Promise<WorkflowHandle> {
  const directory = await createRun(input, overrides);
  const { handle } = readStoredRun(directory);
  const output = await open(directory.output, 'a');
  const child = spawn(process.execPath, [process.argv[1] ?? '', 'attach', handle.key.uid], {
    detached: true,
    stdio: ['ignore', 'ignore', output.fd],
  });
  await once(child, 'spawn');
  await output.close();
  while (child.exitCode === null && child.signalCode === null) {
    if (await findTemporalAddress(directory)) {
      child.unref();
      return handle;
    }
    await sleepUnlessAborted(POLL_INTERVAL_MS);
  }
  if ((await handle.readStored()).status?.phase) return handle;
  const errorOutput = (await readFile(directory.output, 'utf8')).replace(/^tiphys: /, '').trim();
  await discardRun(directory);
  throw new UserError(errorOutput || "the run's process exited during startup");
}
