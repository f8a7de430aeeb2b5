// Parses and lints manifest text, and gives each diagnostic a source position. Used by `tiphys lint` and `tiphys run`.

import { isRecord } from '../api/json/values.ts';
import type { WorkflowBudget } from '../api/limits/budget.ts';
import { describeDiagnostic } from './diagnostics.ts';
import { type LintDiagnostic, lintObjects } from './lint.ts';
import { type Manifest, readManifests, type Source, type SourceDiagnostic } from './manifests.ts';

export type { Manifest, Source, SourceDiagnostic };

export interface Documents {
  /** Every object of any kind, in source order. */
  manifests: Manifest[];
  /** Sorted by file and line. Only a `severity` of `error` makes the input invalid. */
  diagnostics: SourceDiagnostic[];
}

function describeObject({ kind, metadata }: Record<string, unknown>): string {
  const name = isRecord(metadata) ? (metadata.name ?? metadata.generateName) : undefined;
  return name === undefined ? `a ${kind}` : `${kind} '${name}'`;
}

/** An error in a template is reported once for the template, and again for each caller. This keeps the first. */
function deduplicateDiagnostics(diagnostics: LintDiagnostic[]): LintDiagnostic[] {
  const keysByRoot = new Map<object, Set<string>>();
  const { direct = [], indirect = [] } = Object.groupBy(diagnostics, ({ caller }) => (caller ? 'indirect' : 'direct'));
  return [...direct, ...indirect].filter(({ root, path, message, severity }) => {
    const keys = keysByRoot.getOrInsertComputed(root, () => new Set());
    const key = `${severity} ${path.join('.')} ${message}`;
    return !keys.has(key) && keys.add(key);
  });
}

/** `transformObject` may mutate each object before it is checked, as `tiphys run` does to apply `-p`. */
export function checkDocuments(
  sources: readonly Source[],
  transformObject?: (object: Record<string, unknown>) => void,
  budget?: WorkflowBudget,
): Documents {
  const diagnostics: SourceDiagnostic[] = [];
  const manifests = sources.flatMap((source) => readManifests(source, diagnostics));
  const manifestsByObject = new Map<object, Manifest>(manifests.map((manifest) => [manifest.object, manifest]));
  const objects = manifests.map(({ object }) => object);
  for (const object of objects) transformObject?.(object);
  for (const diagnostic of deduplicateDiagnostics(lintObjects(objects, budget))) {
    const { root, path, excerpt, severity, suggestion, caller } = diagnostic;
    const position = manifestsByObject.get(root)?.getPosition(path, excerpt);
    const message = describeDiagnostic(diagnostic) + (caller ? `, when called from ${describeObject(caller)}` : '');
    if (position) diagnostics.push({ ...position, severity, message, suggestion });
  }
  const fileIndexes = new Map(sources.map(({ file }, index) => [file, index]));
  const getFileIndex = ({ file }: SourceDiagnostic): number => fileIndexes.get(file) ?? 0;
  diagnostics.sort((a, b) => getFileIndex(a) - getFileIndex(b) || a.line - b.line || a.column - b.column);
  return { manifests, diagnostics };
}

/** Returns one line, in the format that editors and CI systems link to the file. Control characters are escaped. */
export function formatDiagnostic({ file, line, column, severity, message }: SourceDiagnostic): string {
  const text = `${file}:${line}:${column}: ${severity}: ${message}`;
  return text.replace(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
}
