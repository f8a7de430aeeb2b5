import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { LockTable } from '../../src/locks/table.ts';

const LOCK_NAMES = ['a', 'b', 'c', '__proto__'];
const buildRequest = (workflowId, locks, overrides = {}) => ({
  run: workflowId,
  node: '.',
  locks,
  priority: 0,
  createdAtMs: 0,
  ...overrides,
});
const getWorkflowIds = (requests) => requests.map((request) => request.run);

function createTable(limits, ...requests) {
  const table = new LockTable();
  for (const request of requests) table.add(request);
  for (const [name, limit] of Object.entries(limits)) table.setLimit(name, limit);
  return table;
}

/** An unoptimized implementation of the grant rules. `requests` is in insertion order. */
function grantByReferenceModel(requests, limits) {
  const hasCapacity = (name) =>
    requests.filter(({ held, locks }) => held && locks.includes(name)).length < limits.get(name);
  const grantedRequests = [];
  for (;;) {
    const queue = requests
      .filter(({ held }) => !held)
      .sort((left, right) => right.priority - left.priority || left.createdAtMs - right.createdAtMs);
    const isFirst = (request) =>
      request.locks.every((name) => queue.find(({ locks }) => locks.includes(name)) === request);
    const nextRequest = queue.find(
      (request) => request.locks.every(hasCapacity) && (request.overtakes || isFirst(request)),
    );
    if (!nextRequest) return grantedRequests;
    nextRequest.held = true;
    grantedRequests.push(nextRequest);
  }
}

const workflowIdArbitrary = fc.nat(11).map(String);
const actionArbitrary = fc.oneof(
  {
    weight: 4,
    arbitrary: fc.record({
      add: fc.record({
        run: workflowIdArbitrary,
        locks: fc.subarray(LOCK_NAMES, { minLength: 1, maxLength: 2 }),
        priority: fc.integer({ min: -1, max: 1 }),
        createdAtMs: fc.nat(2),
        overtakes: fc.boolean(),
      }),
    }),
  },
  { weight: 2, arbitrary: fc.record({ remove: workflowIdArbitrary }) },
  { weight: 1, arbitrary: fc.record({ limit: fc.tuple(fc.constantFrom(...LOCK_NAMES), fc.nat(3)) }) },
  { weight: 1, arbitrary: fc.constant({ shouldRestore: true }) },
);

describe('LockTable', () => {
  it('matches the reference model across resends, limit changes and checkpoints, and starves no request', async () => {
    const batches = fc.array(fc.array(actionArbitrary, { maxLength: 5 }), { maxLength: 30, size: 'max' });
    const property = fc.property(batches, (actions) => {
      let table = new LockTable();
      let requests = [];
      const limits = new Map(LOCK_NAMES.map((name) => [name, 1]));
      const expectSameGrants = () => {
        for (const [name, limit] of limits) table.setLimit(name, limit);
        expect(getWorkflowIds(table.grantRequests()).sort()).toEqual(
          getWorkflowIds(grantByReferenceModel(requests, limits)).sort(),
        );
      };
      const removeRequest = (workflowId) => {
        table.remove(workflowId, '.');
        requests = requests.filter((request) => request.run !== workflowId);
      };
      for (const batch of actions) {
        for (const { add: newRequest, remove: removedId, limit, shouldRestore } of batch) {
          const existingRequest = requests.find((request) => request.run === newRequest?.run);
          if (newRequest) table.add({ ...(existingRequest ?? newRequest), node: '.', held: false });
          if (newRequest && !existingRequest) requests.push({ ...newRequest });
          if (removedId) removeRequest(removedId);
          if (limit) limits.set(...limit);
          if (shouldRestore) table = createTable({}, ...JSON.parse(JSON.stringify(table.getAllRequests())));
        }
        expectSameGrants();
      }
      for (const name of LOCK_NAMES) limits.set(name, 1);
      while (requests.length > 0) {
        expectSameGrants();
        const holder = requests.find(({ held }) => held);
        expect(holder).toBeDefined();
        removeRequest(holder.run);
      }
      expect(table.size).toBe(0);
    });
    await fc.assert(property, { seed: 6, numRuns: 400 });
  });

  it('reserves a free lock for the first waiter, unless a later request has `overtakes`', () => {
    const table = createTable(
      { a: 1, b: 1 },
      buildRequest('holder', ['a'], { held: true }),
      buildRequest('both', ['a', 'b']),
      buildRequest('later', ['b']),
    );
    expect(table.grantRequests()).toEqual([]);
    table.add(buildRequest("holder's step", ['b'], { overtakes: true }));
    expect(getWorkflowIds(table.grantRequests())).toEqual(["holder's step"]);
  });

  it('accepts a restored holder above the limit, and grants nothing until there is capacity', () => {
    const table = createTable(
      { a: 1 },
      buildRequest('first', ['a']),
      buildRequest('second', ['a']),
      buildRequest('third', ['a']),
    );
    expect(getWorkflowIds(table.grantRequests())).toEqual(['first']);
    table.add(buildRequest('third', ['a'], { held: true }));
    table.remove('first', '.');
    expect(table.grantRequests()).toEqual([]);
    table.remove('third', '.');
    expect(getWorkflowIds(table.grantRequests())).toEqual(['second']);
  });

  it('reads few requests per grant while thousands wait for a namespace at its limit', () => {
    let accessCount = 0;
    const countAccess = (target, key) => {
      accessCount++;
      return target[key];
    };
    const createCountingProxy = (locks) => new Proxy(locks, { get: countAccess });
    const buildSlotRequest = (workflowId, namespace) =>
      buildRequest(workflowId, createCountingProxy(['all', namespace]), { overtakes: true });
    const waiters = Array.from({ length: 5000 }, (_, index) => buildSlotRequest(`busy-${index}`, 'busy'));
    const table = createTable({ all: 2, busy: 1 }, ...waiters);
    table.grantRequests();
    accessCount = 0;
    table.add(buildSlotRequest('quiet', 'quiet'));
    table.setLimit('quiet', 1);
    table.remove('busy-0', '.');
    expect(getWorkflowIds(table.grantRequests())).toEqual(['busy-1', 'quiet']);
    expect(accessCount).toBeLessThan(500);
  });
});
