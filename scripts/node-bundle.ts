import { createRequire } from 'node:module';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import type { BuildOptions, Plugin } from 'esbuild';

/** Google's SDK imports these CommonJS libraries lazily, for which esbuild would provide only a default export. */
export const googleLazyExportsPlugin: Plugin = {
  name: 'name-google-lazy-exports',
  setup(builder): void {
    builder.onResolve({ filter: /^(https-proxy-agent|mime|p-limit)$/ }, ({ path: library, kind, importer }) =>
      kind === 'dynamic-import'
        ? { path: library, namespace: 'google', pluginData: createRequire(importer).resolve(library) }
        : undefined,
    );
    builder.onLoad({ filter: /./, namespace: 'google' }, async ({ pluginData: file }) => {
      const names = Object.keys(await import(pathToFileURL(file).href)).filter((name) => /^[a-z]+$/i.test(name));
      return { contents: `export { ${names.join()} } from ${JSON.stringify(file)};`, resolveDir: path.dirname(file) };
    });
  },
};

/** Shared by the command's and the executor's bundles. Each dynamic import becomes a lazily loaded chunk. */
export const NODE_BUNDLE_OPTIONS = {
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node26',
  // Bundled CommonJS libraries expect these three names.
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
  },
  define: { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' },
  metafile: true,
  logLevel: 'warning',
} as const satisfies BuildOptions;
