import { constants, readlinkSync } from 'node:fs';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { crc32, createInflateRaw, inflateRawSync } from 'node:zlib';
import yauzl from 'yauzl';
import ZipStream from 'zip-stream';
import { getErrorMessage } from '../../api/errors.ts';
import { type Chunks, copyChunks, MEBIBYTE, readFileChunks, toReadable, type UploadBody } from '../chunks.ts';
import type { TreeWriter } from '../tree-writer.ts';
import type { FileEntry } from '../walk.ts';

/** An upper bound on the size of an entry's two headers, each with a long name. */
const ENTRY_OVERHEAD_BYTES = 10_000;
const MAX_LINK_TARGET_BYTES = 4096;
const UNIX_HOST_SYSTEM = 3;
const METHOD_STORED = 0;
const ENTRY_TYPES = { file: 'file', directory: 'directory', link: 'symlink' } as const;

export function createZip(entries: FileEntry[]): UploadBody {
  const storedBytes = entries.reduce((sum, entry) => sum + entry.sizeBytes + ENTRY_OVERHEAD_BYTES, 0);
  return { maxBytes: Math.ceil(storedBytes * 1.01), read: (): Chunks => createZipStream(entries) };
}

function createZipStream(entries: FileEntry[]): Chunks {
  // Optimizes for speed, as for a tarball.
  const archive = new ZipStream({ level: 1 });
  async function addEntries(): Promise<void> {
    for (const entry of entries) await addEntry(archive, entry);
    archive.finalize();
  }
  addEntries().catch((error: Error) => archive.destroy(error));
  return archive;
}

function addEntry(archive: ZipStream, { kind, name, path, sizeBytes, mode, mtime }: FileEntry): Promise<void> {
  return new Promise((resolve, reject) => {
    const linkname = kind === 'link' ? readlinkSync(path) : undefined;
    const content = kind === 'file' ? toReadable(readFileChunks(path, sizeBytes)) : null;
    const attributes = { type: ENTRY_TYPES[kind], name, linkname, mode, date: mtime };
    archive.entry(content?.on('error', reject), attributes, (error) => (error ? reject(error) : resolve()));
  });
}

/** Takes a file instead of a stream, because a zip's central directory is at its end. */
export async function unpackZip(archivePath: string, tree: TreeWriter): Promise<void> {
  // Names are decoded here because yauzl rejects the absolute name that Argo writes for a single file.
  const archive = await yauzl.openPromise(archivePath, { decodeStrings: false }).catch((error: unknown) => {
    throw new Error(`the archive is corrupt: ${getErrorMessage(error)}`);
  });
  try {
    for await (const entry of archive.eachEntry()) {
      const { fileDataStart: startOffset } = await archive.readLocalFileHeaderPromise(entry, { minimal: true });
      await unpackEntry(entry, readFileChunks(archivePath, entry.compressedSize, { startOffset }), tree);
    }
  } finally {
    archive.close();
  }
}

async function unpackEntry(entry: yauzl.Entry, rawChunks: Iterable<Buffer>, tree: TreeWriter): Promise<void> {
  const name = entry.fileNameRaw.toString();
  const mode = (entry.versionMadeBy >> 8 === UNIX_HOST_SYSTEM && entry.externalFileAttributes >>> 16) || undefined;
  if (name.endsWith('/')) return tree.addDirectory(name, mode);
  if (!entry.canDecodeFileData()) throw new Error(`${name} is encrypted, or its compression method is not deflate`);
  const chunks = verifyEntry(inflateEntry(entry, rawChunks), name, entry);
  const isLink = ((mode ?? 0) & constants.S_IFMT) === constants.S_IFLNK;
  if (isLink && entry.uncompressedSize <= MAX_LINK_TARGET_BYTES) tree.addSymbolicLink(name, await text(chunks));
  else await tree.addFile(name, chunks, { mode, mtime: entry.getLastModDate() });
}

/** Bypasses yauzl's streams, which make one thread pool call per 16 KiB and are several times slower. */
function inflateEntry(entry: yauzl.Entry, rawChunks: Iterable<Buffer>): Chunks {
  if (entry.compressionMethod === METHOD_STORED || entry.compressedSize === 0) return rawChunks;
  if (Math.max(entry.compressedSize, entry.uncompressedSize) <= MEBIBYTE) {
    const deflatedBytes = Buffer.concat(Array.from(rawChunks, (chunk) => Buffer.from(chunk)));
    return [inflateRawSync(deflatedBytes, { maxOutputLength: MEBIBYTE })];
  }
  // The returned stream emits any error, so the callback ignores it.
  return pipeline(copyChunks(rawChunks), createInflateRaw({ chunkSize: MEBIBYTE }), () => undefined);
}

async function* verifyEntry(chunks: Chunks, name: string, entry: yauzl.Entry): AsyncGenerator<Buffer> {
  let [checksum, sizeBytes] = [0, 0];
  for await (const chunk of chunks) {
    sizeBytes += chunk.length;
    if (sizeBytes > entry.uncompressedSize)
      throw new Error(`the archive is corrupt: ${name} exceeds its declared size`);
    checksum = crc32(chunk, checksum);
    yield chunk;
  }
  if (checksum !== entry.crc32) throw new Error(`the archive is corrupt: ${name} has an invalid checksum`);
}
