import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import { buildExecutor } from '../../scripts/build-executor.ts';
import { EXECUTOR_NODE_OPTIONS } from '../../src/pod/paths.ts';
import { createDirectory, createTempDirectory } from '../artifacts/support.ts';

// The tests that run the built executor do not import most store drivers.
it('can import every lazily loaded chunk, with its named exports', async () => {
  const directory = createTempDirectory();
  await buildExecutor(directory);
  const chunks = readdirSync(directory).filter((name) => name.endsWith('.js') && name !== 'executor.js');
  const script = `for (const part of ${JSON.stringify(chunks)}) await import('./' + part)`;
  execFileSync(process.execPath, ['--input-type=module', '--eval', script], { cwd: directory });

  const defaultOnlyChunks = chunks.filter((name) =>
    /export default require_/.test(readFileSync(path.join(directory, name), 'utf8')),
  );
  expect(defaultOnlyChunks).toEqual([]);
});

it('zips 5,000 small files within 128 MiB', { timeout: 120_000 }, async () => {
  const bundleDirectory = createTempDirectory();
  await buildExecutor(bundleDirectory, 'test/executor/fixtures/zip-directory.ts');
  const source = createDirectory(Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [index, 'row'])));
  const nodeArguments = [
    ...EXECUTOR_NODE_OPTIONS,
    path.join(bundleDirectory, 'executor.js'),
    source,
    createTempDirectory(),
  ];
  expect(Number.parseInt(execFileSync(process.execPath, nodeArguments, { encoding: 'utf8' }), 10)).toBeLessThan(
    128 * 1024,
  );
});
