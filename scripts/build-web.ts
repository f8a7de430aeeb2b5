// Bundles the page that `tiphys ui` serves.
import path from 'node:path';
import { build, type Metafile } from 'esbuild';

const pageDirectory = path.resolve(import.meta.dirname, '../src/web/page');

export async function buildWeb(outputDirectory: string): Promise<Metafile> {
  const { metafile } = await build({
    entryPoints: ['main.tsx', 'styles/style.css', 'index.html', 'icon.svg'].map((file) =>
      path.join(pageDirectory, file),
    ),
    entryNames: '[name]',
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: outputDirectory,
    bundle: true,
    minify: true,
    format: 'esm',
    metafile: true,
    logLevel: 'warning',
  });
  return metafile;
}
