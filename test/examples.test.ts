import { readdirSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parseHistory } from '../src/replay/history.ts';
import { Replayer } from '../src/replay/replayer.ts';
import { createCliHarness } from './support/cli.ts';

const EXPECTED_OUTPUT: Record<string, string> = {
  'approval.yaml': 'production | 1.4.0 is live in production',
  'ci.yaml': 'package | built slugify 1.4.0',
  'exit-handler.yaml': 'onExit.unlock | lock released; the migration Succeeded',
  'integration-test.yaml': 'test | the service is healthy',
  'map-reduce.yaml': 'reduce | the: 9, ship: 3',
  'nightly-report.yaml': 'summarise | north 165',
  'retries.yaml': 'downloaded on attempt 3',
  'spot-training.yaml': 'choose | the best rate is 0.1',
};

it.each(readdirSync('examples').filter((name) => name.endsWith('.yaml')))(
  'examples/%s runs, and its history replays to its final status',
  { timeout: 120_000 },
  async (name) => {
    const { startRun, spawnCli } = createCliHarness();
    const needsApproval = name === 'approval.yaml';
    const activeRun = startRun(`examples/${name}`, '-o', 'json', ...(needsApproval ? ['-p', 'go-ahead-after='] : []));
    if (needsApproval) {
      await activeRun.waitForOutput('approval Running');
      expect(await spawnCli('resume', '--local', '@latest').result).toMatchObject({ code: 0 });
    }
    const { code, stdout, stderr } = await activeRun.result;
    expect(stderr).toContain(EXPECTED_OUTPUT[name]);
    expect(stderr).not.toContain('warning');
    expect(code).toBe(0);

    const history = await spawnCli('history', '--local', '@latest').result;
    const replayer = new Replayer(parseHistory(history.stdout, name));
    expect(replayer.warnings).toEqual([]);
    expect(replayer.getWorkflow(replayer.lastFrameIndex).status).toEqual(JSON.parse(stdout).status);
  },
);
