// Saves a directory to stores on loopback, loads it again, and prints each transfer's time and peak memory.
import { execFile } from 'node:child_process';
import { randomFillSync } from 'node:crypto';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { Command, Option } from 'commander';
import { buildExecutor } from '../scripts/build-executor.ts';
import { MEBIBYTE } from '../src/artifacts/chunks.ts';
import { parsePositiveInteger } from './support/numbers.ts';
import { type RunningStore, STORES } from './support/stores.ts';

const FILES_PER_DIRECTORY = 1000;
const execFileAsync = promisify(execFile);
const options = new Command('npm run bench -- artifacts')
  .option(
    '--size <mebibytes>',
    'total size of the directory; files alternate between random bytes and text',
    parsePositiveInteger,
    400,
  )
  .option('--files <count>', 'number of files in the directory', parsePositiveInteger, 2)
  .addOption(new Option('--archive <kinds...>').choices(['tar', 'zip', 'none']).default(['tar']))
  .addOption(new Option('--store <kinds...>').choices(Object.keys(STORES)).default(['s3']))
  .parse()
  .opts<{ size: number; files: number; archive: string[]; store: (keyof typeof STORES)[] }>();
const tempDirectory = fs.mkdtempSync(path.join(tmpdir(), 'tiphys-bench-'));
const [sourceDirectory, bundleDirectory] = [path.join(tempDirectory, 'data'), path.join(tempDirectory, 'bundle')];

function generateData(): void {
  const fileBytes = Math.ceil((options.size * MEBIBYTE) / options.files);
  for (let index = 0; index < options.files; index++) {
    const directory = path.join(sourceDirectory, String(Math.floor(index / FILES_PER_DIRECTORY)));
    fs.mkdirSync(directory, { recursive: true });
    for (let remainingBytes = fileBytes; remainingBytes > 0; remainingBytes -= MEBIBYTE) {
      const chunk = Buffer.alloc(Math.min(remainingBytes, MEBIBYTE), 'row\n');
      fs.appendFileSync(path.join(directory, String(index)), index % 2 === 0 ? randomFillSync(chunk) : chunk);
    }
  }
}

async function runTransfer(
  direction: string,
  store: RunningStore,
  archive: string,
  directory: string,
): Promise<string> {
  const artifact = JSON.stringify({ name: 'data', archive: { [archive]: {} }, ...store.location });
  const args = [path.join(bundleDirectory, 'executor.js'), direction, artifact, directory];
  return (await execFileAsync(process.execPath, args, { env: { ...process.env, ...store.variables } })).stdout.trim();
}

async function measureRoundTrip(kind: keyof typeof STORES, archive: string): Promise<string[]> {
  const directory = fs.mkdtempSync(path.join(tempDirectory, 'store-'));
  const copyDirectory = path.join(directory, 'copy');
  const store = await STORES[kind](directory);
  try {
    const results = [
      await runTransfer('save', store, archive, sourceDirectory),
      await runTransfer('load', store, archive, copyDirectory),
    ];
    await execFileAsync('diff', ['--recursive', '--brief', sourceDirectory, copyDirectory]);
    return results;
  } finally {
    await store.stop?.();
    fs.rmSync(directory, { recursive: true });
  }
}

try {
  await buildExecutor(bundleDirectory, 'bench/support/artifact-transfer.ts');
  generateData();
  console.log(
    '| Store | Archive | Saving: time, CPU, peak memory | Loading: time, CPU, peak memory |\n|---|---|---|---|',
  );
  for (const kind of options.store) {
    for (const archive of options.archive)
      console.log(`| ${[kind, archive, ...(await measureRoundTrip(kind, archive))].join(' | ')} |`);
  }
} finally {
  fs.rmSync(tempDirectory, { recursive: true });
}
