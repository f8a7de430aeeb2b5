import { type Matcher, MatcherInputBase, RE2JS, RE2JSException } from 're2js';
import { getOwnValue } from '../../api/json/values.ts';
import { chargeBytes, chargeSteps, memoizePerBudget } from '../budget.ts';
import { memoizeByText } from '../memoize.ts';
import { decodeUtf8, encodeUtf8, isAscii, throwError, toByteArray } from './bytes.ts';

const MAX_REPEAT = 1000;
const SEARCH_STEPS = 60;
const MAX_PRECHARGED_STEPS = 20_000;

function tryCompile(pattern: string): RE2JS | RE2JSException {
  try {
    return RE2JS.compile(decodeUtf8(pattern));
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    return error;
  }
}

function getProgramWeight(program: RE2JS | RE2JSException): number {
  return program instanceof RE2JS ? program.programSize() * 20 : 0;
}

/** An upper bound from the text alone. Counted repeats copy their operand, and wide classes are expanded. */
function estimateCompileSteps(pattern: string): number {
  let repeatCount = 1;
  for (const [, count] of pattern.matchAll(/\{(?:\d+,)?(\d+),?\}/g)) repeatCount *= Number(count) || 1;
  const wideClassCount =
    pattern.match(/\(\?[msU]*i/.test(pattern) ? /\\[pP]|-(?:\\x\{|[\xe0-\xff])/g : /\\[pP]/g)?.length ?? 0;
  return 500 + pattern.length * (100 + 20 * Math.min(repeatCount, MAX_REPEAT)) + wideClassCount * 200_000;
}

const compilePattern = memoizePerBudget('pattern', memoizeByText(tryCompile, getProgramWeight), estimateCompileSteps);

/** Offsets are in bytes. `searchCount` is the maximum number of searches, each of which can read all of `subject`. */
function createMatcher(pattern: string, subject: string, searchCount: number): Matcher {
  chargeSteps(pattern.length >> 3);
  const program = compilePattern(pattern);
  if (!(program instanceof RE2JS)) throwError(encodeUtf8(program.message));
  const stepsPerByte = 1 + program.programSize() / 2;
  const worstCaseSteps = subject.length * stepsPerByte * searchCount;
  chargeSteps(SEARCH_STEPS + stepsPerByte);
  if (worstCaseSteps > MAX_PRECHARGED_STEPS) return program.matcher(new MeteredInput(subject, 2 + stepsPerByte / 2));
  chargeSteps(worstCaseSteps / 4);
  return program.matcher(isAscii(subject) ? subject : toByteArray(subject));
}

/**
 * The worst-case cost far exceeds the average, so a long search is charged for each byte as the library reads it.
 * The library would copy an array for each search and read the copy, so `bytes` is only array-like.
 */
class MeteredInput extends MatcherInputBase {
  private readonly bytes: number[];

  constructor(subject: string, stepsPerRead: number) {
    super();
    this.bytes = new Proxy({} as number[], {
      get(target: number[], key: string | symbol): unknown {
        if (key === 'length') return subject.length;
        const index = typeof key === 'string' ? Number(key) : Number.NaN;
        if (Number.isNaN(index)) return Reflect.get(target, key);
        chargeSteps(stepsPerRead);
        return subject.charCodeAt(index);
      },
    });
  }

  override getEncoding(): number {
    return MatcherInputBase.Encoding.UTF_8;
  }

  override asBytes(): number[] {
    return this.bytes;
  }

  override asGiven(): number[] {
    return this.bytes;
  }

  override length(): number {
    return this.bytes.length;
  }
}

export function matchesPattern(pattern: string, subject: string): boolean {
  return createMatcher(pattern, subject, 1).find();
}

export interface Match {
  start: number;
  end: number;
  /** Returns a group by number or name, or '' if it did not participate. Valid until the next match is read. */
  getGroup(name: string): string;
}

/** Yields at most `limit` matches, unless that is negative. As in Go, an empty match never adjoins the previous one. */
export function* findMatches(pattern: string, subject: string, limit = -1): Generator<Match> {
  const matcher = createMatcher(pattern, subject, limit === 1 ? 1 : subject.length);
  function getGroup(name: string): string {
    const names = matcher.pattern().namedGroups();
    const index = /^(?:0|[1-9]\d*)$/.test(name) ? Number(name) : getOwnValue(names, name);
    if (typeof index !== 'number' || index > matcher.groupCount() || matcher.start(index) < 0) return '';
    return subject.slice(matcher.start(index), matcher.end(index));
  }
  for (let matchCount = 0, previousEnd = -1; matchCount !== limit && matcher.find();) {
    chargeSteps(SEARCH_STEPS);
    const [start, end] = [matcher.start(), matcher.end()];
    if (end === previousEnd) continue;
    previousEnd = end;
    matchCount++;
    yield { start, end, getGroup };
  }
}

export function replaceMatches(pattern: string, subject: string, replacement: string, isLiteral = false): string {
  let result = '';
  let offset = 0;
  for (const match of findMatches(pattern, subject)) {
    const text = isLiteral ? replacement : expandReplacement(replacement, match);
    chargeBytes(text.length);
    result += subject.slice(offset, match.start) + text;
    offset = match.end;
  }
  return result + subject.slice(offset);
}

/** Expands `$1`, `${name}` and `$$`. A bare name includes every letter and digit after it, so `$1x` is `${1x}`. */
function expandReplacement(template: string, match: Match): string {
  chargeSteps(template.length);
  return template.replace(/\$(?:\$|\{(\w+)\}|(\w+))/g, (_: string, bracedName?: string, bareName?: string): string => {
    const name = bracedName ?? bareName;
    const text = name === undefined ? '$' : match.getGroup(name);
    chargeBytes(text.length);
    return text;
  });
}

/** Returns at most `limit` parts, unless `limit` is negative. */
export function splitAtMatches(pattern: string, subject: string, limit: number): string[] {
  const separators = [...findMatches(pattern, subject, limit)];
  if (limit === 0 || (subject === '' && pattern === '')) return [];
  const parts: string[] = [];
  let offset = 0;
  for (const { start, end } of separators) {
    // An empty match at either end of the subject separates nothing.
    if (end === 0 || start === subject.length || parts.length === limit - 1) continue;
    parts.push(subject.slice(offset, start));
    offset = end;
  }
  return [...parts, subject.slice(offset)];
}
