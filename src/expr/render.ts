import { chargeBytes, runWithBudget } from './budget.ts';
import type { EvaluationContext } from './context.ts';
import { ExpressionError, UnresolvedVariableError } from './errors.ts';
import { evaluateTag } from './evaluate.ts';
import { truncateText } from './go/bytes.ts';
import { toTagText } from './go-json.ts';
import { isRequiredVariable, parseTags, type Segment, trimVariableName } from './tags.ts';

/** Substitutes every Argo tag in `text`. Substituted values are neither escaped nor scanned for tags. */
export function renderTags(text: string, context: EvaluationContext): string {
  return text.includes('{{') ? renderSegments(parseTags(text), context) : text;
}

function renderSegments(segments: readonly Segment[], context: EvaluationContext, isCode = false): string {
  return runWithBudget((): string => {
    let text = '';
    for (const segment of segments) {
      const renderedText = renderSegment(segment, context);
      if (isCode && segment.kind !== 'text') checkCodeFragment(renderedText, segment.source);
      chargeBytes(renderedText.length);
      text += renderedText;
    }
    return text;
  });
}

export function renderSegment(segment: Segment, context: EvaluationContext): string {
  if (segment.kind === 'text') return segment.text;
  if (segment.unclosed) throw new ExpressionError(`cannot find the end of the tag ${truncateText(segment.source)}`);
  const { inner } = segment;
  if (segment.kind === 'expression')
    return evaluateTag(inner ? renderSegments(inner, context, true) : segment.code, context);
  const name = inner ? trimVariableName(renderSegments(inner, context)) : segment.name;
  const value = context.variables.get(name);
  if (value === undefined && !isRequiredVariable(name)) return segment.source;
  if (value === undefined || value === null) throw new UnresolvedVariableError(name);
  return toTagText(value);
}

/** A tag inside an expression becomes part of its code, so its value must not be able to inject a quote or a call. */
function checkCodeFragment(value: string, tagSource: string): void {
  if (/^[\w.-]*$/.test(value)) return;
  const hint = 'reference the variable by name, without braces';
  throw new ExpressionError(`the value of ${truncateText(tagSource)} cannot be part of an expression: ${hint}`);
}
