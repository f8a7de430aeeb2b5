import { MAX_DEPTH } from './budget.ts';
import { ExpressionError } from './errors.ts';
import { memoizeByText } from './memoize.ts';

export const DEPENDS_RESULTS = [
  'Succeeded',
  'Failed',
  'Errored',
  'Skipped',
  'Omitted',
  'Daemoned',
  'AnySucceeded',
  'AllFailed',
] as const;

export type DependsResult = (typeof DEPENDS_RESULTS)[number];

export function isDependsResult(word: string): word is DependsResult {
  return DEPENDS_RESULTS.some((result: DependsResult): boolean => result === word);
}

interface DependsTerm {
  kind: 'task';
  task: string;
  result?: DependsResult;
}

/** `and` and `or` are n-ary, so only parentheses and `!` make the tree deep. */
export type DependsTree =
  DependsTerm | { kind: 'not'; operand: DependsTree } | { kind: 'and' | 'or'; operands: DependsTree[] };

const TOKEN = /[a-zA-Z0-9][-a-zA-Z0-9]*(?:\.\w+)?|&&|\|\||\S/g;

/** Throws ExpressionError. The tree is shared between callers and must not be mutated. */
export const parseDepends: (text: string) => DependsTree = memoizeByText(parseUncached);

function parseUncached(text: string): DependsTree {
  const tokens = text.match(TOKEN) ?? [];
  let tokenIndex = 0;

  function throwSyntaxError(cause: string): never {
    throw new ExpressionError(`invalid depends expression '${text}': ${cause}`);
  }
  function throwUnexpectedToken(): never {
    return throwSyntaxError(tokenIndex < tokens.length ? `unexpected '${tokens[tokenIndex]}'` : 'unexpected end');
  }
  function acceptToken(token: string): boolean {
    if (tokens[tokenIndex] !== token) return false;
    tokenIndex++;
    return true;
  }
  function readJunction(kind: 'and' | 'or', depth: number): DependsTree {
    const operands: DependsTree[] = [];
    do operands.push(kind === 'or' ? readJunction('and', depth) : readOperand(depth));
    while (acceptToken(kind === 'or' ? '||' : '&&'));
    return operands.length === 1 && operands[0] ? operands[0] : { kind, operands };
  }
  function readOperand(depth: number): DependsTree {
    if (depth > MAX_DEPTH) throwSyntaxError(`nested more than ${MAX_DEPTH} deep`);
    if (acceptToken('!')) return { kind: 'not', operand: readOperand(depth + 1) };
    if (acceptToken('(')) {
      const group = readJunction('or', depth + 1);
      return acceptToken(')') ? group : throwUnexpectedToken();
    }
    const token = tokens[tokenIndex] ?? '';
    if (!/^[a-zA-Z0-9]/.test(token)) throwUnexpectedToken();
    tokenIndex++;
    return parseTerm(token);
  }

  const tree = readJunction('or', 0);
  return tokenIndex < tokens.length ? throwUnexpectedToken() : tree;
}

function parseTerm(token: string): DependsTerm {
  const [task = '', result] = token.split('.');
  if (result === undefined) return { kind: 'task', task };
  if (!isDependsResult(result)) throw new ExpressionError(`task result '${result}' for task '${task}' is invalid`);
  return { kind: 'task', task, result };
}

/** Returns the distinct task names, in source order. */
export function listDependsTasks(tree: DependsTree): string[] {
  if (tree.kind === 'task') return [tree.task];
  return tree.kind === 'not' ? listDependsTasks(tree.operand) : [...new Set(tree.operands.flatMap(listDependsTasks))];
}

/** `hasResult` is called with an undefined `result` for a bare task name. */
export function evaluateDepends(
  tree: DependsTree,
  hasResult: (task: string, result: DependsResult | undefined) => boolean,
): boolean {
  if (tree.kind === 'task') return hasResult(tree.task, tree.result);
  const isTrue = (operand: DependsTree): boolean => evaluateDepends(operand, hasResult);
  if (tree.kind === 'not') return !isTrue(tree.operand);
  return tree.kind === 'and' ? tree.operands.every(isTrue) : tree.operands.some(isTrue);
}
