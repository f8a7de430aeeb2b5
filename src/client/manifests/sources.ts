// Reads the manifest files that a command's arguments name.
import { createReadStream, readdirSync, readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { getErrorMessage } from '../../api/errors.ts';
import { MAX_FILE_BYTES } from '../../api/limits/maximums.ts';
import type { Source, SourceDiagnostic } from '../../spec/documents.ts';

const MANIFEST_PATTERN = /\.(ya?ml|json)$/i;
const STANDARD_INPUT = '-';

type SourcesResult = { sources: Source[]; diagnostics: SourceDiagnostic[] };

function checkSize(byteCount: number): void {
  if (byteCount > MAX_FILE_BYTES) throw new Error(`it is larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB`);
}

/** Enforces the size limit while reading, because the size of a pipe is unknown in advance. */
async function readStream(stream: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  for await (const chunk of stream) {
    byteCount += chunk.length;
    checkSize(byteCount);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function readBytes(file: string): Promise<Buffer> {
  if (file === STANDARD_INPUT) return readStream(process.stdin);
  const stats = statSync(file);
  checkSize(stats.size);
  return stats.isFile() ? readFileSync(file) : readStream(createReadStream(file));
}

/**
 * `paths` are files, directories or `-`. A directory expands recursively to its `.yaml`, `.yml` and `.json` files,
 * without following symlinks to directories. Each file is read once. A read error becomes a diagnostic.
 */
export async function readSources(paths: readonly string[]): Promise<SourcesResult> {
  const sources: Source[] = [];
  const diagnostics: SourceDiagnostic[] = [];
  const visitedPaths = new Set<string>();

  async function readPath(file: string, isDiscovered: boolean): Promise<void> {
    if (visitedPaths.has(path.resolve(file))) return;
    visitedPaths.add(path.resolve(file));
    try {
      if (file === STANDARD_INPUT || !statSync(file).isDirectory()) {
        const text = legacyHookDecode(await readBytes(file));
        sources.push({ file: file === STANDARD_INPUT ? 'stdin' : file, text, isDiscovered });
        return;
      }
      const entries = readdirSync(file, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
      for (const entry of entries) {
        const child = path.join(file, entry.name);
        const isManifest = MANIFEST_PATTERN.test(entry.name) && statSync(child, { throwIfNoEntry: false })?.isFile();
        if (entry.isDirectory() || isManifest) await readPath(child, true);
      }
    } catch (error) {
      const cause = getErrorMessage(error).replace(/^E[A-Z]+: ([^,]+),.*/s, '$1');
      diagnostics.push({ file, line: 1, column: 1, severity: 'error', message: `cannot be read: ${cause}` });
    }
  }

  for (const inputPath of paths) await readPath(inputPath, false);
  return { sources, diagnostics };
}
