// Parses manifest text into objects that can map a field path to its source position.
import { isRecord, type Path } from '../api/json/values.ts';
import { type ExpandedSize, loadDocument, splitDocuments, UnquotedTagError, YamlError } from '../api/yaml/parse.ts';
import type { Severity } from './diagnostics.ts';
import { createLineFinder, findDuplicateKeys, findOffset, parseSourceTree, type SourceNode } from './positions.ts';

export interface Source {
  file: string;
  text: string;
  /** Discovered in a directory rather than named by the user, so it may not be a manifest. */
  isDiscovered?: boolean;
}

export interface Position {
  file: string;
  line: number;
  column: number;
}

export interface SourceDiagnostic extends Position {
  severity: Severity;
  message: string;
  /** The nearest match for a misspelled name, which `message` also contains. */
  suggestion?: string;
}

export interface Manifest {
  /** Not decoded, and of any kind. */
  object: Record<string, unknown>;
  /** Returns the position of the value at `path`, of `excerpt` within it, or else of its nearest ancestor. */
  getPosition(path: Path, excerpt?: string): Position;
}

export const ARGO_KINDS = [
  'Workflow',
  'WorkflowTemplate',
  'ClusterWorkflowTemplate',
  'CronWorkflow',
  'WorkflowEventBinding',
] as const;

const ARGO_KIND_PATTERN = new RegExp(`kind["']?\\s*:\\s*["']?(${ARGO_KINDS.join('|')})\\b`);
const DUPLICATE_KEY_REASON = 'duplicated mapping key';

/** Text that copying from a web page adds. The parser fails later, with a message that does not name the cause. */
const PASTE_ERRORS = [
  { pattern: /^```/m, cause: 'a Markdown fence (```) is not part of YAML' },
  { pattern: /(?<=^|[ :-])\u00A0/m, cause: 'a no-break space (U+00A0) is used instead of a space' },
];

/** Expands a `kind: List` or a bare list into its items. */
function listObjects(value: unknown): { object: unknown; prefix: Path }[] {
  if (Array.isArray(value)) return value.map((object, index) => ({ object, prefix: [index] }));
  if (!isRecord(value) || !String(value.kind).endsWith('List') || !Array.isArray(value.items)) {
    return [{ object: value, prefix: [] }];
  }
  return value.items.map((object, index) => ({ object, prefix: ['items', index] }));
}

function loadWithDuplicateCheck(text: string, expansion: ExpandedSize): { value: unknown; hasDuplicates: boolean } {
  try {
    return { value: loadDocument(text, { uniqueKeys: true, expansion }), hasDuplicates: false };
  } catch (error) {
    if (!(error instanceof YamlError) || error.reason !== DUPLICATE_KEY_REASON) throw error;
    return { value: loadDocument(text, { expansion }), hasDuplicates: true };
  }
}

/** Returns the objects that parse, and appends parse errors to `diagnostics`. */
export function readManifests(source: Source, diagnostics: SourceDiagnostic[]): Manifest[] {
  const stream = source.text.replace(/^\uFEFF/, '');
  const findLine = createLineFinder(stream);
  const expansion = { valueCount: 0, characterCount: 0 };
  return splitDocuments(stream).flatMap(({ text, offset: documentOffset }) => {
    let sourceTree: SourceNode | undefined;
    const toPosition = (offset: number): Position => ({ file: source.file, ...findLine(documentOffset + offset) });
    const getPathOffset = (path: Path, excerpt?: string): number => {
      sourceTree ??= parseSourceTree(text);
      return findOffset(text, sourceTree, path, excerpt);
    };
    const reportAtOffset = (offset: number, message: string, isError: boolean): void => {
      diagnostics.push({ ...toPosition(offset), severity: isError ? 'error' : 'warning', message });
    };
    const reportInvalidYaml = (offset: number, reason: string): void =>
      reportAtOffset(offset, `invalid YAML: ${reason}`, !source.isDiscovered || ARGO_KIND_PATTERN.test(text));

    if (text.includes('\uFFFD')) reportInvalidYaml(text.indexOf('\uFFFD'), 'the text is not valid UTF-8');
    try {
      const { value, hasDuplicates } = loadWithDuplicateCheck(text, expansion);
      for (const { key, offset } of hasDuplicates ? findDuplicateKeys(text, parseSourceTree(text)) : []) {
        reportAtOffset(offset, `duplicate key "${key}"`, ARGO_KIND_PATTERN.test(text));
      }
      return listObjects(value).flatMap(({ object, prefix }) => {
        const getPosition = (path: Path, excerpt?: string): Position =>
          toPosition(getPathOffset([...prefix, ...path], excerpt));
        return isRecord(object) ? [{ object, getPosition }] : [];
      });
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      const pasteError = PASTE_ERRORS.find(({ pattern }) => pattern.test(text));
      if (pasteError) reportAtOffset(text.search(pasteError.pattern), pasteError.cause, false);
      const offset = error instanceof UnquotedTagError ? getPathOffset(error.path, '{{') : error.offset;
      reportInvalidYaml(offset, error.reason);
      return [];
    }
  });
}
