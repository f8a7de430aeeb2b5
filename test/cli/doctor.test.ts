import getPort from 'get-port';
import { expect, it, onTestFinished } from 'vitest';
import { checkTemporal } from '../../src/cli/doctor/temporal.ts';
import { createCliHarness } from '../support/cli.ts';
import { startTemporal } from '../support/temporal.ts';

const NO_SERVERS = { TEMPORAL_ADDRESS: '', KUBECONFIG: '' };

it('passes on a machine that can run workflows, and removes its temporary run', async () => {
  const { spawnCli } = createCliHarness(NO_SERVERS);
  const { code, stdout } = await spawnCli('doctor', '--local').result;
  expect(stdout.match(/^\S [^:]+/gm)).toEqual([
    ...['✔ Run directories', '✔ Local Temporal', '✔ Local runtime', '✔ Static busybox'],
    ...['- Cluster', '- Temporal'],
  ]);
  expect(code).toBe(0);
  expect(JSON.parse((await spawnCli('list', '--local', '-o', 'json').result).stdout)).toEqual([]);
});

it('fails on a failed local check, which is only a warning if a cluster is configured', async () => {
  const { writeFile, spawnCli } = createCliHarness({ ...NO_SERVERS, XDG_STATE_HOME: '/dev/null' });
  const localResult = await spawnCli('doctor', '--local').result;
  expect(localResult.stdout).toMatch(/^✖ Run directories: .*\/dev\/null.*\n {4}Set XDG_STATE_HOME/);
  expect(localResult.code).toBe(1);

  const server = `https://127.0.0.1:${await getPort()}`;
  const kubeconfig = writeFile('kubeconfig', {
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test' } }],
    clusters: [{ name: 'test', cluster: { server } }],
  });
  const { healthy, findings: results } = JSON.parse(
    (await spawnCli('doctor', '--kubeconfig', kubeconfig, '-ojson').result).stdout,
  );
  expect(results[0]).toMatchObject({ subject: 'Run directories', verdict: 'warning' });
  expect(results[4]).toMatchObject({ subject: 'Cluster', verdict: 'failed', detail: expect.stringContaining(server) });
  expect(healthy).toBe(false);
});

it('distinguishes a healthy Temporal server, a missing namespace and an unreachable server', async () => {
  const { address, stop } = await startTemporal();
  onTestFinished(stop);
  expect(await checkTemporal(address, 'default')).toMatchObject({
    verdict: 'ok',
    detail: expect.stringMatching(/24 h/),
  });
  expect(await checkTemporal(address, 'other')).toMatchObject({
    verdict: 'failed',
    advice: expect.stringContaining('namespace create'),
  });
  await stop();
  expect(await checkTemporal(address, 'default')).toMatchObject({
    verdict: 'failed',
    detail: expect.stringContaining(address),
  });
});
