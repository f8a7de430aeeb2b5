import { chargeSteps } from '../budget.ts';
import { decodeUtf8, encodeUtf8 } from '../go/bytes.ts';
import { defineFunc, type FunctionTable, type Implementation } from '../go/functions.ts';
import { STRING } from '../go/parameters.ts';
import { toLower, toUpper } from '../go/strings.ts';

const CONNECTOR = '[-_\\p{White_Space}]';
/** A letter that is neither upper case nor a Han character. */
const LOWERCASE_LETTER = '(?:(?![\\p{Lu}\\u3400-\\u4d85\\u4e00-\\u9fcc\\u{20000}-\\u{2b81d}])\\p{L})';
const WORD_KINDS = {
  connector: `${CONNECTOR}+`,
  punctuation: '\\p{P}+',
  // The last of several capitals belongs to the lowercase letters after it, as in `HTTPServer`.
  capital: `\\p{Lu}${LOWERCASE_LETTER}+|\\p{Lu}+(?!${LOWERCASE_LETTER})`,
  lowercase: `${LOWERCASE_LETTER}+`,
  number: '\\p{N}+',
  symbol: `[^](?:(?!${CONNECTOR}|${LOWERCASE_LETTER}|[\\p{Lu}\\p{N}\\p{P}])[^])*`,
};
const WORD = Object.entries(WORD_KINDS)
  .map(([kind, pattern]: [string, string]): string => `(?<${kind}>${pattern})`)
  .join('|');

const SEPARATOR_KINDS: (string | undefined)[] = ['connector', 'punctuation'];

function toUpperText(rune: string): string {
  return decodeUtf8(toUpper(encodeUtf8(rune)));
}

function toLowerText(rune: string): string {
  return decodeUtf8(toLower(encodeUtf8(rune)));
}

function defineTextFunc(convertText: (subject: string) => string): Implementation {
  return defineFunc([STRING], (subject: string): string => {
    chargeSteps(100 + subject.length * 40);
    return encodeUtf8(convertText(decodeUtf8(subject)));
  });
}

/** Returns the key of `WORD_KINDS` that `match` matched. */
function getWordKind({ groups = {} }: RegExpExecArray): string | undefined {
  return Object.keys(groups).find((kind: string): boolean => groups[kind] !== undefined);
}

/** A number joins the lowercase letters after it (`bld_4floor`), and otherwise the word before it (`http2_server`). */
function joinWords(subject: string, connector: string): string {
  const matches = [...subject.matchAll(new RegExp(WORD, 'gu'))];
  const kinds = matches.map(getWordKind);
  let isInNumberedWord = false;
  const parts = matches.map(([word]: RegExpExecArray, index: number): string => {
    const kind = kinds[index];
    const isNumberSuffix = isInNumberedWord && (kind === 'lowercase' || kind === 'number');
    const isWordSuffix = kind === 'number' && kinds[index + 1] !== 'lowercase';
    const isSeparated = index === 0 || SEPARATOR_KINDS.includes(kinds[index - 1]) || SEPARATOR_KINDS.includes(kind);
    isInNumberedWord = isNumberSuffix || kind === 'number';
    if (kind === 'connector') return connector.repeat(word.length);
    const prefix = isNumberSuffix || isWordSuffix || isSeparated ? '' : connector;
    return prefix + (kind === 'capital' ? toLowerText(word) : word);
  });
  return parts.join('');
}

/** Removes one connector before each word, and reduces the word's leading capitals to one. */
function toPascalCase(subject: string): string {
  const word = new RegExp(`(${CONNECTOR}?)(\\p{Lu}+|(?!${CONNECTOR})[^])((?:(?!${CONNECTOR})[^])*)`, 'gu');
  let isFirst = true;
  return subject.replace(word, (_: string, connector: string, head: string, tail: string): string => {
    const [initial = '', ...capitals] = head;
    const prefix = isFirst ? connector : '';
    isFirst = false;
    return prefix + toUpperText(initial) + toLowerText(capitals.join('')) + tail;
  });
}

export const CASE_FUNCTIONS: FunctionTable = {
  upper: defineFunc([STRING], toUpper),
  lower: defineFunc([STRING], toLower),
  title: defineTextFunc((subject: string): string =>
    subject.replace(/(?<=^|\p{White_Space}|[^\w\u0080-\u{10ffff}])\p{Ll}/gu, toUpperText),
  ),
  untitle: defineTextFunc((subject: string): string => subject.replace(/(?<=^|\p{White_Space})\p{L}/gu, toLowerText)),
  swapcase: defineTextFunc((subject: string): string =>
    subject.replace(/\p{L}/gu, (rune: string): string => (/\p{Ll}/u.test(rune) ? toUpperText : toLowerText)(rune)),
  ),
  snakecase: defineTextFunc((subject: string): string => joinWords(subject, '_')),
  kebabcase: defineTextFunc((subject: string): string => joinWords(subject, '-')),
  camelcase: defineTextFunc(toPascalCase),
};
