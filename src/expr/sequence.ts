import { chargeBytes } from './budget.ts';
import { ExpressionError } from './errors.ts';

const DIRECTIVE = /%([-+# 0]*)(?:\[1\])?(\d*)(?:\.(\d*))?(?:\[1\])?([\s\S]?)/gu;
const BASES = new Map(Object.entries({ d: 10, v: 10, b: 2, o: 8, O: 8, x: 16, X: 16 }));
const ALTERNATE_PREFIXES = new Map(Object.entries({ b: '0b', o: '0', O: '0', x: '0x', X: '0X' }));
const MAX_WIDTH = 1000;

/** Go's `fmt.Sprintf` with one integer, including its output for a `format` that does not match the argument. */
export function formatSequence(format: string, integer: number | bigint): string {
  const value = BigInt(integer);
  let isArgumentUsed = false;
  const formatDirective = (directive: string, flags: string, ...groups: (string | undefined)[]): string => {
    const [width, precision, verb] = groups;
    if (verb === '%') return '%';
    if (!verb) return '%!(NOVERB)';
    if (isArgumentUsed && !directive.includes('[')) return `%!${verb}(MISSING)`;
    const spec = { flags, width: Number(width), precision: precision === undefined ? undefined : Number(precision) };
    if (Math.max(spec.width, spec.precision ?? 0) > MAX_WIDTH) {
      throw new ExpressionError(`format '${format}' is wider than ${MAX_WIDTH} characters`);
    }
    chargeBytes(spec.width + (spec.precision ?? 0));
    isArgumentUsed = true;
    if (verb === 'q' || verb === 'U') throw new ExpressionError(`format '${format}' is not supported: use %d or %c`);
    if (BASES.has(verb)) return formatInteger(value, verb, spec);
    if (verb !== 'c') return `%!${verb}(int=${formatInteger(value, 'd', spec)})`;
    return padText(String.fromCodePoint(value >= 0 && value <= 0x10ffff ? Number(value) : 0xfffd), spec, '0');
  };
  const formattedText = format.replace(DIRECTIVE, formatDirective);
  return isArgumentUsed ? formattedText : `${formattedText}%!(EXTRA int=${value})`;
}

interface FormatSpec {
  flags: string;
  width: number;
  precision: number | undefined;
}

function formatInteger(value: bigint, verb: string, spec: FormatSpec): string {
  const { flags, width, precision } = spec;
  if (precision === 0 && value === 0n) return padText('', spec);
  const plusSign = flags.includes('+') && verb !== 'v' ? '+' : '';
  const sign = value < 0 ? '-' : plusSign || (flags.includes(' ') ? ' ' : '');
  const isZeroPadded = flags.includes('0') && !flags.includes('-');
  const digits = (value < 0 ? -value : value)
    .toString(BASES.get(verb))
    .padStart(precision ?? (isZeroPadded ? width - sign.length : 0), '0');
  const isPrefixed = flags.includes('#') && !(BASES.get(verb) === 8 && digits.startsWith('0'));
  const prefix = (verb === 'O' ? '0o' : '') + ((isPrefixed && ALTERNATE_PREFIXES.get(verb)) || '');
  return padText(sign + prefix + (verb === 'X' ? digits.toUpperCase() : digits), spec);
}

function padText(text: string, { flags, width }: FormatSpec, zeroPadding = ' '): string {
  return flags.includes('-') ? text.padEnd(width) : text.padStart(width, flags.includes('0') ? zeroPadding : ' ');
}
