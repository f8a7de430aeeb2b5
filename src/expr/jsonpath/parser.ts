import { parseLargeInteger } from '../../api/json/large-integers.ts';
import { memoizePerBudget } from '../budget.ts';
import { throwError } from '../go/bytes.ts';
import type { Value } from '../go/values.ts';
import { memoizeByText } from '../memoize.ts';

export interface Path {
  kind: 'path';
  /** True if it starts at `$`, false at `@`. */
  isAbsolute: boolean;
  steps: Step[];
}

export type Step =
  | { kind: 'wildcard' | 'descendants' | 'length' }
  /** A key or an index. */
  | { kind: 'child'; selector: Script }
  | { kind: 'union'; selectors: Script[] }
  | { kind: 'slice'; bounds: (Script | undefined)[] }
  | { kind: 'filter'; test: Script };

export type Script =
  | Path
  | { kind: 'constant'; value: Value }
  /** Unquoted text, which equals no string. */
  | { kind: 'word'; text: string }
  | { kind: 'json'; text: string }
  | { kind: 'not'; operand: Script }
  | { kind: 'binary'; operator: string; left: Script; right: Script };

/** From the lowest precedence. `!` binds between the comparisons and the sums. */
const OPERATORS = [/\|\|/y, /&&/y, /[=!]=/y, /[<>]=?|=~/y, /[-+]/y, /\*(?!\*)|[/%]/y, /\*\*/y, /(?:not +)?in\b/y];
const NOT_LEVEL = 4;
const MAX_PARTS = 200;
const QUOTED_STRING = /'(?:\\'|[^'])*'|"(?:\\"|[^"])*"/y;
const NUMBER = /[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])/y;
const JSON_COLLECTION = /\[(?:"(?:\\.|[^"\\])*"|[^\]"])*\]|\{(?:"(?:\\.|[^"\\])*"|[^}"])*\}/y;
const WORD_CONSTANTS = new Map(Object.entries({ true: true, false: false, null: null, nil: null }));
const MAX_PATH_BYTES = 10_000;

const parseCached = memoizePerBudget(
  'path',
  memoizeByText(parsePath),
  (text: string): number => 100 + text.length * 20,
);

export function parseJsonPath(text: string): Path {
  if (text.length > MAX_PATH_BYTES) throwError(`a JSONPath selector is limited to ${MAX_PATH_BYTES} bytes`);
  return parseCached(text);
}

function parsePath(text: string): Path {
  let offset = 0;
  let partCount = 0;

  function throwSyntaxError(cause = `unexpected ${offset < text.length ? `'${text[offset]}'` : 'end'}`): never {
    return throwError(`invalid JSONPath selector '${text}': ${cause}`);
  }
  function readMatch(pattern: RegExp): string {
    pattern.lastIndex = offset;
    const matchedText = pattern.exec(text)?.[0] ?? '';
    offset += matchedText.length;
    return matchedText;
  }
  function readToken(pattern: RegExp): string {
    readMatch(/\s*/y);
    return readMatch(pattern);
  }
  function expectToken<Result>(closingPattern: RegExp, result: Result): Result {
    return readToken(closingPattern) ? result : throwSyntaxError();
  }
  /** Every step and operand deepens the recursion that evaluates the path. */
  function countPart(): void {
    if (++partCount > MAX_PARTS) throwSyntaxError(`more than ${MAX_PARTS} parts`);
  }

  function readPath(namePattern: RegExp): Path {
    const isAbsolute = (readMatch(/[$@]/y) || throwSyntaxError()) === '$';
    const steps: Step[] = [];
    for (let dots = readMatch(/\.\.?/y); dots || text[offset] === '['; dots = readMatch(/\.\.?/y)) {
      countPart();
      if (dots === '..') steps.push({ kind: 'descendants' });
      if (readMatch(/\[/y)) steps.push(expectToken(/\]/y, readSubscript()));
      else if (dots === '.' || /[^.]/.test(text.charAt(offset)))
        steps.push(toNamedStep(readMatch(namePattern).trim() || throwSyntaxError()));
    }
    return { kind: 'path', isAbsolute, steps };
  }

  function readSubscript(): Step {
    if (readToken(/\*/y)) return { kind: 'wildcard' };
    if (readToken(/\?\(/y)) return expectToken(/\)/y, { kind: 'filter', test: readScript(0) });
    const firstSelector = readSelector();
    const bounds = [firstSelector];
    while (bounds.length < 3 && readToken(/:/y)) bounds.push(readSelector());
    if (bounds.length > 1) return { kind: 'slice', bounds };
    const selector = firstSelector ?? throwSyntaxError();
    const selectors = [selector];
    while (readToken(/,/y)) selectors.push(readSelector() ?? throwSyntaxError());
    return selectors.length > 1 ? { kind: 'union', selectors } : { kind: 'child', selector };
  }

  function readSelector(): Script | undefined {
    if (readToken(/\(/y)) return expectToken(/\)/y, readScript(0));
    const quotedText = readToken(QUOTED_STRING);
    if (quotedText)
      return {
        kind: 'constant',
        value: quotedText.slice(1, -1).replaceAll(`\\${quotedText[0]}`, quotedText.charAt(0)),
      };
    const digits = readToken(/[-+]?\d+/y);
    return digits ? { kind: 'constant', value: Number(digits) } : undefined;
  }

  function readScript(level: number): Script {
    const operators = OPERATORS[level];
    if (!operators) return readOperand();
    if (level === NOT_LEVEL && readToken(/!/y)) {
      countPart();
      return { kind: 'not', operand: readScript(level) };
    }
    let left = readScript(level + 1);
    for (let operator = readToken(operators); operator; operator = readToken(operators)) {
      const right = readScript(operator === '**' ? level : level + 1);
      left = { kind: 'binary', operator: operator.replace(/ +/, ' '), left, right };
    }
    return left;
  }

  function readOperand(): Script {
    countPart();
    if (readToken(/\(/y)) return expectToken(/\)/y, readScript(0));
    if (/[$@]/.test(text.charAt(offset))) return readPath(/\*|[\w\x80-\xff]+(?:-[a-zA-Z]\w*)*/y);
    const quotedText = readMatch(QUOTED_STRING);
    if (quotedText) return { kind: 'constant', value: quotedText.slice(1, -1) };
    const json = readMatch(JSON_COLLECTION);
    if (json) return { kind: 'json', text: json.includes('"') ? json : json.replaceAll("'", '"') };
    const number = readMatch(NUMBER);
    if (number) return { kind: 'constant', value: parseLargeInteger(number) ?? Number(number) };
    const word = readMatch(/[^\s()[\]|&=<>!]+/y) || throwSyntaxError();
    const value = WORD_CONSTANTS.get(word);
    return value === undefined ? { kind: 'word', text: word } : { kind: 'constant', value };
  }

  const path = readPath(/[^.[]+/y);
  return offset < text.length ? throwSyntaxError() : path;
}

function toNamedStep(name: string): Step {
  if (name === '*') return { kind: 'wildcard' };
  return name === 'length' ? { kind: 'length' } : { kind: 'child', selector: { kind: 'constant', value: name } };
}
