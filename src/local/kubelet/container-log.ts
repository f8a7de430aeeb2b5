import { closeSync, mkdirSync, openSync, writeSync } from 'node:fs';
import path from 'node:path';
import { StringDecoder } from 'node:string_decoder';

/** A longer line is split, so that output with no newline cannot exhaust memory. */
const MAX_LINE_LENGTH = 16 * 1024;

type Stream = 'stdout' | 'stderr';

/** Appends a container's output to a file, and passes complete lines to `onLines`. */
export class ContainerLog {
  readonly #descriptor: number;
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  readonly #partialLines = { stdout: '', stderr: '' };
  private readonly onLines: (lines: string[]) => void;

  constructor(file: string, onLines: (lines: string[]) => void) {
    this.onLines = onLines;
    mkdirSync(path.dirname(file), { recursive: true });
    this.#descriptor = openSync(file, 'a');
  }

  write(stream: Stream, bytes: Buffer): void {
    writeSync(this.#descriptor, bytes);
    const lines = (this.#partialLines[stream] + this.#decoders[stream].write(bytes)).split('\n');
    const partialLine = lines.at(-1) ?? '';
    this.#partialLines[stream] = partialLine.length < MAX_LINE_LENGTH ? (lines.pop() ?? '') : '';
    if (lines.length > 0) this.onLines(lines);
  }

  close(): void {
    closeSync(this.#descriptor);
    const remainingLines = Object.values(this.#partialLines).filter(Boolean);
    if (remainingLines.length > 0) this.onLines(remainingLines);
  }
}
