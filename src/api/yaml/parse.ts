// Parses YAML as Argo does. js-yaml 4 shares go-yaml's tolerance for under-indented quotes and lists.
// js-yaml 5 and other strict parsers reject them, even a closing bracket that is indented as far as its key.

import { FAILSAFE_SCHEMA, type LoadOptions, load, Type, YAMLException } from 'js-yaml';
import { UserError } from '../errors.ts';
import { wrapLargeInteger } from '../json/large-integers.ts';
import { setOwnValue } from '../json/values.ts';
import { MAX_CHARACTERS, MAX_NESTING_DEPTH, MAX_VALUE_COUNT } from '../limits/maximums.ts';
import { resolvePlainScalar } from './scalar.ts';

export const NESTING_LIMIT_MESSAGE = `nesting exceeds the limit of ${MAX_NESTING_DEPTH} levels`;
const SIZE_LIMIT_MESSAGE = `the file expands past the limit of ${MAX_VALUE_COUNT} values or ${MAX_CHARACTERS} characters`;
const PARSER_LIMITS = { maxDepth: MAX_NESTING_DEPTH, maxTotalMergeKeys: MAX_VALUE_COUNT };

const REASON_REPLACEMENTS = [
  ['nesting exceeded', NESTING_LIMIT_MESSAGE],
  ['end of the stream or a document separator', 'unexpected text; check the indentation and colons up to here'],
] as const;

/** js-yaml's string for a key that is itself a map, as in an unquoted `{{tag}}`. */
const MAP_AS_KEY = '[object Object]';

/** Invalid YAML. `offset` counts from the start of the document. */
export class YamlError extends UserError {
  readonly reason: string;
  readonly offset: number;

  constructor(reason: string, offset: number = 0, positionSuffix: string = '') {
    super(reason + positionSuffix);
    this.reason = reason;
    this.offset = offset;
  }
}

const CORE_TAG = 'tag:yaml.org,2002:';
const isTyped = (text: string | null): boolean => text === null || resolvePlainScalar(text) !== text;
const constructScalar = (text: string | null): unknown => resolvePlainScalar(text ?? '');
const decodeBase64 = (text: string): string =>
  new TextDecoder().decode(Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0)));

const schema = FAILSAFE_SCHEMA.extend({
  implicit: [
    new Type('!plain', { kind: 'scalar', resolve: isTyped, construct: constructScalar }),
    new Type(`${CORE_TAG}merge`, { kind: 'scalar', resolve: (text: unknown): boolean => text === '<<' }),
  ],
  explicit: [
    ...['null', 'bool', 'int', 'float'].map(
      (name) => new Type(CORE_TAG + name, { kind: 'scalar', resolve: isTyped, construct: constructScalar }),
    ),
    new Type(`${CORE_TAG}binary`, {
      kind: 'scalar',
      resolve: (text: unknown): boolean => typeof text === 'string' && /^[\w+/=\s]*$/.test(text),
      construct: decodeBase64,
    }),
    // Any other tag is ignored.
    ...(['scalar', 'sequence', 'mapping'] as const).map((kind) => new Type('', { kind, multi: true })),
  ],
});

/** The cumulative size of a file's documents, with aliases expanded. */
export interface ExpandedSize {
  valueCount: number;
  characterCount: number;
}

/** Aliases share their values, so a short text can expand without bound. */
function checkExpandedSize(value: unknown, size: ExpandedSize, depth: number): void {
  if (typeof value === 'string') size.characterCount += value.length;
  if (depth > MAX_NESTING_DEPTH) throw new YamlError(NESTING_LIMIT_MESSAGE);
  if (++size.valueCount > MAX_VALUE_COUNT || size.characterCount > MAX_CHARACTERS)
    throw new YamlError(SIZE_LIMIT_MESSAGE);
  if (typeof value !== 'object' || value === null) return;
  for (const child of Object.values(value)) checkExpandedSize(child, size, depth + 1);
}

/** The parser returns a `bigint`, because it cannot use an object as a key. Collections are mutated. */
function wrapLargeIntegers(value: unknown): unknown {
  if (typeof value === 'bigint') return wrapLargeInteger(value);
  if (typeof value !== 'object' || value === null) return value;
  for (const [key, child] of Object.entries(value))
    setOwnValue(value as Record<string, unknown>, key, wrapLargeIntegers(child));
  return value;
}

interface DocumentOptions {
  /** Rejects a duplicate key. Otherwise the last one takes precedence. */
  uniqueKeys?: boolean;
  listener?: LoadOptions['listener'];
  expansion?: ExpandedSize;
}

/** @throws YamlError */
export function loadDocument(text: string, { uniqueKeys, listener, expansion }: DocumentOptions = {}): unknown {
  const options = { schema, listener, json: !uniqueKeys, ...PARSER_LIMITS };
  let value: unknown;
  try {
    value = load(text, options) ?? null;
  } catch (error) {
    // Decoding a `!!binary` throws other types of error.
    if (!(error instanceof YAMLException)) throw new YamlError(String(error));
    const { mark, reason } = error;
    const [, message = reason] = REASON_REPLACEMENTS.find(([prefix]) => reason.startsWith(prefix)) ?? [];
    throw new YamlError(message, mark?.position ?? 0, mark && ` at line ${mark.line + 1}, column ${mark.column + 1}`);
  }
  checkExpandedSize(value, expansion ?? { valueCount: 0, characterCount: 0 }, 0);
  if (/\d\w{13}/.test(text)) value = wrapLargeIntegers(value);
  const keyPath = text.includes('{') ? findMapKeyPath(value) : undefined;
  if (keyPath) throw new UnquotedTagError(keyPath);
  return value;
}

/** YAML parses a value that starts with `{{` as a map whose key is a map, which JSON cannot represent. */
export class UnquotedTagError extends YamlError {
  readonly path: string[];

  constructor(path: string[]) {
    super('a value that starts with {{ must be put in quotes', 0, ` (at ${path.join('.')})`);
    this.path = path;
  }
}

function findMapKeyPath(value: unknown): string[] | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  if (Object.hasOwn(value, MAP_AS_KEY)) return [];
  for (const [key, child] of Object.entries(value)) {
    const path = findMapKeyPath(child);
    if (path) return [key, ...path];
  }
  return undefined;
}

/** Splits `stream` at its `---` lines, so that an invalid document does not hide the next. Omits empty documents. */
export function splitDocuments(stream: string): { text: string; offset: number }[] {
  const startOffsets = [0, ...Array.from(stream.matchAll(/(?<=[\r\n])---(?=\s|$)/g), (marker) => marker.index)];
  return startOffsets
    .map((offset, index) => ({ text: stream.slice(offset, startOffsets[index + 1]), offset }))
    .filter(({ text }) => /^(?:---[ \t]|(?!---|%))[ \t]*[^\s#]|^---\S/m.test(text));
}

/** Returns null for empty text. Throws YamlError, whose message counts lines from the start of `stream`. */
export function loadFirstDocument(stream: string): unknown {
  const [firstDocument] = splitDocuments(stream);
  if (!firstDocument) return null;
  const blankLines = stream.slice(0, firstDocument.offset).replace(/[^\r\n]/g, '');
  return loadDocument(blankLines + firstDocument.text);
}

/** Returns null for empty text. Throws UserError unless `text` is one YAML or JSON document. */
export function parseYaml(text: string): unknown {
  if (splitDocuments(text).length > 1) throw new UserError('expected one YAML document, but found more');
  return loadFirstDocument(text);
}
