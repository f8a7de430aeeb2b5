// Validation errors and warnings, and the field paths at which they are reported.
import { distance } from 'fastest-levenshtein';
import { getErrorMessage } from '../api/errors.ts';
import { isRecord, type Path } from '../api/json/values.ts';
import { formatPlaceholders } from './substitute.ts';

/** A warning is a likely error that Argo's validation accepts. */
export type Severity = 'error' | 'warning';

export interface Diagnostic {
  severity: Severity;
  /** The object that `path` starts from. */
  root: object;
  path: Path;
  message: string;
  /** The invalid text, if it is only a part of the value. */
  excerpt?: string;
  suggestion?: string;
}

/** Argo skips one of these kinds of rule in some fields. */
type RuleKind = 'structure' | 'variable';

interface DiagnosticDetails {
  rule?: RuleKind;
  excerpt?: string;
  /** A name that failed to resolve, and the candidates for a suggestion. Pass a lazy iterator if there are many. */
  lookup?: readonly [name: string, candidates: Iterable<string>];
}

/** Suggestions and excerpts each cost a search, so only the first diagnostics have them. */
const MAX_DETAILED_DIAGNOSTICS = 500;
/** In a very large workflow even those searches would block the controller for seconds. */
const MAX_NAMES_COMPARED = 500_000;
const comparisonCounts = new WeakMap<Diagnostic[], number>();

export function findNearestName(name: string, candidates: Iterable<string>): string | undefined {
  const lowerName = name.toLowerCase();
  // Only the last part of a dotted name is user-defined, so only its length raises the maximum distance.
  let maxDistance = Math.max(2, Math.min(4, (lowerName.length - lowerName.lastIndexOf('.')) / 3));
  let nearestName: string | undefined;
  for (const candidate of candidates) {
    if (candidate === name || Math.abs(candidate.length - name.length) > maxDistance) continue;
    const editCount = distance(lowerName, candidate.toLowerCase());
    if (editCount > maxDistance || editCount >= lowerName.length) continue;
    nearestName = candidate;
    maxDistance = editCount - 1;
  }
  return nearestName;
}

function suggestName(diagnostics: Diagnostic[], lookup: DiagnosticDetails['lookup']): string | undefined {
  const comparisonCount = comparisonCounts.get(diagnostics) ?? 0;
  if (!lookup || comparisonCount >= MAX_NAMES_COMPARED) return undefined;
  const candidates = [...lookup[1]];
  comparisonCounts.set(diagnostics, comparisonCount + candidates.length);
  return findNearestName(lookup[0], candidates);
}

export function getParseError(parseText: () => unknown): string | undefined {
  try {
    parseText();
    return undefined;
  } catch (error) {
    return getErrorMessage(error);
  }
}

/** A path in an object, at which diagnostics can be reported. */
export class FieldPath {
  private readonly diagnostics: Diagnostic[];
  private readonly root: object;
  private readonly path: Path;
  private readonly relaxedRules: readonly RuleKind[];

  constructor(diagnostics: Diagnostic[], root: object, path: Path = [], relaxedRules: readonly RuleKind[] = []) {
    this.diagnostics = diagnostics;
    this.root = root;
    this.path = path;
    this.relaxedRules = relaxedRules;
  }

  join(...keys: Path): FieldPath {
    return new FieldPath(this.diagnostics, this.root, [...this.path, ...keys], this.relaxedRules);
  }

  /** At and below the returned path, a violation of `rule` is only a warning. */
  relaxRule(rule: RuleKind): FieldPath {
    return new FieldPath(this.diagnostics, this.root, this.path, [...this.relaxedRules, rule]);
  }

  error(message: string, details: DiagnosticDetails = {}): void {
    this.report(this.relaxedRules.includes(details.rule ?? 'structure') ? 'warning' : 'error', message, details);
  }

  warn(message: string, details: DiagnosticDetails = {}): void {
    this.report('warning', message, details);
  }

  report(severity: Severity, message: string, details: DiagnosticDetails = {}): void {
    const { diagnostics, root, path } = this;
    const { excerpt, lookup }: DiagnosticDetails = diagnostics.length < MAX_DETAILED_DIAGNOSTICS ? details : {};
    const suggestion = suggestName(diagnostics, lookup);
    diagnostics.push({ severity, root, path, message: formatPlaceholders(message), excerpt, suggestion });
  }

  /** Reports a `value` that is set and is not in `allowedValues`. */
  checkEnum(value: string | undefined, allowedValues: readonly string[], message: string): void {
    if (!value || allowedValues.includes(value)) return;
    this.error(`${message}; choose one of: ${allowedValues.join(', ')}`, { lookup: [value, allowedValues] });
  }
}

/** Formats `path` with names instead of indexes where possible: `spec.templates.main.steps[0].build`. */
function formatPath(root: object, path: Path): string {
  let pathText = '';
  let value: unknown = root;
  for (const key of path) {
    value = typeof value === 'object' && value !== null ? (value as Record<string, unknown>)[key] : undefined;
    const name = isRecord(value) && typeof value.name === 'string' ? value.name : '';
    pathText += typeof key === 'string' ? `.${key}` : name ? `.${name}` : `[${key}]`;
  }
  return pathText.slice(1);
}

export function describeDiagnostic({ root, path, message, suggestion }: Diagnostic): string {
  const pathText = formatPath(root, path);
  return `${pathText && `${pathText}: `}${message}${suggestion ? ` (did you mean '${suggestion}'?)` : ''}`;
}
