// The JSONPath dialect of evilmonkeyinc/jsonpath, which Argo uses. Undefined means that nothing is selected.
import { chargeSteps, tryEvaluate } from '../budget.ts';
import { throwError } from '../go/bytes.ts';
import { formatValue } from '../go/format.ts';
import { unmarshalJson } from '../go/json.ts';
import { FLOAT_OPERATORS } from '../go/numbers.ts';
import { matchesPattern } from '../go/regexp.ts';
import { chargeList, Dict, getNumber, isDeepEqual, isList, type List, toInt64, type Value } from '../go/values.ts';
import { parseJsonPath, type Script, type Step } from './parser.ts';

type Selection = Value | undefined;

export function queryJsonPath(path: string, root: Value): Value {
  const selection = applySteps(parseJsonPath(path).steps, 0, root, root);
  return selection === undefined ? throwError(`JSONPath '${path}' selects nothing`) : selection;
}

function getChildren(value: Value): List | undefined {
  if (value instanceof Dict) return value.getSortedValues();
  return isList(value) ? value : undefined;
}

function getChild(parent: Value, selector: Selection): Selection {
  if (typeof selector === 'string') return parent instanceof Dict ? parent.get(selector) : undefined;
  const index = toNumber(selector);
  return isList(parent) && Number.isInteger(index) ? parent.at(index) : undefined;
}

function toNumber(value: Selection): number {
  return Number(getNumber(value));
}

/** Applies `steps`, starting at `index`. */
function applySteps(steps: Step[], index: number, currentValue: Selection, root: Value): Selection {
  chargeSteps(3);
  const step = steps[index];
  if (!step || currentValue === undefined) return currentValue;
  const applyNextSelector = (value: Selection): Selection => applySteps(steps, index + 1, value, root);
  if (step.kind === 'child')
    return applyNextSelector(getChild(currentValue, runScript(step.selector, currentValue, root)));
  if (step.kind === 'length') return applyNextSelector(getLength(currentValue));
  const nextStep = steps[index + 1];
  if (step.kind === 'descendants') {
    const descendants = listDescendants(currentValue);
    if (!nextStep) return chargeList(descendants);
    return descendants.flatMap((value: Value): Value => chargeList(applyNextSelector(value) ?? []));
  }

  const selectedChildren = selectChildren(step, currentValue, root);
  const isNextIndex =
    nextStep?.kind === 'child' && nextStep.selector.kind === 'constant' && typeof nextStep.selector.value === 'number';
  // An index after a slice, a union or a filter selects one of their results. Other steps apply to each result.
  if (!nextStep || (isNextIndex && step.kind !== 'wildcard')) return applyNextSelector(chargeList(selectedChildren));
  const results = selectedChildren?.map((value: Value): Value => applyNextSelector(value) ?? null);
  return chargeList(results?.filter((value: Value): boolean => value !== null));
}

function getLength(value: Value): Selection {
  if (value instanceof Dict) return value.has('length') ? value.get('length') : toInt64(BigInt(value.entries().size));
  return typeof value === 'string' || isList(value) ? toInt64(BigInt(value.length)) : undefined;
}

function listDescendants(value: Value, descendants: Value[] = []): Value[] {
  chargeSteps(2);
  if (value !== null) descendants.push(value);
  for (const child of getChildren(value) ?? []) listDescendants(child, descendants);
  return descendants;
}

function selectChildren(step: Step, currentValue: Value, root: Value): List | undefined {
  if (step.kind === 'filter')
    return getChildren(currentValue)?.filter((child: Value): boolean => isTruthy(runScript(step.test, child, root)));
  if (step.kind === 'slice') {
    const toBound = (bound?: Script): number | undefined => bound && toNumber(runScript(bound, currentValue, root));
    const [from = 0, to, stride = 1] = step.bounds.map(toBound);
    if (!isList(currentValue) || stride === 0 || ![from, to ?? 0, stride].every(Number.isInteger)) return undefined;
    // A negative stride reverses the range, and does not swap its ends.
    const range = currentValue.slice(from, to);
    chargeSteps(range.length);
    return (stride < 0 ? range.reverse() : range).filter((_: Value, offset: number): boolean => offset % stride === 0);
  }
  if (step.kind !== 'union') return getChildren(currentValue);
  const selectors = step.selectors.map((selector: Script): Selection => runScript(selector, currentValue, root));
  const hasValidSelectors = selectors.every((selector: Selection): boolean =>
    typeof selector === 'string'
      ? currentValue instanceof Dict
      : isList(currentValue) && Number.isInteger(toNumber(selector)),
  );
  if (!hasValidSelectors) return undefined;
  const children = selectors.map((selector: Selection): Selection => getChild(currentValue, selector));
  return children.filter((child: Selection): child is Value => child !== undefined);
}

function isTruthy(value: Selection): boolean {
  if (value instanceof Dict) return value.entries().size > 0;
  return isList(value) ? value.length > 0 : Boolean(getNumber(value) ?? value);
}

function toBoolean(value: Selection): boolean | undefined {
  if (value === null || value === 0 || value === 1) return Boolean(value);
  return typeof value === 'boolean' ? value : undefined;
}

const NUMERIC_OPERATORS: Record<string, (left: number, right: number) => Selection> = {
  '<': (left: number, right: number): boolean => left < right,
  '<=': (left: number, right: number): boolean => left <= right,
  '>': (left: number, right: number): boolean => left > right,
  '>=': (left: number, right: number): boolean => left >= right,
  ...FLOAT_OPERATORS,
  '%': (left: number, right: number): number | undefined =>
    Number.isInteger(left) && Number.isInteger(right) ? left % right : undefined,
};

/** An operand that is missing or of the wrong type makes the whole script select nothing, under `||` too. */
function runScript(script: Script, currentValue: Value, root: Value): Selection {
  chargeSteps(2);
  switch (script.kind) {
    case 'constant':
      return script.value;
    case 'word':
      return script.text;
    case 'json':
      return unmarshalJson(script.text);
    case 'path':
      return applySteps(script.steps, 0, script.isAbsolute ? root : currentValue, root);
    case 'not': {
      const operand = toBoolean(runScript(script.operand, currentValue, root));
      return operand === undefined ? undefined : !operand;
    }
    case 'binary': {
      const [left, right] = [runScript(script.left, currentValue, root), runScript(script.right, currentValue, root)];
      if (left === undefined || right === undefined)
        return (script.operator === 'not in' && right !== undefined) || undefined;
      if (!/[=!]=/.test(script.operator)) return applyOperator(script.operator, left, right);
      const hasOneWord = (script.left.kind === 'word') !== (script.right.kind === 'word');
      return (!hasOneWord && isSameValue(left, right)) === (script.operator === '==');
    }
  }
}

function isSameValue(left: Value, right: Value): boolean {
  if (typeof left === 'string' || typeof right === 'string') return isDeepEqual(left, right);
  if (typeof left === 'bigint' && typeof right === 'bigint') return left === right;
  return getNumber(left) === undefined ? formatValue(left) === formatValue(right) : toNumber(left) === toNumber(right);
}

function applyOperator(operator: string, left: Value, right: Value): Selection {
  if (operator === '=~') return tryEvaluate((): boolean => matchesPattern(formatValue(right), formatValue(left)));
  if (operator.endsWith('in')) {
    const items = getChildren(right);
    chargeSteps(items?.length ?? 0);
    return items && items.some((item: Value): boolean => isSameValue(left, item)) === (operator === 'in');
  }
  if (operator === '&&' || operator === '||') {
    const operands = [toBoolean(left), toBoolean(right)];
    if (operands.includes(undefined)) return undefined;
    return operator === '&&' ? !operands.includes(false) : operands.includes(true);
  }
  // Two large integers may round to one float, so they are ordered by their difference.
  const isExact = typeof left === 'bigint' && typeof right === 'bigint' && /^[<>]/.test(operator);
  const [first, second] = isExact ? [Number(left - right), 0] : [toNumber(left), toNumber(right)];
  return Number.isNaN(first + second) ? undefined : NUMERIC_OPERATORS[operator]?.(first, second);
}
