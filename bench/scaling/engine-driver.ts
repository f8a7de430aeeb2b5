// Drives the engine without I/O: every pod succeeds, a few at a time, and every lock has a limit of 10.
import { processEvents, startEngine } from '../../src/engine/engine.ts';
import type { Command, EngineInput, Event } from '../../src/engine/state/protocol.ts';
import { createQueue, dequeueItem, enqueueItem, getQueueLength } from '../../src/engine/state/queue.ts';
import type { EngineState } from '../../src/engine/state/state.ts';

/** Small, so that a fixed cost per transition shows in the results. */
const COMPLETIONS_PER_TRANSITION = 10;
const LOCK_LIMIT = 10;
const TRANSITION_INTERVAL_MS = 10;

export function runToCompletion(input: EngineInput): { state: EngineState; pods: number } {
  const runningNodeIds = createQueue<string>();
  const lockWaiters = createQueue<string>();
  let freePermits = LOCK_LIMIT;
  let podCount = 0;

  function executeCommand(command: Command): Event[] {
    const { kind, node } = command;
    if (kind === 'acquireLocks') enqueueItem(lockWaiters, node);
    if (kind === 'releaseLocks') freePermits++;
    if (kind !== 'request') return [];
    enqueueItem(runningNodeIds, node);
    podCount++;
    return [{ kind: 'answer', node, answer: { kind: 'done' } }];
  }

  function buildCompletionEvent(node: string): Event {
    const outputs = { exitCode: '0', parameters: [{ name: 'out', value: node }] };
    const report = { phase: 'Succeeded', outputs, hostNodeName: 'host', resourcesDuration: { cpu: 1, memory: 2 } };
    // In production, events are parsed from JSON, so they share no strings.
    return JSON.parse(JSON.stringify({ kind: 'pod', node, report }));
  }

  let nowMs = Date.parse(input.workflow.creationTimestamp);
  let { state, result } = startEngine(input, nowMs);
  while (!result.finished) {
    const completions = Array.from(
      { length: Math.min(COMPLETIONS_PER_TRANSITION, getQueueLength(runningNodeIds)) },
      () => buildCompletionEvent(dequeueItem(runningNodeIds) as string),
    );
    const events = [...completions, ...result.commands.flatMap(executeCommand)];
    for (; freePermits > 0 && getQueueLength(lockWaiters) > 0; freePermits--)
      events.push({ kind: 'locksGranted', node: dequeueItem(lockWaiters) as string });
    nowMs += TRANSITION_INTERVAL_MS;
    result = processEvents(state, events, nowMs);
  }
  if (result.update.status.phase !== 'Succeeded')
    throw new Error(`the workflow failed: ${result.update.status.message}`);
  return { state, pods: podCount };
}
