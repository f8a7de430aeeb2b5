// Builds the package into the directory named by the first argument, or into dist/.
import { mkdir, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import type { Metafile } from 'esbuild';
import { buildCommand } from './build-command.ts';
import { buildExecutor } from './build-executor.ts';
import { buildTypes } from './build-types.ts';
import { buildWeb } from './build-web.ts';
import { buildWorkflows } from './build-workflows.ts';
import { collectLicenseNotices } from './notices.ts';

const outputDirectory = path.resolve(process.argv[2] ?? 'dist');

function listInputFiles({ inputs }: Metafile): string[] {
  return Object.keys(inputs);
}

await rm(outputDirectory, { recursive: true, force: true });
await mkdir(outputDirectory, { recursive: true });
const executorInputs = buildExecutor(path.join(outputDirectory, 'executor')).then(listInputFiles);
const pageInputs = buildWeb(path.join(outputDirectory, 'web')).then(listInputFiles);
const bundleInputs = [
  executorInputs,
  pageInputs,
  buildCommand(outputDirectory).then(listInputFiles),
  buildWorkflows(outputDirectory),
];
await buildTypes(path.join(outputDirectory, 'types'));
await writeFile(
  path.join(outputDirectory, 'NOTICES.txt'),
  collectLicenseNotices((await Promise.all(bundleInputs)).flat()),
);
// The executor ships in its own image, which needs its own notices.
await writeFile(path.join(outputDirectory, 'executor/NOTICES.txt'), collectLicenseNotices(await executorInputs));
