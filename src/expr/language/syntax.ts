/** The tree of an expr-lang expression. Strings and names are Go strings (see go/bytes.ts). */
export type Node =
  | { kind: 'literal'; value: null | boolean | bigint | number | string }
  | { kind: 'bytes'; value: string }
  | { kind: 'name'; name: string }
  /** `#`, `#index` or `#acc`; the name of the first is empty. */
  | { kind: 'pointer'; name: string }
  | { kind: 'list'; items: Node[] }
  | { kind: 'map'; pairs: [key: Node, value: Node][] }
  | { kind: 'unary'; operator: string; operand: Node }
  | { kind: 'binary'; operator: string; left: Node; right: Node }
  | { kind: 'conditional'; condition: Node; whenTrue: Node; whenFalse: Node }
  | { kind: 'let'; name: string; value: Node; body: Node }
  | { kind: 'sequence'; items: Node[] }
  | { kind: 'member'; target: Node; key: Node; optional: boolean }
  | { kind: 'method'; target: Node; name: string; optional: boolean; args: Node[] }
  | { kind: 'slice'; target: Node; from: Node | undefined; to: Node | undefined }
  /** The accesses that one `?.` on nil skips. */
  | { kind: 'chain'; body: Node }
  | { kind: 'call'; name: string; args: Node[] }
  /** A builtin such as `map`, whose predicate is evaluated for each element. */
  | { kind: 'loop'; name: LoopName; source: Node; predicate: Node | undefined; extraArg: Node | undefined };

export type NodeByKind<Kind extends Node['kind']> = Extract<Node, { kind: Kind }>;

/** The minimum and maximum argument count of each builtin that takes a predicate. */
export const LOOP_ARITIES = {
  all: [2, 2],
  none: [2, 2],
  any: [2, 2],
  one: [2, 2],
  filter: [2, 2],
  map: [2, 2],
  count: [1, 2],
  sum: [1, 2],
  find: [2, 2],
  findIndex: [2, 2],
  findLast: [2, 2],
  findLastIndex: [2, 2],
  groupBy: [2, 2],
  sortBy: [2, 3],
  reduce: [2, 3],
} as const;

export type LoopName = keyof typeof LOOP_ARITIES;

export function isLoopName(name: string): name is LoopName {
  return Object.hasOwn(LOOP_ARITIES, name);
}

export function getChildNodes(node: Node): Node[] {
  switch (node.kind) {
    case 'literal':
    case 'bytes':
    case 'name':
    case 'pointer':
      return [];
    case 'list':
    case 'sequence':
      return node.items;
    case 'map':
      return node.pairs.flat();
    case 'unary':
      return [node.operand];
    case 'binary':
      return [node.left, node.right];
    case 'conditional':
      return [node.condition, node.whenTrue, node.whenFalse];
    case 'let':
      return [node.value, node.body];
    case 'member':
      return [node.target, node.key];
    case 'method':
      return [node.target, ...node.args];
    case 'slice':
      return [node.target, node.from ?? [], node.to ?? []].flat();
    case 'chain':
      return [node.body];
    case 'call':
      return node.args;
    case 'loop':
      return [node.source, node.predicate ?? [], node.extraArg ?? []].flat();
  }
}

/** Returns the parts of `a.b['c']`, or undefined unless `node` is a name followed by constant keys. */
export function getStaticPath(node: Node): string[] | undefined {
  if (node.kind === 'name') return [node.name];
  if (node.kind === 'chain') return getStaticPath(node.body);
  if (node.kind !== 'member' || node.key.kind !== 'literal' || typeof node.key.value !== 'string') return undefined;
  const path = getStaticPath(node.target);
  path?.push(node.key.value);
  return path;
}
