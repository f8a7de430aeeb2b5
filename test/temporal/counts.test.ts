// The counts that determine performance: Temporal history events and API server requests.
import { afterAll, expect, it } from 'vitest';
import { LABEL } from '../../src/api/labels.ts';
import { PODS, WORKFLOWS } from '../../src/api/resources.ts';
import { formatWorkflowId } from '../../src/api/workflow.ts';
import { createEnvironment, waitUntil } from '../controller/test-environment.ts';
import { listLocalActivities, startTemporal } from '../support/temporal.ts';

/** By design, a stall of several seconds on a loaded machine costs an extra read or workflow task. */
const RETRY_ON_STALL = { retry: 2 };

const { address, client, stop: stopTemporal } = await startTemporal();
afterAll(stopTemporal);

async function measureCost(main, { onTestFinished }) {
  const environment = createEnvironment({ address }, { onTestFinished });
  const requests = {};
  const createCountingMethod =
    (verb) =>
    (type, ...args) => {
      const requestKind = `${verb} ${type.plural}`;
      if (type === PODS || type === WORKFLOWS) requests[requestKind] = (requests[requestKind] ?? 0) + 1;
      return environment.cluster[verb](type, ...args);
    };
  await environment.startController(
    new Proxy(environment.cluster, {
      get: (target, verb) =>
        ['watch', 'list', 'each'].includes(verb) ? target[verb].bind(target) : createCountingMethod(verb),
    }),
  );
  const startedAtMs = Date.now();
  const workflowRef = await environment.submitWorkflow(main);
  expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');
  const handle = client.workflow.getHandle(formatWorkflowId(workflowRef));
  await waitUntil(async () => expect((await handle.describe()).status.name).toBe('COMPLETED'));
  const elapsedMs = Date.now() - startedAtMs;
  const maxWriteCount = 1 + elapsedMs / 500;
  const unreleasedQuery = { labelSelector: `${LABEL.completed}=false` };
  await waitUntil(async () => expect(await environment.cluster.list(PODS, unreleasedQuery)).toEqual([]));
  const { 'patch workflows': statusWriteCount, 'preview pods': dryRunCount, ...otherRequests } = requests;
  expect(statusWriteCount, 'status writes are limited by time, not made for each step').toBeLessThanOrEqual(
    maxWriteCount,
  );
  expect(dryRunCount, 'a dry run is cached, not made for each step').toBeLessThanOrEqual(1 + elapsedMs / 2000);
  const history = await handle.fetchHistory();
  return { requests: otherRequests, activities: listLocalActivities(history), eventCount: history.events.length };
}

it('a workflow of one step takes one task of two activities, and no read', RETRY_ON_STALL, async (context) => {
  expect(await measureCost('container: {image: i, command: [c]}', context)).toEqual({
    requests: { 'create pods': 1, 'patch pods': 1 },
    activities: ['executeCommands', 'finalizeWorkflow'],
    eventCount: 7,
  });
});

it('a step of a chain takes one history event and two writes', RETRY_ON_STALL, async (context) => {
  const steps = Array.from({ length: 10 }, (_, index) => [{ name: `s${index}`, template: 'work' }]);
  const { requests, activities } = await measureCost(JSON.stringify({ steps }), context);
  expect(requests).toEqual({ 'create pods': 10, 'patch pods': 10 });
  expect(activities).toEqual([...steps.map(() => 'executeCommands'), 'finalizeWorkflow']);
});

it("a loop's steps share their history events", RETRY_ON_STALL, async (context) => {
  const { requests, eventCount } = await measureCost(
    'steps: [[{name: a, template: work, withSequence: {count: "500"}}]]',
    context,
  );
  expect(requests).toEqual({ 'create pods': 500, 'patch pods': 500 });
  expect(eventCount).toBeLessThan(50);
});
