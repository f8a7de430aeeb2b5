import { throwError } from '../go/bytes.ts';
import { matchesPattern } from '../go/regexp.ts';
import { INFIXES, type Token } from './lexer.ts';

export type Condition =
  | { kind: 'literal'; value: Token['value'] | null }
  | { kind: 'accessor'; path: string }
  | { kind: 'prefix'; operator: string; operand: Condition }
  /** Operators of one precedence, applied from the left. */
  | { kind: 'infix'; first: Condition; operations: Operation[] };

export type Operation = [operator: string, operand: Condition];

/** From the lowest precedence. */
const PRECEDENCE_LEVELS = [
  ',',
  '? : ??',
  '||',
  '&&',
  '== != > >= < <= =~ !~ in',
  '& | ^',
  '<< >>',
  '+ -',
  '* / %',
  '**',
];
const OPERATORS_BY_LEVEL = PRECEDENCE_LEVELS.map((level: string): string[] => level.split(' '));
const MAX_PARENTHESES_DEPTH = 100;

/** The lexer has already checked that operands and operators alternate. */
export function parseCondition(tokens: Token[]): Condition {
  let tokenIndex = 0;

  function readLevel(level: number, depth: number): Condition {
    const operators = OPERATORS_BY_LEVEL[level];
    if (!operators) return readOperand(depth);
    const first = readLevel(level + 1, depth);
    const operations: Operation[] = [];
    for (let token = tokens[tokenIndex]; token && INFIXES.has(token.kind); token = tokens[tokenIndex]) {
      const operator = String(token.value);
      if (!operators.includes(operator)) break;
      const nextToken = tokens[++tokenIndex];
      // An invalid pattern is rejected even if evaluation would not reach it.
      if (operator.endsWith('~') && nextToken?.kind === 'STRING') matchesPattern(String(nextToken.value), '');
      operations.push([operator, readLevel(level + 1, depth)]);
    }
    return operations.length > 0 ? { kind: 'infix', first, operations } : first;
  }

  function readOperand(depth: number): Condition {
    const { kind, value } = tokens[tokenIndex++] ?? throwError('Unexpected end of expression');
    if (kind === 'PREFIX') return { kind: 'prefix', operator: String(value), operand: readOperand(depth) };
    if (kind === 'ACCESSOR') return { kind: 'accessor', path: String(value) };
    if (kind !== 'CLAUSE') return { kind: 'literal', value };
    if (depth === MAX_PARENTHESES_DEPTH) throwError(`Parentheses are nested more than ${MAX_PARENTHESES_DEPTH} deep`);
    const group: Condition =
      tokens[tokenIndex]?.kind === 'CLAUSE_CLOSE' ? { kind: 'literal', value: null } : readLevel(0, depth + 1);
    tokenIndex++;
    return group;
  }

  const condition = readLevel(0, 0);
  return tokenIndex < tokens.length ? throwError('Unbalanced parenthesis') : condition;
}
