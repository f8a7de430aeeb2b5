// Runs the `tiphys` commands of the introductory pages in a shell, in order.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { createCliHarness, TIPHYS_PATH } from '../support/cli.ts';

function getCodeBlocks(page: string, language: string) {
  const localText = readFileSync(page, 'utf8').replace(/^## On a cluster$.*?(?=^## )/ms, '');
  return [...localText.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, text]) => text);
}

const getShellLines = (page: string) => getCodeBlocks(page, 'sh').flatMap((block) => block.split('\n'));

it.each(['README.md', 'docs/tutorial/getting-started.md'])('the commands of %s work', { timeout: 180_000 }, (page) => {
  const { stateDirectory } = createCliHarness();
  mkdirSync(path.join(stateDirectory, 'bin'));
  symlinkSync(TIPHYS_PATH, path.join(stateDirectory, 'bin/tiphys'));
  symlinkSync(path.resolve('examples'), path.join(stateDirectory, 'examples'));
  for (const block of getCodeBlocks(page, 'yaml'))
    writeFileSync(path.join(stateDirectory, /^# (\S+)/.exec(block)?.[1] ?? ''), block);
  const { PATH, HOME, XDG_CACHE_HOME } = process.env;
  const testEnv = {
    PATH: `${stateDirectory}/bin:${PATH}`,
    XDG_STATE_HOME: stateDirectory,
    TIPHYS_RUNTIME: 'bubblewrap',
  };
  const env = { HOME, XDG_CACHE_HOME, TIPHYS_TARGET: 'local', ...testEnv };

  const commands = getShellLines(page).filter((line) => line.startsWith('tiphys '));
  expect(commands.length).toBeGreaterThan(2);
  for (const command of commands) {
    const {
      status: exitCode,
      stdout,
      stderr,
    } = spawnSync('sh', ['-c', command], { cwd: stateDirectory, env, encoding: 'utf8' });
    const [, expectedText = ''] = /# .*"(.+)"/.exec(command) ?? [];
    expect(stdout, `${command}\n${stderr}`).toContain(expectedText);
    expect(exitCode, `${command}\n${stdout}${stderr}`).toBe(/# fails/.test(command) ? 1 : 0);
  }
});

it('the npm scripts that the README names exist', () => {
  const scriptNames = getShellLines('README.md').flatMap(
    (line) => /^npm (?:run (\S+)|(start|test))/.exec(line)?.slice(1) ?? [],
  );
  expect(scriptNames).toContain('start');
  expect(Object.keys(manifest.scripts)).toEqual(expect.arrayContaining(scriptNames.filter(Boolean)));
});
