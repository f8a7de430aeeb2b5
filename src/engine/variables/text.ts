// Tag substitution. It operates on parsed values, and never parses a substituted value for tags again.

import { isIntegerText } from '../../api/json/integer.ts';
import type { EvaluationContext } from '../../expr/context.ts';
import { listReferencedVariables } from '../../expr/references.ts';
import { renderSegment } from '../../expr/render.ts';
import { isArgoVariable, parseTags, type Segment } from '../../expr/tags.ts';
import { WorkflowError } from '../state/errors.ts';
import type { Binding, DeferredTemplate } from '../state/state.ts';

export interface Scope extends EvaluationContext {
  /** Returns the value of a parameter with its deferred tags unresolved. */
  getDeferredValue(name: string): DeferredTemplate | undefined;
  /** Call before adding `length` characters to a text of `previousLength`. @throws BudgetError */
  reserveText(length: number, previousLength?: number): void;
  /** For a value whose fragments are not copied. @throws BudgetError */
  checkTextLength(length: number): void;
}

/** Parameter values by name, which are resolved on first use. */
export type LazyValues = Map<string, () => DeferredTemplate>;
export type ScopeBuilder = (values: LazyValues) => Scope;

/** A fragment of a parameter's value that is at least this long is not copied, so that it can be stored once. */
export const MIN_SHARED_LENGTH = 256;

/** Variables that may be defined where a parameter is used, although they are undefined in the caller's scope. */
const DEFERRED_VARIABLE = /^(pod|node|retries|lastRetry|workflow\.(status|duration|failures|outputs))\b/;
const CALLER_VARIABLE = /^((steps|tasks)\.[^.]+|item)\./;
/** Valid workflows reference these even if they are undefined. Argo then leaves the tag unchanged. */
const OPTIONAL_VARIABLE = /^workflow\.(scheduledTime|priority|labels\.|annotations\.)/;

export function renderText(text: string, scope: Scope): string {
  if (!text.includes('{{')) return text;
  let length = 0;
  const fragments = parseTags(text).map((segment) => {
    const fragment = renderOptionalSegment(segment, scope);
    scope.reserveText(fragment.length, length);
    length += fragment.length;
    return fragment;
  });
  return fragments.join('');
}

function renderOptionalSegment(segment: Segment, scope: Scope): string {
  const isOptional = segment.kind === 'variable' && OPTIONAL_VARIABLE.test(segment.name);
  if (isOptional && scope.variables.get(segment.name) === undefined && !segment.inner) return segment.source;
  return renderSegment(segment, scope);
}

const tagFreeObjects = new WeakSet<object>();

/** Renders every string and key. Objects without tags are shared with `value`, and traversed only once. */
export function renderDeep<T>(value: T, scope: Scope): T {
  if (typeof value === 'string') return renderText(value, scope) as T;
  if (typeof value !== 'object' || value === null || tagFreeObjects.has(value)) return value;
  const entries = Object.entries(value);
  const renderedEntries = entries.map(([key, item]) => [renderText(key, scope), renderDeep(item, scope)] as const);
  if (!entries.some(([key, item]) => canContainTags(key) || canContainTags(item))) {
    tagFreeObjects.add(value);
    return value;
  }
  return (Array.isArray(value) ? renderedEntries.map(([, item]) => item) : Object.fromEntries(renderedEntries)) as T;
}

function canContainTags(value: unknown): boolean {
  if (typeof value === 'string') return value.includes('{{');
  return typeof value === 'object' && value !== null && !tagFreeObjects.has(value);
}

/** Splits `text` from the spec into literals and unresolved tags. */
export function parseTemplate(text: string): DeferredTemplate {
  if (!text.includes('{{')) return text;
  return parseTags(text).map((segment) => (segment.kind === 'text' ? segment.text : { tag: segment.source }));
}

/** Resolves the tags that `scope` defines, and defers the others to the template that uses the value. */
export function resolveKnownTags(text: DeferredTemplate, scope: Scope): DeferredTemplate {
  if (typeof text === 'string') return text;
  const fragments: Exclude<DeferredTemplate, string> = [];
  let length = 0;
  function appendFragments(value: DeferredTemplate): void {
    for (const fragment of typeof value === 'string' ? [value] : value) {
      const fragmentLength = getFragmentText(fragment).length;
      length += fragmentLength;
      scope.checkTextLength(length);
      scope.reserveText(Math.min(fragmentLength, MIN_SHARED_LENGTH));
      if (fragment !== '') fragments.push(fragment);
    }
  }
  for (const fragment of text) {
    if (typeof fragment === 'string') appendFragments(fragment);
    else {
      for (const segment of parseTags(fragment.tag)) {
        const deferredValue = segment.kind === 'variable' ? scope.getDeferredValue(segment.name) : undefined;
        appendFragments(deferredValue ?? (shouldDefer(segment, scope) ? [fragment] : renderSegment(segment, scope)));
      }
    }
  }
  const isCopied = fragments.every((fragment) => typeof fragment === 'string' && fragment.length < MIN_SHARED_LENGTH);
  return isCopied ? fragments.join('') : fragments;
}

function getFragmentText(fragment: string | { tag: string }): string {
  return typeof fragment === 'string' ? fragment : fragment.tag;
}

function shouldDefer(segment: Segment, scope: Scope): boolean {
  if (segment.kind === 'text' || segment.inner || segment.unclosed) return false;
  if (segment.kind === 'expression') {
    const names = listReferencedVariables(segment.code);
    return names.some((name) => DEFERRED_VARIABLE.test(name) && !isDefined(scope, name));
  }
  const { name } = segment;
  return isArgoVariable(name) && !CALLER_VARIABLE.test(name) && scope.variables.get(name) === undefined;
}

function isDefined({ variables }: Scope, name: string): boolean {
  if (variables.get(name) !== undefined) return true;
  for (const _ of variables.listNames(`${name}.`)) return true;
  return false;
}

/** Returns the fragments of the value that a step receives. Throws if a tag cannot be resolved. */
export function resolveRemainingTags(text: DeferredTemplate, scope: Scope): string[] {
  if (typeof text === 'string') return [text];
  return text.map((fragment) => (typeof fragment === 'string' ? fragment : renderText(fragment.tag, scope)));
}

/** Returns the fragments of `text`, with deferred tags in their source form. */
export function getFragments(text: DeferredTemplate): string[] {
  return typeof text === 'string' ? [text] : text.map(getFragmentText);
}

/** Concatenates the fragments of `text`, and charges that to the budget of `scope`. */
export function joinFragments(text: DeferredTemplate, scope: Pick<Scope, 'reserveText'>): string {
  const fragments = getFragments(text);
  scope.reserveText(fragments.length > 1 ? fragments.reduce((sum, fragment) => sum + fragment.length, 0) : 0);
  return fragments.join('');
}

/** Resolves `parameters`, which may reference each other in any order through the scope from `buildScope`. */
export function resolveBindings(parameters: Binding[], buildScope: ScopeBuilder): Binding[] {
  if (parameters.every(({ value }) => typeof value === 'string')) return parameters;
  const resolvedValues = new Map<string, DeferredTemplate | undefined>();
  function resolveBinding({ name, value }: Binding): DeferredTemplate {
    if (!resolvedValues.has(name)) {
      resolvedValues.set(name, undefined);
      resolvedValues.set(name, resolveKnownTags(value, scope));
    }
    const result = resolvedValues.get(name);
    if (result === undefined) throw new WorkflowError(`the value of parameter '${name}' refers to itself`);
    return result;
  }
  const scope = buildScope(new Map(parameters.map((parameter) => [parameter.name, () => resolveBinding(parameter)])));
  return parameters.map((parameter) => ({ name: parameter.name, value: resolveBinding(parameter) }));
}

export function parseIntegerField(value: string | number, field: string): number {
  if (!isIntegerText(String(value))) throw new WorkflowError(`${field} must be an integer, but is '${value}'`);
  return Number(value);
}
