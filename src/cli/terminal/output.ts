// Command output. Results go to stdout, and everything else to stderr.
import { ClusterError } from '../../api/cluster.ts';
import { UserError } from '../../api/errors.ts';
import { stringifyExactJson, unwrapLargeInteger } from '../../api/json/large-integers.ts';
import { type Colors, createColors } from './colors.ts';
import { sanitizeText } from './text.ts';

const COLUMN_GAP = '   ';

export type DataFormat = 'json' | 'yaml';
export type OutputFlags = { output?: DataFormat };
type CellColorizer = (cell: string, rowIndex: number, columnIndex: number) => string;

export function isDataFormat(format: string | undefined): format is DataFormat {
  return format === 'json' || format === 'yaml';
}

export function isTerminal(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && process.env.TERM !== 'dumb';
}

export function getColors(stream: NodeJS.WriteStream, isEnabled: boolean = true): Colors {
  return createColors(isEnabled && isTerminal(stream) && !process.env.NO_COLOR);
}

/** `lines` must be sanitized. Resolves when they are flushed, which applies backpressure. */
export async function printLines(lines: string[]): Promise<void> {
  if (lines.length > 0) await new Promise((resolve) => process.stdout.write(`${lines.join('\n')}\n`, resolve));
}

/** Also escapes DEL and the C1 controls, which JSON allows unescaped and some terminals interpret. */
function toEscapedJson(value: unknown): string {
  const escapeControl = (control: string): string => `\\u00${control.charCodeAt(0).toString(16)}`;
  return stringifyExactJson(value, 2).replace(/[\u007f-\u009f]/g, escapeControl);
}

export async function printObject(value: unknown, format: DataFormat): Promise<void> {
  if (format === 'json') return printLines([toEscapedJson(value)]);
  const { DEFAULT_SCHEMA, dump, Type } = await import('js-yaml');
  const largeInteger = new Type('!integer', {
    kind: 'scalar',
    resolve: (): boolean => false,
    predicate: (item: unknown): boolean => unwrapLargeInteger(item) !== undefined,
    represent: (item: unknown): string => String(unwrapLargeInteger(item)),
  });
  const schema = DEFAULT_SCHEMA.extend({ implicit: [largeInteger] });
  return printLines([dump(value, { schema, lineWidth: -1, noRefs: true, skipInvalid: true }).slice(0, -1)]);
}

/** Prints one item at a time, because the whole list may exceed the maximum string length. */
export async function printList(items: AsyncIterable<unknown>, format: DataFormat): Promise<void> {
  let previousJson: string | undefined;
  let isEmpty = true;
  for await (const item of items) {
    isEmpty = false;
    if (format === 'yaml') await printObject([item], format);
    else {
      await printLines([previousJson === undefined ? '[' : `${previousJson},`]);
      previousJson = toEscapedJson([item]).slice('[\n'.length, -'\n]'.length);
    }
  }
  await printLines(isEmpty ? ['[]'] : previousJson === undefined ? [] : [previousJson, ']']);
}

export function printNotice(message: string): void {
  process.stderr.write(`${getColors(process.stderr).dim(sanitizeText(message))}\n`);
}

/** Prints a UserError or ClusterError and sets the exit code, without exiting. Rethrows any other error as a bug. */
export function reportError(error: unknown): void {
  if (!(error instanceof UserError || error instanceof ClusterError)) throw error;
  process.stderr.write(`tiphys: ${error.message.split('\n').map(sanitizeText).join('\n')}\n`);
  process.exitCode = 1;
}

/** Pads every column except the last. `colorCell` is applied after the widths are computed. */
export function formatTable(rows: string[][], colorCell: CellColorizer = (cell) => cell): string[] {
  const cells = rows.map((row) => row.map((cell) => sanitizeText(cell).replaceAll('\t', ' ')));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((maxWidth, row) => Math.max(maxWidth, row[column]?.length ?? 0), 0),
  );
  return cells.map((row, index) => {
    const paddedCells = row.map(
      (cell, column) => colorCell(cell, index, column) + ' '.repeat((widths[column] ?? 0) - cell.length),
    );
    return paddedCells.join(COLUMN_GAP).trimEnd();
  });
}
