import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import * as fc from 'fast-check';
import { afterAll, expect, it } from 'vitest';
import { readLogFile } from '../../src/client/local/log-file.ts';

const directory = mkdtempSync(path.join(tmpdir(), 'tiphys-log-'));
const file = path.join(directory, 'main.log');
afterAll(() => rmSync(directory, { recursive: true }));

it('returns the last lines, for any alignment of lines and blocks', async () => {
  const line = fc.constantFrom(0, 1, 21_845, 30_000).map((length) => `${'漢'.repeat(length)}\n`);
  const log = fc.tuple(fc.array(line, { maxLength: 6 }), fc.subarray(['unfinished'])).map((parts) => parts.flat());
  const property = fc.property(log, fc.nat(8), async (lines, tailLines) => {
    writeFileSync(file, lines.join(''));
    const expected = lines.slice(Math.max(0, lines.length - tailLines)).join('');
    expect(await text(readLogFile(file, tailLines, async () => false))).toBe(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

it('reads the lines written just before the container exited', async () => {
  writeFileSync(file, 'first\n');
  async function appendLogAndExit() {
    appendFileSync(file, 'last\n');
    return false;
  }
  expect(await text(readLogFile(file, undefined, appendLogAndExit))).toBe('first\nlast\n');
});
