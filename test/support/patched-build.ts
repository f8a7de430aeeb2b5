import { cp, readdir, readFile, symlink, writeFile } from 'node:fs/promises';
import path from 'node:path';

/** Copies a build into `outputDirectory` and applies `edits` to its code. @throws if a pattern matches nothing. */
export async function createPatchedBuild(
  distDirectory: string,
  outputDirectory: string,
  edits: [RegExp, string][],
): Promise<string> {
  const patchedDirectory = path.join(outputDirectory, 'dist');
  await cp(distDirectory, patchedDirectory, {
    recursive: true,
    filter: (source) => path.basename(source) !== 'executor',
  });
  await symlink(path.resolve(import.meta.dirname, '../../node_modules'), path.join(outputDirectory, 'node_modules'));
  await writeFile(path.join(outputDirectory, 'package.json'), '{"type":"module"}');
  const unmatchedEdits = new Set(edits);
  for (const name of (await readdir(patchedDirectory)).filter((file) => file.endsWith('.js'))) {
    let code = await readFile(path.join(patchedDirectory, name), 'utf8');
    for (const edit of edits) {
      // The workflow bundle has its whitespace minified.
      const pattern = new RegExp(edit[0].source.replaceAll(' ', '\\s*'), edit[0].flags);
      if (pattern.test(code)) unmatchedEdits.delete(edit);
      code = code.replace(pattern, edit[1]);
    }
    await writeFile(path.join(patchedDirectory, name), code);
  }
  if (unmatchedEdits.size > 0)
    throw new Error(`the build has no match for ${[...unmatchedEdits].map(([pattern]) => pattern)}`);
  return patchedDirectory;
}
