import { describe, expect, it } from 'vitest';
import { EVENTS } from '../../../src/api/resources.ts';
import { EventQueue } from '../../../src/controller/metrics/event-queue.ts';
import { buildWorkflowEvent } from '../../../src/controller/metrics/events.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { createRecordingLog, silentLog } from '../../support/log.ts';
import { WORKFLOW_REF } from './support.ts';

/** Each of `entries` is `NAMESPACE SUBJECT TYPE`. Returns the sent entries in order. */
async function sendEvents(entries, limits = {}) {
  const sentMessages = [];
  const cluster = { create: async (_type, { message }) => sentMessages.push(message) };
  const queue = new EventQueue(cluster, silentLog, { perSecond: 1000, burst: 100, capacity: 100, ...limits });
  for (const message of entries) {
    const [namespace, subject, type] = message.split(' ');
    queue.add({ metadata: { namespace }, type, message }, subject);
  }
  await queue.stop();
  return sentMessages;
}

describe('EventQueue', () => {
  it('sends events by priority, round-robin across namespaces', async () => {
    const entries = ['a node Normal', 'a node Warning', 'a workflow Normal', 'a workflow Warning', 'b node Normal'];
    expect(await sendEvents(entries)).toEqual([3, 4, 2, 1, 0].map((index) => entries[index]));
  });

  it('drops the lowest-priority events of the largest namespace queue', async () => {
    const nodeEvents = Array.from({ length: 50 }, (_, index) => `a node Normal ${index}`);
    const sentMessages = await sendEvents(['a workflow Normal', 'b node Normal', ...nodeEvents, 'a node Warning'], {
      capacity: 4,
    });
    expect(sentMessages).toEqual(['a workflow Normal', 'b node Normal', 'a node Warning', 'a node Normal 49']);
  });

  it('sends at most `burst` events without a delay', async () => {
    expect(await sendEvents(Array(10).fill('a node Normal'), { perSecond: 0.2, burst: 3 })).toHaveLength(3);
  });

  it('continues after rejections, and logs one warning', async () => {
    const { lines, log } = createRecordingLog();
    let attemptCount = 0;
    const queue = new EventQueue({ create: () => Promise.reject(new Error(`forbidden ${++attemptCount}`)) }, log);
    for (const phase of ['Running', 'Succeeded']) queue.add(buildWorkflowEvent(WORKFLOW_REF, phase, ''), 'workflow');
    await queue.stop();
    expect(attemptCount).toBe(2);
    expect(lines).toMatchObject([{ cause: 'forbidden 1' }]);
  });

  it('builds a valid event name for a workflow name of maximum length', async () => {
    const event = buildWorkflowEvent(
      { ...WORKFLOW_REF, name: `${'a'.repeat(229)}-${'b'.repeat(23)}` },
      'Failed',
      'x'.repeat(5000),
    );
    await new ObjectStore().create(EVENTS, event);
    expect(event.message).toHaveLength(1024);
  });
});
