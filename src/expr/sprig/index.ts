import { throwError } from '../go/bytes.ts';
import type { Call, FunctionTable, Implementation } from '../go/functions.ts';
import { CASE_FUNCTIONS } from './cases.ts';
import { CERTIFICATE_FUNCTIONS } from './certificates.ts';
import { CRYPTO_FUNCTIONS } from './crypto.ts';
import { DATE_FUNCTIONS } from './dates.ts';
import { DICT_FUNCTIONS } from './dicts.ts';
import { LIST_FUNCTIONS } from './lists.ts';
import { NUMBER_FUNCTIONS } from './numbers.ts';
import { PATH_FUNCTIONS } from './paths.ts';
import { RANDOM_FUNCTIONS } from './random.ts';
import { SEMVER_FUNCTIONS } from './semver.ts';
import { STRING_FUNCTIONS } from './strings.ts';
import { URL_FUNCTIONS } from './urls.ts';
import { VALUE_FUNCTIONS } from './values.ts';

function defineUnsupported(reason: string): Implementation {
  return ({ name }: Call): never => throwError(`sprig.${name} is not available: ${reason}`);
}

/** Sprig 3.3 without `env` and `expandenv`, as in Argo. */
export const SPRIG_FUNCTIONS: FunctionTable = {
  ...CASE_FUNCTIONS,
  ...CERTIFICATE_FUNCTIONS,
  ...CRYPTO_FUNCTIONS,
  ...DATE_FUNCTIONS,
  ...DICT_FUNCTIONS,
  ...LIST_FUNCTIONS,
  ...NUMBER_FUNCTIONS,
  ...PATH_FUNCTIONS,
  ...RANDOM_FUNCTIONS,
  ...SEMVER_FUNCTIONS,
  ...STRING_FUNCTIONS,
  ...URL_FUNCTIONS,
  ...VALUE_FUNCTIONS,
  getHostByName: defineUnsupported('expressions cannot use the network'),
  derivePassword: defineUnsupported('its counter is a uint32, which an expression cannot construct'),
};

const ALIASES = {
  date_in_zone: 'dateInZone',
  date_modify: 'dateModify',
  must_date_modify: 'mustDateModify',
  trimall: 'trimAll',
  biggest: 'max',
  tuple: 'list',
  push: 'append',
  mustPush: 'append',
};

/** In a Go template `mustX` returns the error on which `x` panics. In an expression both throw. */
const MUST_ALIAS_NAMES =
  'append prepend first rest last initial reverse uniq without has slice chunk compact deepCopy merge mergeOverwrite toRawJson regexFind regexFindAll regexReplaceAll regexReplaceAllLiteral regexSplit';
/** The controller's operating system is Linux, where `osBase` is `base`. */
const OS_ALIAS_NAMES = 'base dir clean ext isAbs';

function buildAliases(prefix: string, names: string): [alias: string, name: string][] {
  return names
    .split(' ')
    .map((name: string): [string, string] => [prefix + name.charAt(0).toUpperCase() + name.slice(1), name]);
}

const aliases = [
  ...Object.entries(ALIASES),
  ...buildAliases('must', MUST_ALIAS_NAMES),
  ...buildAliases('os', OS_ALIAS_NAMES),
];
for (const [alias, name] of aliases) {
  SPRIG_FUNCTIONS[alias] = SPRIG_FUNCTIONS[name] ?? throwError(`sprig.${alias} is an alias of undefined sprig.${name}`);
}
