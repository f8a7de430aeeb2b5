import type { FieldPath } from '../diagnostics.ts';
import { replacePlaceholders } from '../substitute.ts';

export interface NameRule {
  pattern: RegExp;
  requirement: string;
}

/** For templates, steps, tasks and the containers of a container set. */
export const NODE_NAME: NameRule = {
  pattern: /^[a-zA-Z0-9][-a-zA-Z0-9]{0,127}$/,
  requirement: "use at most 128 letters, digits and '-', and start with a letter or digit",
};

/** For parameters and artifacts. */
export const VALUE_NAME: NameRule = {
  pattern: /^[-\w]+$/,
  requirement: "use only letters, digits, '_' and '-'",
};

/** `fieldPath` is that of the name. A non-empty `name` is added to `usedNames`. */
export function checkName(
  fieldPath: FieldPath,
  name: string | undefined,
  rule: NameRule,
  usedNames?: Set<string>,
): void {
  if (!name) return fieldPath.error('name is required');
  const isValid = rule.pattern.test(replacePlaceholders(name, 'x'));
  if (!isValid) fieldPath.error(`name '${name}' is invalid: ${rule.requirement}`);
  else if (usedNames?.has(name)) fieldPath.error(`name '${name}' is not unique`);
  usedNames?.add(name);
}

export function checkNames(listPath: FieldPath, items: { name?: string }[] | undefined, rule: NameRule): void {
  const usedNames = new Set<string>();
  for (const [index, { name }] of items?.entries() ?? [])
    checkName(listPath.join(index, 'name'), name, rule, usedNames);
}
