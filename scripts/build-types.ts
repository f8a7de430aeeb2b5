// Writes the library's type declarations. Each file is transpiled in isolation, which is much faster than compiling.
import { mkdir, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { API } from 'typescript/sync';

const libraryDirectory = path.resolve(import.meta.dirname, '../src/library');

export async function buildTypes(outputDirectory: string): Promise<void> {
  await mkdir(outputDirectory, { recursive: true });
  using compiler = new API();
  for (const name of ['index', 'types']) {
    const { outputText } = compiler.transpileDeclarationFromFile(path.join(libraryDirectory, `${name}.ts`));
    await writeFile(path.join(outputDirectory, `${name}.d.ts`), outputText);
  }
}
