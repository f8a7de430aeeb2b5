import { getOwnValue } from '../../api/json/values.ts';
import { chargeElements, chargeSteps } from '../budget.ts';
import { BUILTINS } from '../builtins/index.ts';
import type { EvaluationContext } from '../context.ts';
import { decodeUtf8, throwError } from '../go/bytes.ts';
import { GoFunction, type Implementation } from '../go/functions.ts';
import { Dict, type DictEntry, getType, isNil, toByteList, type Value } from '../go/values.ts';
import { checkTypes } from './checker.ts';
import { Environment, VariableDict } from './environment.ts';
import { findGlobal } from './globals.ts';
import { type Pointers, runLoop } from './loops.ts';
import { applyBinary, applyUnary, requireMember, sliceValue, toBoolean } from './operators.ts';
import type { Node, NodeByKind } from './syntax.ts';

interface Scope {
  locals?: { name: string; value: Value; outer: Scope['locals'] };
  pointers?: Pointers;
}

/** The result of an access that follows a `?.` on nil. */
const SKIPPED = Symbol('skipped');
const CALL_STEPS = 16;

export class Interpreter {
  /** The first variable that was read, with no `??` or `?.` to guard it, and does not exist. */
  missingVariable: string | undefined;
  private readonly context: EvaluationContext;
  private readonly environment: Environment;
  private guardDepth = 0;

  constructor(context: EvaluationContext) {
    this.context = context;
    this.environment = new Environment(context.variables);
  }

  run(tree: Node): Value {
    checkTypes(tree, this.context, (name: string): Value | undefined => findGlobal(name, this.environment));
    return this.evaluateNode(tree, {});
  }

  private evaluateNode(node: Node, scope: Scope): Value {
    chargeSteps(1);
    switch (node.kind) {
      case 'literal':
        return node.value;
      case 'bytes':
        chargeElements(node.value.length * 2);
        return toByteList(node.value);
      case 'name':
        return this.evaluateName(node.name, scope);
      case 'pointer':
        return this.evaluatePointer(node.name, scope);
      case 'list':
        chargeElements(node.items.length + 1);
        return this.evaluateNodes(node.items, scope);
      case 'map':
        return this.evaluateMap(node, scope);
      case 'unary':
        return applyUnary(node.operator, this.evaluateNode(node.operand, scope));
      case 'binary':
        return this.evaluateBinary(node, scope);
      case 'conditional': {
        const isTrue = toBoolean(this.evaluateNode(node.condition, scope));
        return this.evaluateNode(isTrue ? node.whenTrue : node.whenFalse, scope);
      }
      case 'let': {
        const locals = { name: node.name, value: this.evaluateNode(node.value, scope), outer: scope.locals };
        return this.evaluateNode(node.body, { locals, pointers: scope.pointers });
      }
      case 'sequence':
        return this.evaluateNodes(node.items, scope).at(-1) ?? null;
      case 'member':
      case 'method':
      case 'chain': {
        const value = this.evaluateAccess(node.kind === 'chain' ? node.body : node, scope);
        return value === SKIPPED ? null : value;
      }
      case 'slice':
        return sliceValue(
          this.evaluateNode(node.target, scope),
          node.from ? this.evaluateNode(node.from, scope) : 0n,
          node.to && this.evaluateNode(node.to, scope),
        );
      case 'call':
        return this.callFunction(getOwnValue(BUILTINS, node.name) ?? this.evaluateName(node.name, scope), node, scope);
      case 'loop':
        return this.evaluateLoop(node, scope);
    }
  }

  private evaluateNodes(nodes: Node[], scope: Scope): Value[] {
    return nodes.map((node: Node): Value => this.evaluateNode(node, scope));
  }

  private evaluateName(name: string, scope: Scope): Value {
    for (let local = scope.locals; local; local = local.outer) {
      if (local.name === name) return local.value;
      chargeSteps(0.25);
    }
    return findGlobal(name, this.environment) ?? null;
  }

  private evaluatePointer(name: string, { pointers }: Scope): Value {
    if (pointers && name === 'index') return BigInt(pointers.index);
    return (name === 'acc' ? pointers?.accumulator : pointers?.element) ?? null;
  }

  private evaluateMap({ pairs }: NodeByKind<'map'>, scope: Scope): Dict {
    chargeElements(6 + pairs.length * 2);
    chargeSteps(CALL_STEPS);
    const entries = pairs.map(([keyNode, valueNode]: [key: Node, value: Node]): DictEntry => {
      const key = this.evaluateNode(keyNode, scope);
      if (typeof key !== 'string') throwError(`cannot use ${getType(key)} as a map key`);
      return [key, this.evaluateNode(valueNode, scope)];
    });
    // Of two equal keys, the first takes precedence.
    return new Dict(entries.reverse());
  }

  private evaluateBinary({ operator, left, right }: NodeByKind<'binary'>, scope: Scope): Value {
    if (operator === '??') {
      const value = this.runGuarded((): Value => this.evaluateNode(left, scope));
      return isNil(value) ? this.evaluateNode(right, scope) : value;
    }
    if (operator !== '&&' && operator !== '||')
      return applyBinary(operator, this.evaluateNode(left, scope), this.evaluateNode(right, scope));
    // expr-lang folds `x && true` and `x || true`, for any type of `x`.
    if (right.kind === 'literal')
      return right.value === (operator === '||') ? right.value : this.evaluateNode(left, scope);
    const leftValue = this.evaluateNode(left, scope);
    return toBoolean(leftValue) === (operator === '||') ? leftValue : this.evaluateNode(right, scope);
  }

  private runGuarded<Result>(runTask: () => Result): Result {
    this.guardDepth++;
    const result = runTask();
    this.guardDepth--;
    return result;
  }

  /** `isPartial` is true if `node` is a prefix of a longer name. */
  private evaluateAccess(node: Node, scope: Scope, isPartial = false): Value | typeof SKIPPED {
    if (node.kind !== 'member' && node.kind !== 'method') return this.evaluateNode(node, scope);
    chargeSteps(2);
    const target = node.optional
      ? this.runGuarded((): Value | typeof SKIPPED => this.evaluateAccess(node.target, scope))
      : this.evaluateAccess(node.target, scope, node.kind === 'member');
    if (target === SKIPPED || (node.optional && isNil(target))) return SKIPPED;
    if (node.kind === 'method') return this.callFunction(requireMember(target, node.name), node, scope);
    const key = this.evaluateNode(node.key, scope);
    const value = requireMember(target, key);
    if (value !== null || !(target instanceof VariableDict)) return value;
    if (isPartial) return target.getChildDict(key);
    const isGuarded = node.optional || this.guardDepth > 0;
    if (!isGuarded && !target.has(key)) this.missingVariable ??= decodeUtf8(`${target.name}.${key}`);
    return null;
  }

  /** A `callee` that is an `Implementation` is a builtin. */
  private callFunction(callee: Implementation | Value, node: NodeByKind<'call' | 'method'>, scope: Scope): Value {
    const isBuiltin = typeof callee === 'function';
    if (!isBuiltin && !(callee instanceof GoFunction)) throwError(`${node.name} is not a function`);
    chargeSteps(CALL_STEPS);
    const args = this.evaluateNodes(node.args, scope);
    const call = { name: node.name, args, argIndex: 0, context: this.context, isBuiltin };
    return isBuiltin ? callee(call) : callee.invoke(call);
  }

  private evaluateLoop({ name, source, predicate, extraArg }: NodeByKind<'loop'>, scope: Scope): Value {
    const runPredicate = (pointers: Pointers): Value =>
      predicate ? this.evaluateNode(predicate, { locals: scope.locals, pointers }) : pointers.element;
    return runLoop(
      name,
      this.evaluateNode(source, scope),
      runPredicate,
      extraArg && this.evaluateNode(extraArg, scope),
    );
  }
}
