// expr-lang rejects an expression with mismatched types, even in a branch that is not taken: `1 == 'a'` is an error,
// not false. A static type is represented by a sample value, so applying an operator to samples checks its types.
import { getOwnValue } from '../../api/json/values.ts';
import { chargeSteps } from '../budget.ts';
import { BUILTINS } from '../builtins/index.ts';
import type { EvaluationContext } from '../context.ts';
import { throwError } from '../go/bytes.ts';
import { GoFunction } from '../go/functions.ts';
import { Duration, ZERO_TIME } from '../go/time.ts';
import { Dict, GoObject, getKind, getNumber, getType, isList, toByteList, type Value } from '../go/values.ts';
import { UTC } from '../go/zones.ts';
import { VariableDict } from './environment.ts';
import { applyBinary, applyUnary } from './operators.ts';
import { isLoopName, type Node, type NodeByKind } from './syntax.ts';

/** A value of the type, or undefined if the type is dynamic. A list contains a sample of its elements. */
type Sample = Value | undefined;

interface Scope {
  context: EvaluationContext;
  findGlobal(name: string): Value | undefined;
  locals: ReadonlyMap<string, Sample>;
  pointers: ReadonlyMap<string, Sample>;
}

const RESULT_GROUPS: [Value, string][] = [
  [1n, 'len int indexOf lastIndexOf count findIndex findLastIndex'],
  [1n, 'bitand bitor bitxor bitnand bitnot bitshl bitshr bitushr'],
  [1, 'float ceil floor round'],
  ['', 'type string trim trimPrefix trimSuffix upper lower replace repeat join toJSON toJson toBase64 fromBase64'],
  [true, 'hasPrefix hasSuffix all any none one'],
  [[''], 'split splitAfter'],
  [[], 'keys values toPairs reverse uniq concat flatten sort'],
  [ZERO_TIME, 'now date'],
  [new Duration(1n), 'duration'],
  [UTC, 'timezone'],
];
const RESULT_SAMPLES = new Map<string, Value>();
for (const [sample, names] of RESULT_GROUPS) for (const name of names.split(' ')) RESULT_SAMPLES.set(name, sample);
const BOOLEAN_LOOPS = new Set('all any none one filter count find findIndex findLast findLastIndex'.split(' '));
const TEXT_OPERATORS = new Set(['contains', 'startsWith', 'endsWith', 'matches']);
/** Builtins that accept at run time what the checker rejects: a float for a count, or a scalar for a list. */
const FLOAT_REJECTING_BUILTINS = new Set(['repeat', 'split', 'splitAfter', 'replace']);
const COLLECTION_ACCESSORS = new Set(['first', 'last', 'get']);
const NO_NAMES = new Map<string, Sample>();

export function checkTypes(tree: Node, context: EvaluationContext, findGlobal: Scope['findGlobal']): void {
  checkNode(tree, { context, findGlobal, locals: NO_NAMES, pointers: NO_NAMES });
}

function checkNode(node: Node, scope: Scope): Sample {
  chargeSteps(4);
  switch (node.kind) {
    case 'literal':
      return toSample(node.value);
    case 'bytes':
      return toByteList('a');
    case 'name':
      return checkName(node.name, scope);
    case 'pointer':
      if (!scope.pointers.has(node.name)) throwError(`unknown pointer #${node.name}`);
      return scope.pointers.get(node.name);
    case 'list':
      return toListSample(findCommonType(checkNodes(node.items, scope)));
    case 'map':
      checkNodes(node.pairs.flat(), scope);
      return new Dict();
    case 'unary':
      return checkUnary(node.operator, checkNode(node.operand, scope));
    case 'binary':
      return checkBinary(node.operator, checkNode(node.left, scope), checkNode(node.right, scope));
    case 'conditional':
      expectKind(checkNode(node.condition, scope), 'bool', 'a condition');
      return mergeTypes(checkNode(node.whenTrue, scope), checkNode(node.whenFalse, scope));
    case 'let':
      return checkLet(node, scope);
    case 'sequence':
      return checkNodes(node.items, scope).at(-1);
    case 'member':
      return checkMember(checkNode(node.target, scope), checkNode(node.key, scope));
    case 'method':
      return checkMethod(node, scope);
    case 'slice':
      for (const bound of [node.from, node.to]) expectKind(bound && checkNode(bound, scope), 'int', 'a slice index');
      return checkNode(node.target, scope);
    case 'chain':
      return checkNode(node.body, scope);
    case 'call':
      return checkCall(node, scope);
    case 'loop':
      return checkLoop(node, scope);
  }
}

function checkNodes(nodes: Node[], scope: Scope): Sample[] {
  return nodes.map((node: Node): Sample => checkNode(node, scope));
}

function hasStaticTypes(samples: Sample[]): samples is Value[] {
  return !samples.includes(undefined);
}

function toSample(value: Value): Sample {
  if (typeof value === 'string') return '';
  if (typeof getNumber(value) === 'bigint') return 1n;
  if (isList(value)) return [];
  return typeof value === 'number' ? 1 : value;
}

function toListSample(element: Sample): Sample {
  return element === undefined || element === null ? [] : [element];
}

function findCommonType(samples: Sample[]): Sample {
  const [firstSample] = samples;
  if (firstSample === undefined || !hasStaticTypes(samples)) return undefined;
  if (samples.some((sample: Value): boolean => getType(sample) !== getType(firstSample))) return undefined;
  return isList(firstSample) && samples.length > 1 ? [] : firstSample;
}

function mergeTypes(first: Sample, second: Sample): Sample {
  if (first === null) return second;
  return second === null ? first : findCommonType([first, second]);
}

function expectKind(sample: Sample, kind: string, role: string): void {
  if (sample !== undefined && getKind(sample) !== kind) throwError(`cannot use ${getType(sample)} as ${role}`);
}

function checkName(name: string, { locals, findGlobal }: Scope): Sample {
  if (locals.has(name)) return locals.get(name);
  const value = findGlobal(name);
  if (value === undefined) throwError(`unknown name ${name}`);
  return value === null ? undefined : toSample(value);
}

function checkLet({ name, value, body }: NodeByKind<'let'>, scope: Scope): Sample {
  const globalValue = scope.findGlobal(name);
  const isVariable = globalValue !== undefined && !(globalValue instanceof VariableDict && globalValue.isEmpty());
  if (isVariable || scope.locals.has(name) || isLoopName(name) || getOwnValue(BUILTINS, name))
    throwError(`cannot redeclare ${name}`);
  chargeSteps(scope.locals.size);
  return checkNode(body, { ...scope, locals: new Map(scope.locals).set(name, checkNode(value, scope)) });
}

function checkUnary(operator: string, operand: Sample): Sample {
  if (operand === undefined) return operator === '!' ? true : undefined;
  return toSample(applyUnary(operator === '+' ? '-' : operator, operand));
}

function canCompare(left: Sample, right: Sample): boolean {
  if (left === undefined || left === null || right === undefined || right === null) return true;
  if (getType(left) === getType(right) || (isList(left) && isList(right))) return true;
  return getNumber(left) !== undefined && getNumber(right) !== undefined;
}

function formatSampleType(sample: Sample): string {
  return sample === undefined ? 'unknown' : getType(sample);
}

/** Returns true if `operand` has a type that `operator` accepts with some other operand. */
function isValidOperand(operator: string, operand: Sample): boolean {
  if (operand === undefined) return true;
  if (operator === '&&' || operator === '||') return typeof operand === 'boolean';
  if (operator === '..') return typeof operand === 'bigint';
  if (TEXT_OPERATORS.has(operator)) return typeof operand === 'string' || (operator === 'matches' && isList(operand));
  return operand !== null && typeof operand !== 'boolean' && !isList(operand) && !(operand instanceof Dict);
}

function checkBinary(operator: string, left: Sample, right: Sample): Sample {
  const throwMismatch = (): never =>
    throwError(
      `invalid operation: ${operator} (mismatched types ${[left, right].map(formatSampleType).join(' and ')})`,
    );
  if (operator === '??') return mergeTypes(left, right);
  if (operator === '==' || operator === '!=') return canCompare(left, right) || throwMismatch();
  if (operator === 'in' && isList(right)) return canCompare(left, right[0]) || throwMismatch();
  if (operator === 'in') return right === undefined || right instanceof Dict || throwMismatch();
  const isBoolean = operator === '&&' || operator === '||' || TEXT_OPERATORS.has(operator);
  if (!isBoolean && operator !== '..' && left !== undefined && right !== undefined) {
    const result = toSample(applyBinary(operator, left, right));
    return operator === '*' && right instanceof Duration ? right : result;
  }
  if (!isValidOperand(operator, left) || !isValidOperand(operator, right)) throwMismatch();
  if (isBoolean) return true;
  if (operator === '..') return [1n];
  if (operator === '%') return 1n;
  return operator === '/' || operator === '**' ? 1 : /[<>]/.test(operator) || undefined;
}

function checkMember(target: Sample, key: Sample): Sample {
  if (target === undefined || target instanceof Dict || target instanceof GoObject) return undefined;
  if (!isList(target)) throwError(`type ${getType(target)} has no fields or elements`);
  expectKind(key, 'int', 'an index');
  return target[0];
}

/** The methods of times and durations are pure, so calling one on samples returns a sample of its result. */
function checkMethod({ target, name, args }: NodeByKind<'method'>, scope: Scope): Sample {
  const receiver = checkNode(target, scope);
  const samples = checkNodes(args, scope);
  const method = receiver instanceof GoObject && receiver.getMember(name);
  if (!(method instanceof GoFunction) || !hasStaticTypes(samples)) return undefined;
  return toSample(method.invoke({ name, args: samples, argIndex: 0, context: scope.context, isBuiltin: false }));
}

function checkCall({ name, args }: NodeByKind<'call'>, scope: Scope): Sample {
  const invokeBuiltin = getOwnValue(BUILTINS, name);
  if (!invokeBuiltin) checkName(name, scope);
  const samples = checkNodes(args, scope);
  if (invokeBuiltin && hasStaticTypes(samples)) {
    invokeBuiltin({ name, args: samples, argIndex: 0, context: scope.context, isBuiltin: true, isTypeCheck: true });
  }
  if (FLOAT_REJECTING_BUILTINS.has(name) && samples.includes(1))
    throwError(`cannot use float64 as argument to call ${name}`);
  const [firstArg] = samples;
  const isExtremum = name === 'min' || name === 'max';
  if (firstArg !== undefined && firstArg !== null && !isList(firstArg)) {
    const isValid = isExtremum
      ? getNumber(firstArg) !== undefined
      : !COLLECTION_ACCESSORS.has(name) || firstArg instanceof Dict;
    if (!isValid) throwError(`cannot use ${getType(firstArg)} as argument to call ${name}`);
  }
  return RESULT_SAMPLES.get(name);
}

function checkLoop({ name, source, predicate, extraArg }: NodeByKind<'loop'>, scope: Scope): Sample {
  const items = checkNode(source, scope);
  if (items !== undefined && !isList(items)) throwError(`builtin ${name} takes only array (got ${getType(items)})`);
  const pointers = new Map([['', items?.[0]]]);
  if (name === 'map' || name === 'reduce') pointers.set('index', 1n);
  if (name === 'reduce') pointers.set('acc', undefined);
  const result = predicate && checkNode(predicate, { ...scope, pointers });
  if (BOOLEAN_LOOPS.has(name)) expectKind(result, 'bool', `the predicate of ${name}`);
  if (extraArg) checkNode(extraArg, scope);
  if (name === 'map') return toListSample(result);
  if (name === 'find' || name === 'findLast') return items?.[0];
  return name === 'filter' || name === 'sortBy' ? items : RESULT_SAMPLES.get(name);
}
