// Writes a single gzip member whose blocks are compressed in parallel.
import { promisify } from 'node:util';
import zlib from 'node:zlib';
import { type Chunks, createBufferRing, MEBIBYTE, mapItemsInOrder, splitIntoBlocks } from '../chunks.ts';

const deflateRaw = promisify(zlib.deflateRaw);

const HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);
const EMPTY_FINAL_BLOCK = Buffer.from([3, 0]);
const BLOCK_BYTES = MEBIBYTE;
/** The size of Node's thread pool. */
const CONCURRENCY = 4;
const STORED_BLOCK_BYTES = 0xffff;
const SAMPLE_COUNT = 4;
const SAMPLE_BYTES = 1024;
const MAX_COMPRESSION_RATIO = 0.95;

/** If `level` is undefined, optimizes for speed: level 1, or level 0 for an incompressible block. */
export async function* gzip(chunks: Chunks, level: number | undefined): AsyncGenerator<Buffer> {
  let checksum = 0;
  let sizeBytes = 0;
  function compressBlock(block: Buffer): Promise<Buffer[]> {
    checksum = zlib.crc32(block, checksum);
    sizeBytes += block.length;
    return deflateBlock(block, level ?? (isCompressible(block) ? 1 : 0));
  }

  yield HEADER;
  const blocks = splitIntoBlocks(chunks, createBufferRing(CONCURRENCY, BLOCK_BYTES));
  for await (const segments of mapItemsInOrder(blocks, CONCURRENCY, compressBlock)) yield* segments;
  yield EMPTY_FINAL_BLOCK;
  const trailer = Buffer.alloc(8);
  trailer.writeUInt32LE(checksum, 0);
  trailer.writeUInt32LE(sizeBytes % 2 ** 32, 4);
  yield trailer;
}

/** The result ends on a byte boundary and has no final block, so results can be concatenated. */
async function deflateBlock(block: Buffer, level: number): Promise<Buffer[]> {
  if (level === 0) return encodeStoredBlocks(block);
  return [await deflateRaw(block, { level, finishFlush: zlib.constants.Z_SYNC_FLUSH, chunkSize: BLOCK_BYTES / 8 })];
}

/** RFC 1951, section 3.2.4. Bypassing zlib avoids two copies of the data. */
function encodeStoredBlocks(block: Buffer): Buffer[] {
  const segments: Buffer[] = [];
  for (let offset = 0; offset < block.length; offset += STORED_BLOCK_BYTES) {
    const data = block.subarray(offset, offset + STORED_BLOCK_BYTES);
    const header = Buffer.alloc(5);
    header.writeUInt16LE(data.length, 1);
    header.writeUInt16LE(data.length ^ 0xffff, 3);
    segments.push(header, data);
  }
  return segments;
}

function isCompressible(block: Buffer): boolean {
  if (block.length < BLOCK_BYTES) return true;
  const offsets = Array.from({ length: SAMPLE_COUNT }, (_, index) => (index * BLOCK_BYTES) / SAMPLE_COUNT);
  const sample = Buffer.concat(offsets.map((offset) => block.subarray(offset, offset + SAMPLE_BYTES)));
  const compressedSample = zlib.deflateRawSync(sample, { level: 1, windowBits: 12, memLevel: 6 });
  return compressedSample.length < sample.length * MAX_COMPRESSION_RATIO;
}

/** Passes each inflated chunk to `onChunk`. Throws if the stream is truncated or its checksum does not match. */
export async function gunzip(chunks: Chunks, onChunk: (chunk: Buffer) => void): Promise<void> {
  const inflater = zlib.createGunzip({ chunkSize: BLOCK_BYTES });
  let firstError: unknown;
  let resumeWriter = (): void => undefined;
  function handleError(error: unknown): void {
    firstError ??= error;
    resumeWriter();
  }
  function deliverChunk(chunk: Buffer): void {
    try {
      if (!firstError) onChunk(chunk);
    } catch (error) {
      handleError(error);
    }
  }
  async function waitForZlib(startOperation: (onDone: () => void) => void): Promise<void> {
    await new Promise<void>((resolve) => {
      resumeWriter = resolve;
      if (firstError) resolve();
      else startOperation(resolve);
    });
    if (firstError) throw firstError;
  }

  // Deferring `onChunk` lets zlib start on the next chunk first, so that the two run in parallel.
  inflater.on('data', (chunk: Buffer) => process.nextTick(deliverChunk, chunk));
  inflater.on('error', (error: Error) => handleError(new Error(`the archive is corrupt: ${error.message}`)));
  try {
    // The source reuses the chunk's buffer, so zlib must finish with it before the next chunk is read.
    for await (const chunk of chunks)
      await waitForZlib((onDone) => inflater.write(chunk, (error) => error || onDone()));
    await waitForZlib((onDone) => (inflater.readableEnded ? onDone() : inflater.end().once('end', onDone)));
  } finally {
    inflater.destroy();
  }
}

/** Inflates `head`, a prefix of a stream. Returns undefined if the stream is not gzip. */
export function inflatePrefix(head: Buffer): Buffer | undefined {
  try {
    return zlib.gunzipSync(head, { finishFlush: zlib.constants.Z_SYNC_FLUSH });
  } catch {
    return undefined;
  }
}
