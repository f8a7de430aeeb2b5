import { Worker } from '@temporalio/worker';
import { expect, it } from 'vitest';
import { workflowBundle } from '../controller/test-environment.ts';
import { buildReplayOptions, readHistory } from './histories/files.ts';

// The history has a recovery, a grant, a release, a signal to the next holder, and a waiter.
it('replays a lock manager of version 0.1.0, so that an upgrade keeps its queues', async () => {
  const [options, history] = [buildReplayOptions(workflowBundle), readHistory('0.1.0', 'lock-workflow')];
  await expect(Worker.runReplayHistory(options, history, 'tiphys-locks')).resolves.toBeUndefined();
});
