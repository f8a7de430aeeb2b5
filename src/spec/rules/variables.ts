// Checks that every tag names a variable in scope.

import type { Path } from '../../api/json/values.ts';
import { parseExpression } from '../../expr/language/parser.ts';
import { isRequiredVariable, parseTags, type Segment } from '../../expr/tags.ts';
import { type FieldPath, getParseError } from '../diagnostics.ts';
import type { RuleScope } from './context.ts';

export interface VariableUse {
  name: string;
  /** Relative to the value that was searched. */
  path: Path;
  source: string;
  /** The tag is at the start of its string. */
  isLeading: boolean;
  isUnclosed: boolean;
}

/** Visits the segments of every string in `root` that has a tag. `path` is reused, so copy it to retain it. */
function forEachSegment(root: unknown, visitSegment: (segment: Segment, path: Path, index: number) => void): void {
  const path: (string | number)[] = [];
  function visitValue(value: unknown): void {
    if (typeof value === 'string' && value.includes('{{')) {
      for (const [index, segment] of parseTags(value).entries()) visitSegment(segment, path, index);
    } else if (typeof value === 'object' && value !== null) {
      for (const [key, child] of Object.entries(value)) {
        path.push(Array.isArray(value) ? Number(key) : key);
        visitValue(child);
        path.pop();
      }
    }
  }
  visitValue(root);
}

function findVariableUses(root: unknown): VariableUse[] {
  const uses: VariableUse[] = [];
  forEachSegment(root, (tag, path, index) => {
    if (tag.kind !== 'variable' || !isRequiredVariable(tag.name)) return;
    const { name, source, unclosed } = tag;
    uses.push({ name, path: [...path], source, isLeading: index === 0, isUnclosed: unclosed === true });
  });
  return uses;
}

/** Argo parses an expression only when a workflow reaches it, so a syntax error is a warning. */
export function checkExpressions(fieldPath: FieldPath, value: unknown): void {
  forEachSegment(value, (tag, path) => {
    if (tag.kind !== 'expression' || tag.inner) return;
    const [cause] = getParseError(() => parseExpression(tag.code))?.split('\n', 1) ?? [];
    if (cause) fieldPath.join(...path).warn(`invalid expression: ${cause}`, { excerpt: tag.source });
  });
}

const MAX_QUOTED_LENGTH = 120;

/** Reports the tags in `value` that name no variable, and returns the others. */
export function checkTags({ context, fieldPath, variables }: RuleScope, value: unknown): VariableUse[] {
  return findVariableUses(value).filter(({ name, path, source, isUnclosed }) => {
    if (!isUnclosed && variables.has(name)) return true;
    const excerpt = source.slice(0, MAX_QUOTED_LENGTH).split('\n', 1).join('');
    const tagPath = fieldPath.join(...path);
    if (isUnclosed) tagPath.error(`failed to resolve ${excerpt}: the tag is not closed`, { rule: 'variable', excerpt });
    else if (name.startsWith('workflow.outputs.'))
      context.globalOutputs.used.push({ name, fieldPath: tagPath, excerpt });
    else tagPath.error(`failed to resolve ${excerpt}`, { rule: 'variable', excerpt, lookup: [name, variables] });
    return false;
  });
}
