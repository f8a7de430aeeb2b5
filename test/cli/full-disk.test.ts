// `tiphys run` with its state directory on a small tmpfs, in a private mount namespace.
import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { buildShellTemplate, buildWorkflow, createCliHarness, TIPHYS_PATH } from '../support/cli.ts';

const volumeMounts = [{ name: 'work', mountPath: '/work' }];

function buildStep(name: string, script: string) {
  return {
    name,
    container: { ...buildShellTemplate(name, `echo ${name} >>/work/starts; ${script}`).container, volumeMounts },
  };
}

/** `script` can use the function `tiphys` and the file `$workflow`. Its working directory is the mount point. */
function runOnTmpfs(size: string, secondStep: string, script: string) {
  const { writeFile, stateDirectory } = createCliHarness();
  const steps = ['first', 'second'].map((name) => [{ name, template: name }]);
  const outputs = { artifacts: [{ name: 'artifact', path: '/work/artifact', optional: true }] };
  const workflow = buildWorkflow({
    volumes: [{ name: 'work', persistentVolumeClaim: { claimName: 'work' } }],
    templates: [{ name: 'main', steps }, buildStep('first', 'true'), { ...buildStep('second', secondStep), outputs }],
  });
  const setup = `mkdir disk; mount -t tmpfs -o size=${size} tmpfs disk || exit; cd disk
    tiphys() { "$node" "$cli" "$@"; echo "exit $?" >&2; }`;
  const variables = {
    node: process.execPath,
    cli: TIPHYS_PATH,
    workflow: writeFile('w.yaml', { ...workflow, metadata: { name: 'w' } }),
  };
  return spawnSync('unshare', ['--map-root-user', '--mount', 'sh', '-c', `${setup}\n${script}`], {
    cwd: stateDirectory,
    env: { ...process.env, ...variables, XDG_STATE_HOME: `${stateDirectory}/disk`, TIPHYS_RUNTIME: 'bubblewrap' },
    encoding: 'utf8',
    timeout: 100_000,
  });
}

const DISK_FULL_PATTERN =
  /^tiphys: the disk that holds \S+ is full\. Completed steps are preserved\..*`tiphys attach w`\nexit 1\n/;
const RUN_SCRIPT = 'head -c 32M /dev/zero >filler; tiphys run "$workflow" >/dev/null';
const ATTACH_SCRIPT = 'rm filler; tiphys attach w; cat tiphys/runs/*/claims/work/starts';

it.each([
  ['fails because it filled the disk', '[ -e /work/big ] || cat /dev/zero >/work/big'],
  ['is running on a full disk', '[ -e /work/big ] || { cat /dev/zero >/work/big; sleep 300; }'],
  ['has an artifact that does not fit', 'head -c 12M /dev/urandom >/work/artifact'],
  ['fills the disk with its log', '[ -e /work/big ] || { touch /work/big; yes "$(printf %01000d 0)"; }'],
])('reports a full disk, and can be attached later, when a step %s', { timeout: 120_000 }, (_name, secondStep) => {
  const { stdout, stderr } = runOnTmpfs('64m', secondStep, `${RUN_SCRIPT}; ${ATTACH_SCRIPT}`);
  expect(stderr).toMatch(new RegExp(`${DISK_FULL_PATTERN.source}exit 0\n$`));
  expect(stdout).toMatch(/w Succeeded.*\nfirst\nsecond\nsecond\n$/);
});

it.each(['4k', '2200k'])('reports a full disk when a run cannot start in %s', (size) => {
  const { stdout, stderr } = runOnTmpfs(size, 'true', 'tiphys run "$workflow" >/dev/null; ls tiphys/runs');
  expect([stdout, stderr]).toEqual(['', expect.stringMatching(/^tiphys: the disk that holds \S+ is full\nexit 1\n$/)]);
});
