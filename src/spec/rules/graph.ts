// Dependency graphs of a DAG's tasks or a container set's containers. Nothing here recurses: a chain may be very long.

/** Each node's dependencies, all of which are nodes. */
export type Graph = ReadonlyMap<string, readonly string[]>;

/** Sorts every node after its dependencies. Omits nodes that are in a cycle or depend on one. */
export function sortTopologically(graph: Graph): string[] {
  const pendingCounts = new Map<string, number>();
  const dependents = new Map<string, string[]>(Array.from(graph.keys(), (node) => [node, []]));
  const order: string[] = [];
  for (const [node, dependencies] of graph) {
    pendingCounts.set(node, dependencies.length);
    if (dependencies.length === 0) order.push(node);
    for (const dependency of dependencies) dependents.get(dependency)?.push(node);
  }
  for (const node of order) {
    for (const dependent of dependents.get(node) ?? []) {
      const pendingCount = (pendingCounts.get(dependent) ?? 0) - 1;
      pendingCounts.set(dependent, pendingCount);
      if (pendingCount === 0) order.push(dependent);
    }
  }
  return order;
}

/** Returns disjoint cycles. Each starts and ends at the same node. */
export function findCycles(graph: Graph, order: readonly string[]): string[][] {
  const sortedNodes = new Set(order);
  const visitedNodes = new Set(order);
  const cycles: string[][] = [];
  for (const startNode of graph.keys()) {
    const path: string[] = [];
    let node: string | undefined = startNode;
    while (node !== undefined && !visitedNodes.has(node)) {
      visitedNodes.add(node);
      path.push(node);
      node = graph.get(node)?.find((dependency) => !sortedNodes.has(dependency));
    }
    if (node !== undefined && path.includes(node)) cycles.push([...path.slice(path.indexOf(node)), node]);
  }
  return cycles;
}

export function describeCycle(cycle: readonly string[]): string {
  const listedNodes = cycle.length > 12 ? [...cycle.slice(0, 10), '...', ...cycle.slice(-1)] : cycle;
  return `dependency cycle detected: ${listedNodes.join('->')}`;
}

const ANCESTORS_PER_PASS = 2048;

/** Returns the `pairs` in which `ancestor` does not precede `node`. One pass over `graph` checks many ancestors. */
export function findInvalidAncestries<Pair extends { node: string; ancestor: string }>(
  graph: Graph,
  order: readonly string[],
  pairs: readonly Pair[],
): Pair[] {
  const parentsByNode = new Map<string, Set<string>>();
  const getParents = (node: string): Set<string> =>
    parentsByNode.getOrInsertComputed(node, () => new Set(graph.get(node)));
  const indirectPairs = pairs.filter(({ node, ancestor }) => !getParents(node).has(ancestor));
  const ancestors = [...new Set(indirectPairs.map(({ ancestor }) => ancestor))];
  const invalidPairs: Pair[] = [];
  for (let batchStart = 0; batchStart < ancestors.length; batchStart += ANCESTORS_PER_PASS) {
    const batch = ancestors.slice(batchStart, batchStart + ANCESTORS_PER_PASS);
    const bits = new Map(batch.map((ancestor, index) => [ancestor, 1n << BigInt(index)]));
    const ancestorMasks = new Map<string, bigint>();
    for (const node of order) {
      let mask = 0n;
      for (const parent of graph.get(node) ?? []) mask |= (ancestorMasks.get(parent) ?? 0n) | (bits.get(parent) ?? 0n);
      ancestorMasks.set(node, mask);
    }
    for (const pair of indirectPairs) {
      const [mask, bit] = [ancestorMasks.get(pair.node), bits.get(pair.ancestor)];
      if (mask !== undefined && bit !== undefined && (mask & bit) === 0n) invalidPairs.push(pair);
    }
  }
  return invalidPairs;
}
