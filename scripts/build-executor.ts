import { copyFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { build, type Metafile } from 'esbuild';
import { googleLazyExportsPlugin, NODE_BUNDLE_OPTIONS } from './node-bundle.ts';

const repositoryRoot = path.resolve(import.meta.dirname, '..');

/** Writes the executor's files. At run time they need only Node and a static `busybox` in the same directory. */
export async function buildExecutor(
  outputDirectory: string,
  entryPoint: string = 'workers/executor.ts',
): Promise<Metafile> {
  const { metafile } = await build({
    ...NODE_BUNDLE_OPTIONS,
    entryPoints: { executor: path.join(repositoryRoot, entryPoint) },
    outdir: outputDirectory,
    // Only the ES module build of the AWS SDK can be tree-shaken and can load its credential providers.
    mainFields: ['module', 'main'],
    minifyWhitespace: true,
    minifySyntax: true,
    // The OSS client imports this only with an option that Tiphys never sets.
    external: ['proxy-agent'],
    plugins: [googleLazyExportsPlugin],
  });
  await writeFile(path.join(outputDirectory, 'package.json'), '{"type":"module"}\n');
  for (const script of ['shim.sh', 'install-shim.sh', 'finish-inputs.sh']) {
    await copyFile(path.join(repositoryRoot, 'src/executor', script), path.join(outputDirectory, script));
  }
  return metafile;
}
