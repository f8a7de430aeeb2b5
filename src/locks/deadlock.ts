// Deadlock detection on the wait-for graph: a request waits for locks, a lock for its holders, and a holder for the
// requests of the nodes that it encloses. A semaphore needs only one of its holders to finish, so a cycle alone is
// not a deadlock. The graph is first reduced by everything that can still finish.
import type { LockEntry, LockTable } from './table.ts';

/** A lock's name, a holder or a waiting request. */
type Vertex = string | LockEntry;
type Graph = Map<Vertex, Vertex[]>;

export interface Deadlock {
  /** The newest request, and those of its workflow that wait for the same locks inside the same holders. */
  victims: LockEntry[];
  /** From the lock that the newest request waits for, to the holder that encloses that request. */
  cycle: { lock: string; holder: LockEntry }[];
}

/** Returns one deadlock that a waiter for one of `lockNames` is part of or blocked by. */
export function findDeadlock(table: LockTable, lockNames: Iterable<string>): Deadlock | undefined {
  const graph = buildWaitForGraph(table, lockNames);
  const reversedGraph = reverseGraph(graph);
  removeUnblockedVertices(table, graph, reversedGraph);
  const component = findTerminalComponent(graph, reversedGraph);
  const requests = component.filter((vertex): vertex is LockEntry => typeof vertex !== 'string' && !vertex.held);
  if (requests.length === 0) return undefined;
  const newestRequest = requests.reduce((left, right) => (right.sequence > left.sequence ? right : left));
  const getKey = (entry: LockEntry): string => JSON.stringify([entry.run, entry.locks, entry.enclosingHolders]);
  const newestKey = getKey(newestRequest);
  return {
    victims: requests.filter((request) => getKey(request) === newestKey),
    cycle: findCycle(graph, newestRequest),
  };
}

function buildWaitForGraph(table: LockTable, lockNames: Iterable<string>): Graph {
  const graph: Graph = new Map();
  const requestsByWorkflow = new Map<string, Map<string, LockEntry[]>>();
  function getSuccessors(vertex: Vertex): Vertex[] {
    if (typeof vertex === 'string') return table.getBlockingHolders(vertex);
    if (!vertex.held) return vertex.locks;
    const requestsByHolder = requestsByWorkflow.getOrInsertComputed(vertex.run, (id) => indexRequests(table, id));
    return requestsByHolder.get(vertex.node) ?? [];
  }
  const reachedVertices = new Set<Vertex>(lockNames);
  for (const vertex of reachedVertices) {
    const successors = getSuccessors(vertex);
    graph.set(vertex, successors);
    for (const successor of successors) reachedVertices.add(successor);
  }
  return graph;
}

function indexRequests(table: LockTable, workflowId: string): Map<string, LockEntry[]> {
  const requestsByHolder = new Map<string, LockEntry[]>();
  for (const request of table.getRequests(workflowId)) {
    if (request.held) continue;
    for (const holder of request.enclosingHolders ?? []) requestsByHolder.getOrInsert(holder, []).push(request);
  }
  return requestsByHolder;
}

function reverseGraph(graph: Graph): Graph {
  const reversedGraph: Graph = new Map();
  for (const [vertex, successors] of graph)
    for (const successor of successors) reversedGraph.getOrInsert(successor, []).push(vertex);
  return reversedGraph;
}

/** A lock is unblocked once fewer holders than its limit are blocked; any other vertex, once no successor is. */
function removeUnblockedVertices(table: LockTable, graph: Graph, reversedGraph: Graph): void {
  const remainingCounts = new Map<Vertex, number>();
  const unblockedVertices = new Set<Vertex>();
  for (const [vertex, { length }] of graph) {
    remainingCounts.set(vertex, typeof vertex === 'string' ? length - table.getLimit(vertex) + 1 : length);
    if (length === 0) unblockedVertices.add(vertex);
  }
  for (const vertex of unblockedVertices) {
    graph.delete(vertex);
    for (const predecessor of reversedGraph.get(vertex) ?? []) {
      const remainingCount = (remainingCounts.get(predecessor) ?? 0) - 1;
      remainingCounts.set(predecessor, remainingCount);
      if (remainingCount === 0) unblockedVertices.add(predecessor);
    }
  }
}

/**
 * A strongly connected component that no edge leaves. A request outside such a component may only be waiting behind a
 * deadlock. When the reversed graph is traversed from each unvisited vertex in turn, the last root is in one.
 */
function findTerminalComponent(graph: Graph, reversedGraph: Graph): Vertex[] {
  const visitedVertices = new Set<Vertex>();
  let lastRoot: Vertex | undefined;
  for (const root of graph.keys()) {
    if (visitedVertices.has(root)) continue;
    lastRoot = root;
    visitedVertices.add(root);
    const isUnvisited = (vertex: Vertex): boolean => graph.has(vertex) && !visitedVertices.has(vertex);
    for (const vertex of traverseGraph(reversedGraph, root, isUnvisited).keys()) visitedVertices.add(vertex);
  }
  return lastRoot === undefined ? [] : [...traverseGraph(graph, lastRoot, (vertex) => graph.has(vertex)).keys()];
}

/** Breadth-first. Maps each vertex that is reached by at least one edge to its predecessor. */
function traverseGraph(graph: Graph, root: Vertex, isIncluded: (vertex: Vertex) => boolean): Map<Vertex, Vertex> {
  const predecessors = new Map<Vertex, Vertex>();
  const queue = [root];
  for (const vertex of queue) {
    for (const successor of graph.get(vertex) ?? []) {
      if (predecessors.has(successor) || !isIncluded(successor)) continue;
      predecessors.set(successor, vertex);
      queue.push(successor);
    }
  }
  return predecessors;
}

/** The shortest cycle through `request`, which consists of a request, a lock and a holder, repeated. */
function findCycle(graph: Graph, request: LockEntry): Deadlock['cycle'] {
  const predecessors = traverseGraph(graph, request, (vertex) => graph.has(vertex));
  const cycle: Deadlock['cycle'] = [];
  let waiter: Vertex = request;
  do {
    const holder = predecessors.get(waiter) as LockEntry;
    const lock = predecessors.get(holder) as string;
    cycle.push({ lock, holder });
    waiter = predecessors.get(lock) as LockEntry;
  } while (waiter !== request);
  return cycle.reverse();
}
