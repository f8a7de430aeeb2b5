// Bundles the `tiphys` command and the library with their dependencies, which reduces startup time and memory.
import { chmod, copyFile, readFile } from 'node:fs/promises';
import { createRequire, isBuiltin } from 'node:module';
import path from 'node:path';
import { build, type Metafile, type Plugin } from 'esbuild';
import { googleLazyExportsPlugin, NODE_BUNDLE_OPTIONS } from './node-bundle.ts';

const repositoryRoot = path.resolve(import.meta.dirname, '..');
const temporalWorkerPath = createRequire(import.meta.url).resolve('@temporalio/worker');
const resolveFromTemporalWorker = createRequire(temporalWorkerPath).resolve;

const trimTemporalPlugin: Plugin = {
  name: 'trim-temporal',
  setup(builder): void {
    // The workflows are prebundled, so a worker needs neither webpack nor swc.
    builder.onLoad({ filter: /@temporalio\/worker\/lib\/workflow\/bundler\.js$/ }, () => ({ contents: '' }));
    // The native module stays in its own package, which contains a binary for each platform.
    builder.onResolve({ filter: /^\.\/common$/ }, ({ importer }) =>
      importer.endsWith('@temporalio/core-bridge/index.js')
        ? { path: '@temporalio/core-bridge/common.js', external: true }
        : undefined,
    );
  },
};

/** A worker thread inherits `execArgv`, and flags of a program that imports the library (`--input-type`) break it. */
const clearThreadFlagsPlugin: Plugin = {
  name: 'clear-thread-flags',
  setup(builder): void {
    builder.onLoad({ filter: /@temporalio\/worker\/lib\/workflow\/threaded-vm\.js$/ }, async ({ path: file }) => {
      const source = await readFile(file, 'utf8');
      const call = "Worker(require.resolve('./workflow-worker-thread')";
      if (!source.includes(call)) throw new Error(`${file} no longer contains ${call}`);
      return { contents: source.replace(call, `${call}, { execArgv: [] }`) };
    });
  },
};

/** Unlike Node, esbuild gives a CommonJS library only a default export when it is imported lazily. */
const lazyExportsPlugin: Plugin = {
  name: 'name-lazy-exports',
  setup(builder): void {
    builder.onResolve({ filter: /^[^.]/ }, ({ path: library, kind, importer }) => {
      const isOwnDynamicImport = kind === 'dynamic-import' && !importer.includes('node_modules');
      return isOwnDynamicImport && !isBuiltin(library) && !library.endsWith('.json')
        ? { path: library, namespace: 'lazy' }
        : undefined;
    });
    builder.onLoad({ filter: /./, namespace: 'lazy' }, async ({ path: library }) => {
      const names = Object.keys(await import(library)).filter((name) => /^\w+$/.test(name));
      return { contents: `export { ${names.join()} } from '${library}';`, resolveDir: repositoryRoot };
    });
  },
};

/** Every chunk is written directly to `outputDirectory`, so that code finds other files beside `import.meta.url`. */
export async function buildCommand(outputDirectory: string): Promise<Metafile> {
  const { metafile } = await build({
    ...NODE_BUNDLE_OPTIONS,
    absWorkingDir: repositoryRoot,
    entryPoints: {
      tiphys: 'workers/tiphys.ts',
      'temporal-sandbox': 'workers/temporal-sandbox.ts',
      library: 'src/library/index.ts',
      // Temporal's worker looks for these two beside its own code.
      'workflow-worker-thread': resolveFromTemporalWorker('./workflow/workflow-worker-thread.js'),
      'workflow-log-interceptor': resolveFromTemporalWorker('./workflow-log-interceptor.js'),
    },
    outdir: outputDirectory,
    // The PostgreSQL client imports this only with an option that Tiphys never sets.
    external: ['pg-native'],
    plugins: [trimTemporalPlugin, clearThreadFlagsPlugin, lazyExportsPlugin, googleLazyExportsPlugin],
    logOverride: { 'require-resolve-not-external': 'silent' },
  });
  await copyFile(
    resolveFromTemporalWorker('source-map/lib/mappings.wasm'),
    path.join(outputDirectory, 'mappings.wasm'),
  );
  await chmod(path.join(outputDirectory, 'tiphys.js'), 0o755);
  return metafile;
}
