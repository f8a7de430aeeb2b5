import { readlinkSync } from 'node:fs';
import { type EntryData, Header, type ParseEvent, Parser, Pax } from 'tar/core/raw';
import { getErrorMessage } from '../../api/errors.ts';
import { type Chunks, MEBIBYTE, readFileChunks, type UploadBody } from '../chunks.ts';
import type { OpenFile, TreeWriter } from '../tree-writer.ts';
import type { FileEntry } from '../walk.ts';
import { gunzip, gzip, inflatePrefix } from './gzip.ts';

const RECORD_BYTES = 512;
const ZEROS = Buffer.alloc(2 * RECORD_BYTES);
const ENTRY_TYPES = { file: 'File', directory: 'Directory', link: 'SymbolicLink' } as const;
/** An upper bound on the size of an entry's header, long name and padding. */
const ENTRY_OVERHEAD_BYTES = 12 * RECORD_BYTES;

/** A prefix of this length contains the gzip header and the first tar header. */
export const TARBALL_SNIFF_BYTES = 4096;

export function createTarball(entries: FileEntry[], compressionLevel: number | undefined): UploadBody {
  const tarBytes = entries.reduce((sum, entry) => sum + entry.sizeBytes + ENTRY_OVERHEAD_BYTES, ZEROS.length);
  return { maxBytes: Math.ceil(tarBytes * 1.01), read: (): Chunks => gzip(generateRecords(entries), compressionLevel) };
}

/** Stores each hard link as a regular file, because Argo does not unpack hard links. */
function* generateRecords(entries: FileEntry[]): Generator<Buffer> {
  const readBuffer = Buffer.allocUnsafe(MEBIBYTE / 4);
  for (const entry of entries) {
    yield* generateHeaderRecords(entry);
    if (entry.sizeBytes === 0) continue;
    yield* readFileChunks(entry.path, entry.sizeBytes, { readBuffer });
    yield ZEROS.subarray(0, (RECORD_BYTES - (entry.sizeBytes % RECORD_BYTES)) % RECORD_BYTES);
  }
  yield ZEROS;
}

function* generateHeaderRecords({ name, path, kind, sizeBytes, mode, mtime }: FileEntry): Generator<Buffer> {
  const linkpath = kind === 'link' ? readlinkSync(path) : undefined;
  const fields = { path: name, linkpath, size: sizeBytes, mtime };
  const record = Buffer.alloc(RECORD_BYTES);
  const header = new Header({ ...fields, type: ENTRY_TYPES[kind], mode: mode & 0o7777, uid: 0, gid: 0 });
  const needsPax = header.encode(record);
  if (needsPax) yield Buffer.from(new Pax(fields).encode());
  yield record;
}

/** Argo's rule for an input with no `archive`: only a tar inside gzip is unpacked. */
export function isTarball(head: Buffer): boolean {
  const header = inflatePrefix(head.subarray(0, TARBALL_SNIFF_BYTES));
  if (header === undefined || header.length < RECORD_BYTES) return false;
  try {
    return new Header(header).cksumValid;
  } catch {
    return false;
  }
}

export async function unpackTarball(chunks: Chunks, tree: TreeWriter): Promise<void> {
  let file: OpenFile | undefined;
  function closeFile(): void {
    const openFile = file;
    file = undefined;
    openFile?.close();
  }
  const parser = new Parser({ strict: true });
  function handleEvents(): void {
    for (let event = readEvent(parser); event; event = readEvent(parser)) {
      if (event.type === 'entry') file = unpackEntry(event.entry, tree);
      else if (event.type === 'body') file?.write(event.data);
      else closeFile();
    }
  }
  try {
    await gunzip(chunks, (chunk) => {
      parser.push(chunk);
      handleEvents();
    });
    parser.end();
    handleEvents();
  } finally {
    closeFile();
  }
}

function readEvent(parser: Parser): ParseEvent | undefined {
  try {
    return parser.next();
  } catch (error) {
    throw new Error(`the archive is corrupt: ${getErrorMessage(error)}`);
  }
}

/** Skips FIFOs and devices. */
function unpackEntry(entry: EntryData, tree: TreeWriter): OpenFile | undefined {
  const { type, path, linkpath = '', mode, mtime, ignore } = entry;
  if (ignore || type === 'SparseFile') throw new Error(`the archive's entry ${path} has the unsupported type ${type}`);
  if (type === 'File' || type === 'OldFile' || type === 'ContiguousFile') return tree.openFile(path, { mode, mtime });
  if (type === 'Directory') tree.addDirectory(path, mode);
  if (type === 'SymbolicLink') tree.addSymbolicLink(path, linkpath);
  if (type === 'Link') tree.addHardLink(path, linkpath);
  return undefined;
}
