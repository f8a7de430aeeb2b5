// FUZZ_RUNS=1000000 FUZZ_SEED=7 npx vitest run test/expr/fuzz.test.ts
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { BUILTINS } from '../../src/expr/builtins/index.ts';
import { listDependsTasks, parseDepends } from '../../src/expr/depends.ts';
import { parseArgoDurationMs } from '../../src/expr/duration.ts';
import { ExpressionError } from '../../src/expr/errors.ts';
import { listReferencedVariables } from '../../src/expr/references.ts';
import { renderTags } from '../../src/expr/render.ts';
import { formatSequence } from '../../src/expr/sequence.ts';
import { SPRIG_FUNCTIONS } from '../../src/expr/sprig/index.ts';
import { parseTags } from '../../src/expr/tags.ts';
import { evaluateWhen } from '../../src/expr/when.ts';
import { createContext, evaluateCode } from './evaluation.ts';

const fuzzOptions = { numRuns: Number(process.env.FUZZ_RUNS ?? 2000), seed: Number(process.env.FUZZ_SEED ?? 1) };
const timeoutMs = 30_000 + fuzzOptions.numRuns * 2;
const variables = { 'inputs.parameters.a': '{"a":[1,{"b":null}]}', item: 'a', 'steps.a.outputs.result': null };

function buildTokenArbitrary(words: string) {
  return fc.constantFrom(...words.split(/\s+/));
}

/** Generates sequences of a language's tokens, mixed with random characters. */
function buildTokenSequence(words: string) {
  const token = fc.oneof(
    { weight: 16, arbitrary: buildTokenArbitrary(words) },
    { weight: 3, arbitrary: fc.constant(' ') },
    { weight: 1, arbitrary: fc.string({ unit: 'binary', maxLength: 2 }) },
  );
  return fc.array(token, { maxLength: 10 }).map((tokens) => tokens.join(''));
}

// These take a tenth of a second each, and have dedicated tests.
const SLOW_FUNCTIONS = /^(?:bcrypt|htpasswd|genCA|genSelfSignedCert)$/;
const sprigNames = Object.keys(SPRIG_FUNCTIONS).filter((name) => !SLOW_FUNCTIONS.test(name));
const functionName = fc.constantFrom(
  ...Object.keys(BUILTINS),
  ...sprigNames.map((name) => `sprig.${name}`),
  'jsonpath',
);
const atom =
  buildTokenArbitrary(`0 1 -1 3 9223372036854775807 -9223372036854775807 0.5 1e300 (0/0) nil true '' 'a' 'é'[:1] '1.2.3' '(' '2006'
  '__proto__' b'a' [] [1,'a',nil] (1..3) {} {a:{b:1}} now() duration('1h') timezone('UTC') sprig.semver('1') sprig.add(1)
  inputs inputs.parameters.a steps.a.outputs.result sprig.upper $env`);
const { expression } = fc.letrec<{ expression: string }>((tie) => {
  const subexpression = tie('expression');
  const args = fc.array(subexpression, { maxLength: 4 }).map((items) => items.join(', '));
  const operator = buildTokenArbitrary('+ - * / % ** == < && || ?? .. in matches contains');
  const method = buildTokenArbitrary('Format Add AddDate Round In Sub String Compare IncMajor constructor toString');
  const loop = buildTokenArbitrary('map filter sum sortBy groupBy reduce');
  return {
    expression: fc.oneof(
      { maxDepth: 3 },
      { weight: 8, arbitrary: atom },
      { weight: 5, arbitrary: fc.tuple(functionName, args).map(([name, argsText]) => `${name}(${argsText})`) },
      fc.tuple(subexpression, operator, subexpression).map((parts) => `(${parts.join(' ')})`),
      fc
        .tuple(subexpression, subexpression, buildTokenArbitrary('] :]'))
        .map(([target, key, end]) => `(${target})[${key}${end}`),
      fc.tuple(subexpression, method, args).map(([target, name, argsText]) => `(${target}).${name}(${argsText})`),
      fc
        .tuple(loop, subexpression, fc.oneof(subexpression, buildTokenArbitrary('# .a')))
        .map(([name, items, body]) => `${name}(${items}, (${body}))`),
    ),
  };
});

const targets: [string, fc.Arbitrary<string>, (text: string) => unknown][] = [
  [
    'tags',
    buildTokenSequence("{{ }} {{= { } item inputs.parameters. a 1 ' + steps.a.outputs.result"),
    (text) => renderTags(text, createContext(variables)),
  ],
  [
    'expression syntax',
    buildTokenSequence(
      "( ) [ ] { } , : ; . ?. ?? ? .. | # #acc :: = + - ** < ! not in let if else map( len( item 1 0x 1e _ ' \" ` b' \\ \\u /* //",
    ),
    (code) => [listReferencedVariables(code), evaluateCode(code, variables)],
  ],
  ['well-formed expressions', expression, (code) => evaluateCode(code, variables)],
  [
    'JSONPath',
    buildTokenSequence(". .. * [ ] [?( )] ( ) @ @.a $ a length 0 -1 : , ' == > ! && in =~ % [1]"),
    (path) => evaluateCode('jsonpath(inputs.parameters.a, path)', { ...variables, path: `$${path}` }),
  ],
  [
    'when',
    buildTokenSequence("( ) [ ] , ' \" \\ a a.B 1 .5 0x true in == =~ ! - ~ ** << && || ? : ?? '2024-01-01'"),
    evaluateWhen,
  ],
  [
    'depends',
    buildTokenSequence('( ) ! && || & a b-1 . .Failed .Nope'),
    (text) => listDependsTasks(parseDepends(text)),
  ],
  ['durations', buildTokenSequence('- + . 0 1 99999999999 e ns µs ms s m h d'), parseArgoDurationMs],
  ['sequence formats', buildTokenSequence('% %% d x c s 0 5 99999 . - # [1]'), (format) => formatSequence(format, -3)],
];

test.each(targets)(
  '%s: any text gives a result or an ExpressionError',
  async (_, texts, evaluateText) => {
    let acceptedCount = 0;
    const property = fc.property(texts, (text) => {
      try {
        evaluateText(text);
        acceptedCount++;
      } catch (error) {
        if (!(error instanceof ExpressionError)) throw error;
      }
    });
    await fc.assert(property, fuzzOptions);
    expect(acceptedCount).toBeGreaterThan(0);
  },
  timeoutMs,
);

test(
  'the segments of any text concatenate to that text',
  async () => {
    const property = fc.property(buildTokenSequence('{{ }} {{= { } item inputs. a'), (text) => {
      expect(
        parseTags(text)
          .map((segment) => (segment.kind === 'text' ? segment.text : segment.source))
          .join(''),
      ).toBe(text);
    });
    await fc.assert(property, fuzzOptions);
  },
  timeoutMs,
);
