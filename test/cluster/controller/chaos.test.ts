// A short version of `npm run chaos`. It starts its own servers, since it kills them.
import path from 'node:path';
import { expect, inject, it } from 'vitest';
import { runCommand } from '../support/commands.ts';

it('mixed workflows complete correctly, and run no attempt twice, under kills, partitions and a restore', {
  timeout: 300_000,
}, async () => {
  const distDirectory = path.dirname(inject('cluster').tiphys);
  const options = ['--workflows=12', '--faults=4', '--burst=10', '--seed=2', '--timings=0', `--dist=${distDirectory}`];
  const report = await runCommand('npm', ['run', '--silent', 'chaos', '--', ...options]).catch(
    ({ stdout, stderr }) => stderr + stdout,
  );
  expect(report).toMatch(/^seed 2: 12 workflows, \d+ pods, \d+ callees, 4 faults\n([a-zT ]+: 0\n){17}$/);
});
