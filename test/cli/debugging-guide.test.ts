// Runs the commands of the debugging guide, and compares their output with the documented output.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { createCliHarness, TIPHYS_PATH } from '../support/cli.ts';

const guideText = readFileSync('docs/tutorial/debug-a-pipeline.md', 'utf8');
const getCodeBlocks = (language) =>
  Array.from(guideText.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs')), ([, text]) => text);

/** Masks durations, event indexes and column widths, which vary between runs. */
function normalizeOutput(text: string): string {
  return text
    .replace(/\b[\dm.]+s\b/g, 'TIME')
    .replace(/(^|event )\d+/gm, '$1N')
    .replace(/(?<=\S) +/g, ' ');
}

/** A line of three dots matches any number of lines. */
function buildOutputPattern(expectedOutput: string): RegExp {
  const parts = normalizeOutput(expectedOutput).split('...\n');
  return new RegExp(`^${parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('(.*\n)*')}$`);
}

it('produces the documented output from the failure to the retry', () => {
  const { writeFile, stateDirectory } = createCliHarness();
  writeFile('report.yaml', getCodeBlocks('yaml')[0]);
  const env = {
    ...process.env,
    XDG_STATE_HOME: stateDirectory,
    TIPHYS_RUNTIME: 'bubblewrap',
    NODE: process.execPath,
    TIPHYS: TIPHYS_PATH,
  };
  const transcripts = getCodeBlocks('console').flatMap((block) => block.split(/^\$ /m).slice(1));
  expect(transcripts.length).toBeGreaterThan(5);
  for (const transcript of transcripts) {
    const [, command, expectedOutput] = /^(.*?)\n(.*)$/s.exec(transcript);
    const script = `tiphys() { "$NODE" "$TIPHYS" "$@"; }; ${command}`;
    const {
      stdout,
      stderr,
      status: exitCode,
    } = spawnSync('sh', ['-c', script], { cwd: stateDirectory, env, encoding: 'utf8' });
    expect(normalizeOutput(stdout), `${command}\n${stderr}`).toMatch(buildOutputPattern(expectedOutput));
    expect(exitCode, command).toBe(command.startsWith('tiphys run') ? 1 : 0);
  }
}, 180_000);

it('references a screenshot that exists', () => {
  expect(existsSync(`docs/tutorial/${/!\[.*\]\((.*)\)/.exec(guideText)[1]}`)).toBe(true);
});
