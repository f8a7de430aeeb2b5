import { readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import { resolveRunDirectory } from '../../src/local/run-directory.ts';
import { createRunProcessClient } from '../../src/local/run-socket.ts';
import { buildShellTemplate, buildWorkflow, createCliHarness } from '../support/cli.ts';

function readCommandLine(pid: string): string {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    return '';
  }
}

const SEND_REQUESTS_SCRIPT = `
  const port = fs.readFileSync('/work/port', 'utf8');
  const send = (options) => new Promise((resolve) => {
    const report = ({ statusCode }) => resolve(statusCode);
    http.request({ host: '127.0.0.1', port, ...options }, report).on('connect', report).end();
  });
  Promise.all([
    send({ path: '/api/v1/namespaces' }),
    send({ method: 'CONNECT', path: '127.0.0.1:' + port }),
    send({ method: 'CONNECT', path: '127.0.0.1:' + port, headers: { 'proxy-authorization': 'Basic dGlwaHlzOg==' } }),
  ]).then((codes) => { console.log('codes', ...codes); process.exit(); });`;

it("isolates the run's Temporal server from a sandboxed step, but not from other commands", async () => {
  const { writeFile, startRun, spawnCli, stateDirectory } = createCliHarness();
  const { container } = buildShellTemplate(
    'main',
    'echo up; until [ -s /work/port ]; do sleep 0.1; done; node -e "$SCRIPT"',
  );
  const env = [{ name: 'SCRIPT', value: SEND_REQUESTS_SCRIPT }];
  const workflow = buildWorkflow({
    volumes: [{ name: 'work', persistentVolumeClaim: { claimName: 'work' } }],
    templates: [
      { name: 'main', container: { ...container, env, volumeMounts: [{ name: 'work', mountPath: '/work' }] } },
    ],
  });
  const { waitForOutput, result } = startRun(writeFile('w.yaml', workflow));
  await waitForOutput('| up');
  const runsDirectory = path.join(stateDirectory, 'tiphys/runs');
  const runDirectory = resolveRunDirectory(path.join(runsDirectory, ...readdirSync(runsDirectory)));

  const serverPids = readdirSync('/proc').filter((pid) => readCommandLine(pid).includes(runDirectory.temporalDatabase));
  expect(serverPids).not.toEqual([]);
  for (const pid of serverPids) expect(readlinkSync(`/proc/${pid}/ns/net`)).not.toBe(readlinkSync('/proc/self/ns/net'));
  expect(await spawnCli('history', '--local', '@latest').result).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('tiphys-history'),
  });

  const { port } = new URL(`tcp://${await createRunProcessClient(runDirectory).temporalAddress()}`);
  writeFileSync(path.join(runDirectory.claims, 'work/port'), port);
  expect(await result).toMatchObject({ code: 0, stdout: expect.stringContaining('codes 405 407 407') });
});
