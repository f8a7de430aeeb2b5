import type { FunctionTable } from '../go/functions.ts';
import { COLLECTION_BUILTINS } from './collections.ts';
import { CONVERSION_BUILTINS } from './conversions.ts';
import { NUMBER_BUILTINS } from './numbers.ts';
import { STRING_BUILTINS } from './strings.ts';
import { TIME_BUILTINS } from './times.ts';

/** expr-lang's builtins, apart from those that take a predicate. */
export const BUILTINS: FunctionTable = {
  ...COLLECTION_BUILTINS,
  ...CONVERSION_BUILTINS,
  ...NUMBER_BUILTINS,
  ...STRING_BUILTINS,
  ...TIME_BUILTINS,
};
