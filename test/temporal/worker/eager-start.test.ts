import { execFile } from 'node:child_process';
import path from 'node:path';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { workflowBundle } from '../../controller/test-environment.ts';
import { startTestTemporal } from '../../support/temporal.ts';

it('starts and stops workers during a burst of eager starts, without a native deadlock', async (context) => {
  const server = await startTestTemporal(context);
  const script = path.join(import.meta.dirname, 'fixtures/start-workers-during-burst.ts');
  const { stdout } = await promisify(execFile)(process.execPath, [script, server.address, workflowBundle], {
    timeout: 50_000,
    killSignal: 'SIGKILL',
  });
  expect(stdout).toBe('completed');
});
