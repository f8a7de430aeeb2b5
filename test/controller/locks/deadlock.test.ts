import { describe, expect, it } from 'vitest';
import { CONFIG_MAPS } from '../../../src/api/resources.ts';
import { MAX_SENT_WAITERS_PER_QUEUE } from '../../../src/locks/wait-queues.ts';
import { useTemporal } from '../../support/temporal.ts';
import { createEnvironment, NAMESPACE, waitUntil } from '../test-environment.ts';

describe.concurrent('deadlock detection on Temporal', () => {
  const server = useTemporal();

  async function startEnvironment({ onTestFinished }) {
    const environment = createEnvironment(server, { onTestFinished });
    await environment.startController();
    return environment;
  }

  const buildMutex = (name) => ({ mutexes: [{ name }] });
  const getNodes = async (environment, name) =>
    Object.values((await environment.getWorkflow(name)).status?.nodes ?? {});
  const waitForNode = (environment, name, displayName, phase) =>
    waitUntil(async () => {
      const node = (await getNodes(environment, name)).find((candidate) => candidate.displayName === displayName);
      expect(node?.phase).toBe(phase);
      return node;
    });
  async function resumeWorkflow(environment, name) {
    const { id } = await waitForNode(environment, name, 'gate', 'Running');
    await environment.patchWorkflow({ status: { nodes: { [id]: { phase: 'Succeeded' } } } }, name);
  }
  async function submitNested(environment, name, outerLocks, innerLocks) {
    const innerStep = { name: 'inner', inline: { synchronization: innerLocks, suspend: { duration: '0' } } };
    const main = { steps: [[{ name: 'gate', template: 'gate' }], [innerStep]] };
    await environment.submitWorkflow(JSON.stringify(main), { synchronization: outerLocks }, name);
    await waitForNode(environment, name, 'gate', 'Running');
  }

  it('fails the newest request of a cycle through a mutex and a semaphore', async (context) => {
    const environment = await startEnvironment(context);
    await environment.cluster.create(CONFIG_MAPS, {
      metadata: { namespace: NAMESPACE, name: 'limits' },
      data: { s: '1' },
    });
    const semaphore = { semaphores: [{ configMapKeyRef: { name: 'limits', key: 's' } }] };
    await submitNested(environment, 'first', buildMutex('m'), semaphore);
    await submitNested(environment, 'second', semaphore, buildMutex('m'));
    await resumeWorkflow(environment, 'second');
    await waitForNode(environment, 'second', 'inner', 'Pending');
    await resumeWorkflow(environment, 'first');

    expect((await waitForNode(environment, 'first', 'inner', 'Error')).message).toBe(
      'lock deadlock: this step waits for semaphore team/ConfigMap/limits/s, held by team/second, ' +
        'which waits for mutex team/Mutex/m, held by team/first, which waits for this step',
    );
    expect((await environment.waitForCompletion('second')).status.phase).toBe('Succeeded');
  });

  it('finds a cycle through a loop item that is not yet in the queue of its lock', async (context) => {
    const environment = await startEnvironment(context);
    const itemCount = MAX_SENT_WAITERS_PER_QUEUE + 5;
    await submitNested(environment, 'other', buildMutex('shared'), buildMutex(`item-${itemCount - 1}`));
    const templates = [
      {
        name: 'main',
        steps: [
          [
            {
              name: 'item',
              template: 'item',
              withSequence: { count: String(itemCount) },
              arguments: { parameters: [{ name: 'index', value: '{{item}}' }] },
            },
          ],
        ],
      },
      {
        name: 'item',
        inputs: { parameters: [{ name: 'index' }] },
        synchronization: buildMutex('item-{{inputs.parameters.index}}'),
        steps: [[{ name: 'inner', template: 'inner' }]],
      },
      { name: 'inner', synchronization: buildMutex('shared'), suspend: {} },
    ];
    await environment.submitWorkflow('{}', { templates }, 'loop');
    await waitUntil(async () =>
      expect((await getNodes(environment, 'loop')).filter(({ displayName }) => displayName === 'inner')).toHaveLength(
        itemCount,
      ),
    );
    await resumeWorkflow(environment, 'other');
    expect((await waitForNode(environment, 'other', 'inner', 'Error')).message).toContain('lock deadlock');
  });
});
