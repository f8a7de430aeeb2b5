// Bundles the code that runs in Temporal's sandbox.
import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { type BundleOptions, bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { transform } from 'esbuild';

const sourceDirectory = path.resolve(import.meta.dirname, '../src/temporal');
const SOURCE_MAP_PREFIX = '//# sourceMappingURL=data:application/json;base64,';
const EMPTY_SOURCE_MAP = { version: 3, file: 'workflows.js', sources: [], names: [], mappings: '' };

/** The SDK compiles for ES2017, which turns each object spread into slow helper calls. */
const setModernTarget: BundleOptions['webpackConfigHook'] = (config) => {
  for (const { use } of (config.module?.rules ?? []) as { use: { options?: { jsc: { target: string } } } }[])
    if (use.options) use.options.jsc.target = 'es2022';
  return config;
};

/** Returns the paths of the bundled source files. */
async function writeBundle(outputFile: string, options: BundleOptions): Promise<string[]> {
  const { code } = await bundleWorkflowCode({
    ...options,
    logger: new DefaultLogger('ERROR'),
    webpackConfigHook: setModernTarget,
  });
  // A worker holds several copies of the bundle, so comments are removed and the required source map is empty.
  const minified = await transform(code.slice(0, code.lastIndexOf('//# sourceMappingURL=')), {
    minifyWhitespace: true,
    legalComments: 'none',
    lineLimit: 1000,
    // The worker reads the SDK's version from the first line.
    banner: code.slice(0, code.indexOf('\n')),
    footer: SOURCE_MAP_PREFIX + Buffer.from(JSON.stringify(EMPTY_SOURCE_MAP)).toString('base64'),
  });
  await writeFile(outputFile, minified.code);
  return code.match(/(?<=^\/\*\*\*\/ ")[^"]+/gm) ?? [];
}

/** Returns the paths of the bundled source files. */
export async function buildWorkflows(outputDirectory: string): Promise<string[]> {
  const sourceFiles = await Promise.all([
    writeBundle(path.join(outputDirectory, 'workflows.js'), {
      workflowsPath: path.join(sourceDirectory, 'workflows/index.ts'),
      failureConverterPath: path.join(sourceDirectory, 'codec/failure-converter.ts'),
      workflowInterceptorModules: [path.join(sourceDirectory, 'workflows/visibility/interceptors.ts')],
      preloadModules: [path.join(sourceDirectory, 'workflows/preload.ts')],
    }),
    writeBundle(path.join(outputDirectory, 'step-workflow.js'), {
      workflowsPath: path.join(sourceDirectory, 'steps/workflow.ts'),
      payloadConverterPath: path.join(sourceDirectory, 'steps/payload-converter.ts'),
      preloadModules: [path.join(sourceDirectory, 'steps/preload.ts')],
    }),
  ]);
  return sourceFiles.flat();
}
