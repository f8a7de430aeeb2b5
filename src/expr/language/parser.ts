import { MAX_DEPTH } from '../budget.ts';
import { decodeUtf8 } from '../go/bytes.ts';
import { memoizeByText } from '../memoize.ts';
import { createSyntaxError, type Token, tokenizeExpression } from './lexer.ts';
import { getChildNodes, isLoopName, LOOP_ARITIES, type Node } from './syntax.ts';

const BINARY_LEVELS: [precedence: number, operators: string][] = [
  [0, '|'],
  [10, 'or ||'],
  [15, 'and &&'],
  [20, '== != < > <= >= in matches contains startsWith endsWith'],
  [25, '..'],
  [30, '+ -'],
  [60, '* / %'],
  [100, '** ^'],
  [500, '??'],
];
const BINARY_PRECEDENCE = new Map<string, number>();
for (const [level, symbols] of BINARY_LEVELS) for (const name of symbols.split(' ')) BINARY_PRECEDENCE.set(name, level);
const UNARY_PRECEDENCE = new Map(Object.entries({ not: 50, '!': 50, '-': 90, '+': 90 }));
const SYNONYMS = new Map(Object.entries({ or: '||', and: '&&', not: '!', '^': '**' }));
const NEGATABLE_OPERATORS = new Set(['in', 'matches', 'contains', 'startsWith', 'endsWith']);
const COMPARISONS = new Set(['<', '>', '<=', '>=']);
const CONSTANTS = new Map(Object.entries({ true: true, false: false, nil: null }));

/** Throws ExpressionError. The tree is shared between callers. */
export const parseExpression: (code: string) => Node = memoizeByText((code: string): Node => new Parser(code).parse());

class Parser {
  private readonly code: string;
  private readonly tokens: Token[];
  private tokenIndex = 0;
  private depth = 0;
  private predicateDepth = 0;

  constructor(code: string) {
    this.code = code;
    this.tokens = tokenizeExpression(code);
  }

  parse(): Node {
    const tree = this.readSequence();
    if (this.peekToken().kind !== 'end') this.throwUnexpectedToken();
    if (exceedsMaxDepth(tree)) this.throwDepthError();
    return tree;
  }

  private peekToken(lookahead = 0): Token {
    return this.tokens[this.tokenIndex + lookahead] ?? { kind: 'end', value: '', offset: this.code.length };
  }

  private peekSymbol(lookahead = 0): string {
    const token = this.peekToken(lookahead);
    return token.kind === 'symbol' ? token.value : '';
  }

  private acceptSymbol(symbol: string): boolean {
    if (this.peekSymbol() !== symbol) return false;
    this.tokenIndex++;
    return true;
  }

  private expectSymbol(symbol: string): void {
    if (!this.acceptSymbol(symbol)) this.throwUnexpectedToken();
  }

  private readToken(): string {
    const { value } = this.peekToken();
    this.tokenIndex++;
    return value;
  }

  private readName(): string {
    return this.peekToken().kind === 'name' ? this.readToken() : this.throwUnexpectedToken();
  }

  private throwSyntaxError(cause: string): never {
    throw createSyntaxError(this.code, this.peekToken().offset, cause);
  }

  private throwDepthError(): never {
    return this.throwSyntaxError(`expression is nested more than ${MAX_DEPTH} deep`);
  }

  private throwUnexpectedToken(): never {
    const { kind, value } = this.peekToken();
    if (kind === 'end') this.throwSyntaxError('unexpected end of expression');
    const text = decodeUtf8(kind === 'pointer' ? `#${value}` : value);
    return this.throwSyntaxError(`unexpected token ${JSON.stringify(text)}`);
  }

  private readSequence(): Node {
    const firstItem = this.readExpression();
    const items = [firstItem];
    while (this.acceptSymbol(';') && this.peekToken().kind !== 'end') items.push(this.readExpression());
    return items.length === 1 ? firstItem : { kind: 'sequence', items };
  }

  private readExpression(precedence = 0): Node {
    if (++this.depth > MAX_DEPTH) this.throwDepthError();
    const node = precedence === 0 ? this.readStatement() : this.readOperation(precedence);
    this.depth--;
    return node;
  }

  private readStatement(): Node {
    if (this.acceptSymbol('let')) {
      const name = this.readName();
      this.expectSymbol('=');
      const value = this.readExpression();
      this.expectSymbol(';');
      return { kind: 'let', name, value, body: this.readSequence() };
    }
    if (this.acceptSymbol('if')) {
      const condition = this.readExpression();
      const whenTrue = this.readBlock();
      this.expectSymbol('else');
      const whenFalse = this.peekSymbol() === 'if' ? this.readExpression() : this.readBlock();
      return { kind: 'conditional', condition, whenTrue, whenFalse };
    }
    const condition = this.readOperation(0);
    if (!this.acceptSymbol('?')) return condition;
    const whenTrue = this.peekSymbol() === ':' ? condition : this.readExpression();
    this.expectSymbol(':');
    return { kind: 'conditional', condition, whenTrue, whenFalse: this.readExpression() };
  }

  private readBlock(): Node {
    this.expectSymbol('{');
    const body = this.readSequence();
    this.expectSymbol('}');
    return body;
  }

  private readOperation(minPrecedence: number): Node {
    let left = this.readOperand();
    for (let previousSymbol = ''; ;) {
      const isNegated = this.peekSymbol() === 'not' && NEGATABLE_OPERATORS.has(this.peekSymbol(1));
      const symbol = this.peekSymbol(isNegated ? 1 : 0);
      const precedence = BINARY_PRECEDENCE.get(symbol) ?? -1;
      if (precedence < minPrecedence) return left;
      if (previousSymbol === '??' && symbol !== '??' && symbol !== '|') {
        const hint = 'Wrap either by parentheses.';
        this.throwSyntaxError(`Operator (${symbol}) and coalesce expressions (??) cannot be mixed. ${hint}`);
      }
      this.tokenIndex += isNegated ? 2 : 1;
      const operator = SYNONYMS.get(symbol) ?? symbol;
      if (operator === '|') left = this.readCall(this.readName(), [left]);
      else if (COMPARISONS.has(operator)) left = this.readComparisons(left, operator, precedence);
      else left = createBinary(operator, left, this.readExpression(precedence + (operator === '**' ? 0 : 1)));
      if (isNegated) left = { kind: 'unary', operator: '!', operand: left };
      previousSymbol = symbol;
    }
  }

  /** `a < b < c` means `a < b && b < c`. */
  private readComparisons(firstOperand: Node, operator: string, precedence: number): Node {
    let right = this.readExpression(precedence + 1);
    let result = createBinary(operator, firstOperand, right);
    while (COMPARISONS.has(this.peekSymbol())) {
      const [left, nextOperator] = [right, this.readToken()];
      right = this.readExpression(precedence + 1);
      result = createBinary('&&', result, createBinary(nextOperator, left, right));
    }
    return result;
  }

  private readOperand(): Node {
    const { kind, value } = this.peekToken();
    const precedence = UNARY_PRECEDENCE.get(this.peekSymbol());
    if (precedence) {
      this.tokenIndex++;
      return { kind: 'unary', operator: SYNONYMS.get(value) ?? value, operand: this.readExpression(precedence) };
    }
    if (kind === 'number') return { kind: 'literal', value: this.readNumber() };
    const constant = kind === 'name' ? CONSTANTS.get(value) : undefined;
    if (constant === undefined) return this.readAccesses(this.readPrimary());
    this.tokenIndex++;
    return { kind: 'literal', value: constant };
  }

  private readNumber(): bigint | number {
    const digits = this.peekToken().value.replaceAll('_', '');
    const isInteger = /^(?:0x[\da-f]+|0o[0-7]+|0b[01]+|\d+)$/i.test(digits);
    if (!Number.isFinite(Number(digits)) || (isInteger && BigInt(digits) >= 2n ** 63n)) {
      this.throwSyntaxError(`invalid number literal ${digits}`);
    }
    this.tokenIndex++;
    return isInteger ? BigInt(digits) : Number(digits);
  }

  private readPrimary(): Node {
    const { kind } = this.peekToken();
    if (kind === 'string') return { kind: 'literal', value: this.readToken() };
    if (kind === 'bytes') return { kind: 'bytes', value: this.readToken() };
    if (kind === 'name')
      return this.peekSymbol(1) === '(' ? this.readCall(this.readToken(), []) : { kind, name: this.readToken() };
    if (this.predicateDepth > 0 && kind === 'pointer') return { kind, name: this.readToken() };
    if (this.predicateDepth > 0 && this.peekSymbol() === '.') return { kind: 'pointer', name: '' };
    if (this.acceptSymbol('::')) return this.readCall(this.readName(), []);
    if (this.acceptSymbol('[')) return { kind: 'list', items: this.readList(']', (): Node => this.readExpression()) };
    if (this.acceptSymbol('{')) return { kind: 'map', pairs: this.readList('}', (): [Node, Node] => this.readPair()) };
    this.expectSymbol('(');
    const group = this.readSequence();
    this.expectSymbol(')');
    return group;
  }

  private readList<Item>(closingSymbol: string, readItem: (index: number) => Item): Item[] {
    const items: Item[] = [];
    while (!this.acceptSymbol(closingSymbol)) {
      items.push(readItem(items.length));
      if (this.peekSymbol() !== closingSymbol) this.expectSymbol(',');
    }
    return items;
  }

  private readPair(): [Node, Node] {
    const isBare = ['name', 'number', 'string'].includes(this.peekToken().kind);
    if (!isBare && this.peekSymbol() !== '(') this.throwUnexpectedToken();
    const key: Node = isBare ? { kind: 'literal', value: this.readToken() } : this.readExpression();
    this.expectSymbol(':');
    return [key, this.readExpression()];
  }

  private readCall(name: string, pipedArgs: Node[]): Node {
    this.expectSymbol('(');
    const predicateIndex = isLoopName(name) ? 1 - pipedArgs.length : -1;
    const readArg = (index: number): Node => (index === predicateIndex ? this.readPredicate() : this.readExpression());
    const args = [...pipedArgs, ...this.readList(')', readArg)];
    if (!isLoopName(name)) return { kind: 'call', name, args };
    const [minArgs, maxArgs] = LOOP_ARITIES[name];
    const [source, predicate, extraArg] = args;
    if (!source || args.length < minArgs || args.length > maxArgs)
      this.throwSyntaxError(`invalid number of arguments to call ${name}: ${args.length}`);
    return { kind: 'loop', name, source, predicate, extraArg };
  }

  private readPredicate(): Node {
    this.predicateDepth++;
    const body = this.peekSymbol() === '{' ? this.readBlock() : this.readExpression();
    this.predicateDepth--;
    return body;
  }

  private readAccesses(start: Node): Node {
    let node = start;
    for (let symbol = this.peekSymbol(); ['.', '?.', '['].includes(symbol); symbol = this.peekSymbol()) {
      const optional = symbol === '?.';
      if (symbol !== '[') this.tokenIndex++;
      // A dot continues a chain, and a bracket ends it.
      const isIndex = symbol !== '.' && this.acceptSymbol('[');
      const target = node.kind === 'chain' && !isIndex ? node.body : node;
      const access = isIndex ? this.readIndex(target, optional) : this.readField(target, optional);
      node = optional || target !== node ? { kind: 'chain', body: access } : access;
    }
    return node;
  }

  private readField(target: Node, optional: boolean): Node {
    const name = /^[a-z]/.test(this.peekSymbol()) ? this.readToken() : this.readName();
    if (!this.acceptSymbol('(')) return { kind: 'member', target, key: { kind: 'literal', value: name }, optional };
    return { kind: 'method', target, name, optional, args: this.readList(')', (): Node => this.readExpression()) };
  }

  private readIndex(target: Node, optional: boolean): Node {
    const from = this.peekSymbol() === ':' ? undefined : this.readExpression();
    if (from && this.acceptSymbol(']')) return { kind: 'member', target, key: from, optional };
    this.expectSymbol(':');
    const to = this.peekSymbol() === ']' ? undefined : this.readExpression();
    this.expectSymbol(']');
    return { kind: 'slice', target, from, to };
  }
}

function createBinary(operator: string, left: Node, right: Node): Node {
  return { kind: 'binary', operator, left, right };
}

/** Chains of operators and accesses deepen the tree with no recursion in the parser. */
function exceedsMaxDepth(tree: Node): boolean {
  let level = new Set([tree]);
  for (let height = 0; height <= MAX_DEPTH && level.size > 0; height++)
    level = new Set([...level].flatMap(getChildNodes));
  return level.size > 0;
}
