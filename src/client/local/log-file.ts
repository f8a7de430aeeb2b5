import { type FileHandle, open } from 'node:fs/promises';
import { StringDecoder } from 'node:string_decoder';

const BLOCK_BYTES = 64 * 1024;
const LINE_FEED = 0x0a;

/** Reads backwards, so the cost is proportional to `lineCount` rather than the file size. */
async function findTailOffset(file: FileHandle, lineCount: number): Promise<number> {
  const { size } = await file.stat();
  if (lineCount === 0) return size;
  const block = Buffer.alloc(BLOCK_BYTES);
  let remainingLines = lineCount;
  // A trailing line feed does not start a line.
  for (let endOffset = size - 1; endOffset > 0; endOffset -= BLOCK_BYTES) {
    const startOffset = Math.max(0, endOffset - BLOCK_BYTES);
    const { bytesRead } = await file.read(block, 0, endOffset - startOffset, startOffset);
    for (let index = bytesRead - 1; index >= 0; index--) {
      if (block[index] === LINE_FEED && --remainingLines === 0) return startOffset + index + 1;
    }
  }
  return 0;
}

/** Calls `waitForData` at EOF. When that returns false, reads what was appended meanwhile and returns. */
export async function* readLogFile(
  path: string,
  tailLines: number | undefined,
  waitForData: () => Promise<boolean>,
): AsyncGenerator<string> {
  const file = await open(path);
  const [block, decoder] = [Buffer.alloc(BLOCK_BYTES), new StringDecoder()];
  try {
    let position = tailLines === undefined ? 0 : await findTailOffset(file, tailLines);
    for (let isGrowing = true; ;) {
      const { bytesRead } = await file.read(block, 0, BLOCK_BYTES, position);
      position += bytesRead;
      if (bytesRead > 0) yield decoder.write(block.subarray(0, bytesRead));
      else if (isGrowing) isGrowing = await waitForData();
      else return yield decoder.end();
    }
  } finally {
    await file.close();
  }
}
