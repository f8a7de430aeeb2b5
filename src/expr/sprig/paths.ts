import { defineFunc, type FunctionTable } from '../go/functions.ts';
import { STRING } from '../go/parameters.ts';
import { splitString } from '../go/strings.ts';

function cleanPath(path: string): string {
  const root = path.startsWith('/') ? '/' : '';
  const segments: string[] = [];
  for (const segment of splitString(path, '/')) {
    if (segment === '..' && (root || (segments.at(-1) ?? '..') !== '..')) segments.pop();
    else if (segment !== '' && segment !== '.') segments.push(segment);
  }
  return root + segments.join('/') || '.';
}

function getExtension(path: string): string {
  const dotIndex = path.lastIndexOf('.');
  return dotIndex > path.lastIndexOf('/') ? path.slice(dotIndex) : '';
}

export const PATH_FUNCTIONS: FunctionTable = {
  base: defineFunc([STRING], (path: string): string => splitString(path, '/').findLast(Boolean) ?? (path ? '/' : '.')),
  dir: defineFunc([STRING], (path: string): string => cleanPath(path.slice(0, path.lastIndexOf('/') + 1))),
  clean: defineFunc([STRING], cleanPath),
  ext: defineFunc([STRING], getExtension),
  isAbs: defineFunc([STRING], (path: string): boolean => path.startsWith('/')),
};
