export const MIN_INT = -(2n ** 63n);
export const MAX_INT = 2n ** 63n - 1n;

export const FLOAT_OPERATORS = {
  '+': (left: number, right: number): number => left + right,
  '-': (left: number, right: number): number => left - right,
  '*': (left: number, right: number): number => left * right,
  '/': (left: number, right: number): number => left / right,
  '**': computePower,
};

/** These do not wrap on overflow. */
export const INT_OPERATORS = {
  '+': (left: bigint, right: bigint): bigint => left + right,
  '-': (left: bigint, right: bigint): bigint => left - right,
  '*': (left: bigint, right: bigint): bigint => left * right,
  '&': (left: bigint, right: bigint): bigint => left & right,
  '|': (left: bigint, right: bigint): bigint => left | right,
  '^': (left: bigint, right: bigint): bigint => left ^ right,
};

export function wrapInt(value: bigint): bigint {
  return BigInt.asIntN(64, value);
}

/** Go's `int(x)` on amd64, where every value that is out of range becomes MIN_INT. */
export function truncateToInt(value: bigint | number): bigint {
  if (typeof value === 'bigint') return value;
  return Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : MIN_INT;
}

export function roundHalfAway(value: number): number {
  return value < 0 ? -Math.round(-value) : Math.round(value);
}

/** Go's `math.Pow`, which squares for the integer part of the exponent and so rounds differently from `**`. */
export function computePower(base: number, exponent: number): number {
  if (base === 1 || (base === -1 && Math.abs(exponent) === Infinity)) return 1;
  const magnitude = Math.abs(exponent);
  if (magnitude === 0.5 && base > 0) return exponent < 0 ? 1 / Math.sqrt(base) : Math.sqrt(base);
  const integerExponent = Math.ceil(magnitude - 0.5);
  if (!Number.isSafeInteger(integerExponent)) return base ** exponent;
  let product = integerExponent === magnitude ? 1 : Math.exp((magnitude - integerExponent) * Math.log(base));
  for (let square = base, bits = integerExponent; bits > 0; square *= square, bits = Math.floor(bits / 2)) {
    if (bits % 2 === 1) product *= square;
  }
  if (!Number.isFinite(product) || product === 0) return base ** exponent;
  return exponent < 0 ? 1 / product : product;
}

/** Parses `digits` in `BigInt` syntax. Undefined if the signed value does not fit in 64 bits. */
export function parseInt64(sign: string, digits: string): bigint | undefined {
  if (Number(digits) > 2 ** 63) return undefined;
  const value = sign === '-' ? -BigInt(digits) : BigInt(digits);
  return wrapInt(value) === value ? value : undefined;
}

/** Go's `strconv.Atoi`. */
export function parseDecimalInt(text: string): bigint | undefined {
  const [, sign = '', digits] = /^([-+]?)(\d+)$/.exec(text) ?? [];
  return digits ? parseInt64(sign, digits) : undefined;
}

/** Go's `strconv.ParseFloat`. */
export function parseGoFloat(text: string): number | undefined {
  if (/^nan$/i.test(text)) return Number.NaN;
  const sign = text.startsWith('-') ? -1 : 1;
  if (/^[-+]?inf(?:inity)?$/i.test(text)) return sign * Infinity;
  const digits = text.replace(/(?<=\d)_(?=\d)/g, '');
  const [, integerPart = '', fraction = '', exponent] =
    /^[-+]?0x([\da-f]*)(?:\.([\da-f]*))?p([-+]?\d+)$/i.exec(digits) ?? [];
  let value = Number.NaN;
  if (exponent) value = sign * Number(`0x${integerPart}${fraction}`) * 2 ** (Number(exponent) - 4 * fraction.length);
  else if (/^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i.test(digits)) value = Number(digits);
  return Number.isFinite(value) ? value : undefined;
}

/** Go's `%v` format: the shortest digits that round-trip, with an exponent outside [1e-4, 1e6). */
export function formatFloat(value: number): string {
  if (Number.isNaN(value)) return 'NaN';
  if (!Number.isFinite(value)) return value > 0 ? '+Inf' : '-Inf';
  if (value < 0 || Object.is(value, -0)) return `-${formatFloat(-value)}`;
  if (value === 0 || (value >= 1e-4 && value < 1e6)) return String(value);
  return value.toExponential().replace(/(?<=e[-+])\d$/, '0$&');
}
