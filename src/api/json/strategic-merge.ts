// Kubernetes' strategic merge patch: a merge patch in which some lists merge item by item.
import { UserError } from '../errors.ts';
import { getOwnValue, isRecord, setOwnValue } from './values.ts';

/** The merge key of each list, by `field` or `parent.field`. A list with none, or null, is replaced whole. */
type MergeKeys = Readonly<Record<string, string | null>>;

/** The merge key of a list of strings. */
const BY_VALUE = '';

const POD_MERGE_KEYS: MergeKeys = {
  containers: 'name',
  initContainers: 'name',
  ephemeralContainers: 'name',
  env: 'name',
  ports: 'containerPort',
  volumeMounts: 'mountPath',
  volumeDevices: 'devicePath',
  volumes: 'name',
  imagePullSecrets: 'name',
  hostAliases: 'ip',
  resourceClaims: 'name',
  schedulingGates: 'name',
  topologySpreadConstraints: 'topologyKey',
  ownerReferences: 'uid',
  finalizers: BY_VALUE,
};

/** For workflow specs and templates. Unlike a pod's, their tolerations merge. */
const WORKFLOW_MERGE_KEYS: MergeKeys = {
  ...POD_MERGE_KEYS,
  templates: 'name',
  parameters: 'name',
  artifacts: 'name',
  tasks: 'name',
  sidecars: 'name',
  tolerations: 'key',
  resourceClaims: null,
  'containerSet.containers': null,
  'containerSet.volumeMounts': null,
};

interface MergeRules {
  keys: MergeKeys;
  /** The patch is a decoded object rather than a user's patch, so its blank fields count as unset. */
  isDecoded: boolean;
}

const DIRECTIVE = /^\$(patch$|retainKeys$|setElementOrder\/|deleteFromPrimitiveList\/)/;

/** In a decoded object, an unknown directive is ignored like any other unknown field. */
function getDirective(value: unknown, { isDecoded }: MergeRules): 'merge' | 'replace' | 'delete' | undefined {
  const directive = isRecord(value) ? value.$patch : undefined;
  if (directive === 'merge' || directive === 'replace' || directive === 'delete') return directive;
  if (directive === undefined || isDecoded) return undefined;
  throw new UserError(`unknown patch type: ${JSON.stringify(directive)}`);
}

function getIdentity(item: unknown, key: string): unknown {
  return isRecord(item) ? item[key] : item;
}

function createIndexLookup(items: unknown[], key: string): (item: unknown) => number {
  const indexes = new Map(items.map((item, index) => [getIdentity(item, key), index]));
  return (item) => indexes.get(getIdentity(item, key)) ?? -1;
}

/**
 * Items in `order` keep that order, and the others keep the order of `base`. Where `base` does not order two items,
 * the one in `order` comes first, so existing environment variables can reference one that a patch adds.
 */
function orderItems(base: unknown[], mergedItems: unknown[], order: unknown[], key: string): unknown[] {
  const [getBaseIndex, getOrderIndex] = [createIndexLookup(base, key), createIndexLookup(order, key)];
  const orderedItems = mergedItems
    .filter((item) => getOrderIndex(item) >= 0)
    .sort((a, b) => getOrderIndex(a) - getOrderIndex(b));
  const otherItems = mergedItems.filter((item) => getOrderIndex(item) < 0);
  const result: unknown[] = [];
  let index = 0;
  for (const item of orderedItems) {
    while (index < otherItems.length && getBaseIndex(otherItems[index]) < getBaseIndex(item))
      result.push(otherItems[index++]);
    result.push(item);
  }
  return result.concat(otherItems.slice(index));
}

function mergeList(base: unknown[], patch: unknown[], field: string, key: string, rules: MergeRules): unknown[] {
  const shouldReplace = patch.some((item) => getDirective(item, rules) === 'replace');
  const deletions = patch.filter((item) => getDirective(item, rules) === 'delete');
  const deletedIds = new Set(deletions.map((item) => getIdentity(item, key)));
  const changes = patch.filter((item) => (getDirective(item, rules) ?? 'merge') === 'merge');
  if (shouldReplace || base.length === 0) return changes.map((item) => mergeValue(undefined, item, field, rules));

  const mergedItems = base.filter((item) => !deletedIds.has(getIdentity(item, key)));
  const indexes = new Map(mergedItems.map((item, index) => [getIdentity(item, key), index]));
  for (const item of changes) {
    const identity = getIdentity(item, key);
    if (identity === undefined && !rules.isDecoded) {
      throw new UserError(`an item of ${field} does not contain declared merge key: ${key}`);
    }
    const index = indexes.getOrInsert(identity, mergedItems.length);
    mergedItems[index] = mergeValue(mergedItems[index], item, field, rules);
  }
  return orderItems(base, mergedItems, changes, key);
}

function getMergeKey(keys: MergeKeys, parent: string, field: string): string | undefined {
  const qualifiedKey = getOwnValue(keys, `${parent}.${field}`);
  return (qualifiedKey === undefined ? getOwnValue(keys, field) : qualifiedKey) ?? undefined;
}

function applyListDirective(result: Record<string, unknown>, name: string, items: unknown[], key: string): void {
  const [directive, field = ''] = name.split('/');
  const list = getOwnValue(result, field);
  if (!Array.isArray(list)) return;
  if (directive === '$setElementOrder') return setOwnValue(result, field, orderItems(list, list, items, key));
  const deletedItems = new Set(items);
  const remainingItems = list.filter((item) => !deletedItems.has(item));
  setOwnValue(result, field, remainingItems);
}

/** An empty `value` or `default` counts as set. */
function isBlank(field: string, value: unknown): boolean {
  return Array.isArray(value) ? value.length === 0 : value === '' && field !== 'value' && field !== 'default';
}

function mergeValue(base: unknown, patch: unknown, parent: string, rules: MergeRules): unknown {
  if (!isRecord(patch) || (rules.isDecoded && base === undefined)) return patch;
  if (getDirective(patch, rules) === 'delete') return {};
  const result: Record<string, unknown> = isRecord(base) && getDirective(patch, rules) !== 'replace' ? { ...base } : {};
  for (const [field, value] of Object.entries(patch)) {
    if (value === undefined || DIRECTIVE.test(field)) continue;
    const baseValue = getOwnValue(result, field);
    if (rules.isDecoded && baseValue !== undefined && isBlank(field, value)) continue;
    const key = Array.isArray(value) ? getMergeKey(rules.keys, parent, field) : undefined;
    const baseList = Array.isArray(baseValue) ? baseValue : [];
    if (value === null || getDirective(value, rules) === 'delete') delete result[field];
    else if (key === undefined) setOwnValue(result, field, mergeValue(baseValue, value, field, rules));
    else setOwnValue(result, field, mergeList(baseList, value as unknown[], field, key, rules));
  }
  for (const [name, items] of Object.entries(patch)) {
    if (!Array.isArray(items) || !DIRECTIVE.test(name)) continue;
    if (name === '$retainKeys') {
      for (const field of Object.keys(result)) if (!items.includes(field)) delete result[field];
    } else {
      applyListDirective(result, name, items, getMergeKey(rules.keys, parent, name.split('/')[1] ?? '') ?? BY_VALUE);
    }
  }
  return result;
}

/**
 * Neither argument is mutated; the result shares their unchanged parts.
 * @throws UserError if the patch has an unknown directive, or a list item without its merge key.
 */
export function applyStrategicMerge<T>(base: T, patch: unknown): T {
  return mergeValue(base, patch, '', { keys: POD_MERGE_KEYS, isDecoded: false }) as T;
}

/** Merges a workflow's spec or a template over `defaults`. It mutates neither argument, and never throws. */
export function mergeDefaults<T extends object>(defaults: T, overrides: T): T {
  return mergeValue(defaults, overrides, '', { keys: WORKFLOW_MERGE_KEYS, isDecoded: true }) as T;
}
