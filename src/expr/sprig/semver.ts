// Versions and constraints by the rules of Masterminds/semver, which are more lenient than npm's.
import { chargeSteps } from '../budget.ts';
import { throwError } from '../go/bytes.ts';
import { quoteString } from '../go/format.ts';
import { defineFunc, type FunctionTable, findFunction, type Implementation } from '../go/functions.ts';
import { defineExactParameter, STRING } from '../go/parameters.ts';
import { GoObject, SizedInt, type Value } from '../go/values.ts';

const LABEL = '[\\dA-Za-z-]+(?:\\.[\\dA-Za-z-]+)*';
const SUFFIXES = `(?:-(${LABEL}))?(?:\\+(${LABEL}))?`;
const VERSION = new RegExp(`^v?(\\d+)(?:\\.(\\d+))?(?:\\.(\\d+))?${SUFFIXES}$`);
const CONSTRAINT = new RegExp(`^(!=|[<>]=?|=[<>]?|~>?|\\^)?v?((?:\\d+|[xX*])(?:\\.(?:\\d+|[xX*])){0,2})${SUFFIXES}$`);
const MAX_VERSION_BYTES = 256;
const MAX_CONSTRAINT_BYTES = 512;

class Version extends GoObject {
  readonly type = '*semver.Version';
  override readonly kind = 'ptr';
  /** Major, minor and patch. */
  readonly numbers: bigint[];
  readonly prerelease: string;
  private readonly metadata: string;
  private readonly originalText: string;

  constructor(text: string) {
    super();
    chargeSteps(50);
    const parts = text.length <= MAX_VERSION_BYTES ? VERSION.exec(text) : null;
    const [, major = '', minor = '0', patch = '0', prerelease = '', metadata = ''] = parts ?? [];
    this.numbers = [major, minor, patch].map(BigInt);
    const isOutOfRange = this.numbers.some((number: bigint): boolean => number >= 2n ** 64n);
    const hasLeadingZero = /(?:^|\.)0\d+(?:\.|$)/.test(prerelease);
    if (!parts || isOutOfRange || hasLeadingZero) throwError(`invalid semantic version ${quoteString(text)}`);
    this.prerelease = prerelease;
    this.metadata = metadata;
    this.originalText = text;
  }

  override toString(): string {
    return formatVersion(this.numbers, this.prerelease, this.metadata);
  }

  toJsonValue(): Value {
    return this.toString();
  }

  compare(version: Version): number {
    const order = compareIdentifiers(this.numbers.map(String), version.numbers.map(String));
    if (order || !this.prerelease || !version.prerelease)
      return order || Number(!this.prerelease) - Number(!version.prerelease);
    return compareIdentifiers(this.prerelease.split('.'), version.prerelease.split('.'));
  }

  private deriveVersion(numbers: bigint[], prerelease = '', metadata = ''): Version {
    return new Version((this.originalText.startsWith('v') ? 'v' : '') + formatVersion(numbers, prerelease, metadata));
  }

  override getMember(name: string): Value | undefined {
    chargeSteps(100);
    const [major = 0n, minor = 0n, patch = 0n] = this.numbers;
    const defineComparison = (convertOrder: (order: number) => Value): Implementation =>
      defineFunc([VERSION_PARAMETER], (version: Version): Value => convertOrder(this.compare(version)));
    const methods: FunctionTable = {
      Major: defineFunc([], (): SizedInt => new SizedInt('uint64', major)),
      Minor: defineFunc([], (): SizedInt => new SizedInt('uint64', minor)),
      Patch: defineFunc([], (): SizedInt => new SizedInt('uint64', patch)),
      Prerelease: defineFunc([], (): string => this.prerelease),
      Metadata: defineFunc([], (): string => this.metadata),
      Original: defineFunc([], (): string => this.originalText),
      String: defineFunc([], (): string => this.toString()),
      IncMajor: defineFunc([], (): Version => this.deriveVersion([major + 1n, 0n, 0n])),
      IncMinor: defineFunc([], (): Version => this.deriveVersion([major, minor + 1n, 0n])),
      IncPatch: defineFunc([], (): Version => this.deriveVersion([major, minor, this.prerelease ? patch : patch + 1n])),
      SetPrerelease: defineFunc(
        [STRING],
        (text: string): Version => this.deriveVersion(this.numbers, text, this.metadata),
      ),
      SetMetadata: defineFunc(
        [STRING],
        (text: string): Version => this.deriveVersion(this.numbers, this.prerelease, text),
      ),
      Compare: defineComparison(BigInt),
      Equal: defineComparison((order: number): boolean => order === 0),
      LessThan: defineComparison((order: number): boolean => order < 0),
      LessThanEqual: defineComparison((order: number): boolean => order <= 0),
      GreaterThan: defineComparison((order: number): boolean => order > 0),
      GreaterThanEqual: defineComparison((order: number): boolean => order >= 0),
    };
    return findFunction(methods, name);
  }
}

const VERSION_PARAMETER = defineExactParameter<Version>('*semver.Version');

function formatVersion(numbers: bigint[], prerelease: string, metadata: string): string {
  return numbers.join('.') + (prerelease && `-${prerelease}`) + (metadata && `+${metadata}`);
}

/** Numeric identifiers sort before others, and a list before any longer one that starts with it. */
function compareIdentifiers(left: string[], right: string[]): number {
  const index = left.findIndex((identifier: string, itemIndex: number): boolean => identifier !== right[itemIndex]);
  const [first, second] = [left[index], right[index]];
  if (first === undefined || second === undefined) return Math.sign(left.length - right.length);
  const [firstRank = 0, secondRank = 0] = [first, second].map((identifier: string): number =>
    /^\d+$/.test(identifier) ? identifier.length : MAX_VERSION_BYTES,
  );
  return Math.sign(firstRank - secondRank) || (first < second ? -1 : 1);
}

interface Constraint {
  operator: string;
  /** With zeros for the numbers that are wildcards or omitted. */
  bound: Version;
  /** How many of the three numbers are specified. */
  partCount: number;
}

function parseConstraint(text: string): Constraint {
  const [, operator = '=', numbers = '', prerelease] =
    CONSTRAINT.exec(text) ?? throwError(`improper constraint: ${quoteString(text)}`);
  const fixedParts = numbers.replace(/\.?[xX*].*/, '');
  const bound = new Version((fixedParts || '0') + (prerelease ? `-${prerelease}` : ''));
  return { operator, bound, partCount: fixedParts ? fixedParts.split('.').length : 0 };
}

function matchesConstraint(candidate: Version, { operator, bound, partCount }: Constraint): boolean {
  const order = candidate.compare(bound);
  const comparePrefix = (count: number): number =>
    compareIdentifiers(candidate.numbers.slice(0, count).map(String), bound.numbers.slice(0, count).map(String));
  const isPartial = partCount === 1 || partCount === 2;
  switch (operator) {
    case '<':
      return order < 0;
    case '>=':
    case '=>':
      return order >= 0;
    case '>':
      return (isPartial ? comparePrefix(partCount) : order) > 0;
    case '<=':
    case '=<':
      return (partCount === 3 ? order : comparePrefix(partCount || 2)) <= 0;
    case '!=':
      return isPartial
        ? comparePrefix(partCount) !== 0 || (partCount === 2 && candidate.prerelease !== bound.prerelease)
        : order !== 0;
    case '^': {
      const firstNonZero = bound.numbers.findIndex((number: bigint): boolean => number > 0n);
      return order >= 0 && comparePrefix(firstNonZero < 0 ? partCount || 3 : firstNonZero + 1) === 0;
    }
    default:
      if (operator === '=' && partCount === 3) return order === 0;
      if (!isPartial && !bound.numbers.some(Boolean)) return order >= 0;
      return order >= 0 && comparePrefix(Math.min(partCount, 2)) === 0;
  }
}

function parseConstraintGroup(text: string): Constraint[] {
  const normalizedText = text.replace(/([^\s,]+)\s+-\s+([^\s,]+)/g, '>=$1 <=$2').replace(/([<>=~^])\s+/g, '$1');
  const terms = normalizedText.trim().split(/\s*,\s*|\s+/);
  return terms.map(parseConstraint);
}

function matchesConstraints(text: string, versionText: string): boolean {
  if (text.length > MAX_CONSTRAINT_BYTES)
    throwError(`constraint string is too long (max ${MAX_CONSTRAINT_BYTES} bytes)`);
  chargeSteps(text.length * 30);
  const groups = text.split('||').map(parseConstraintGroup);
  const candidate = new Version(versionText);
  return groups.some((group: Constraint[]): boolean => {
    // A prerelease matches only a group of constraints in which one names a prerelease.
    if (candidate.prerelease && !group.some(({ bound }: Constraint): string => bound.prerelease)) return false;
    return group.every((constraint: Constraint): boolean => matchesConstraint(candidate, constraint));
  });
}

export const SEMVER_FUNCTIONS: FunctionTable = {
  semver: defineFunc([STRING], (text: string): Version => new Version(text)),
  semverCompare: defineFunc([STRING, STRING], matchesConstraints),
};
