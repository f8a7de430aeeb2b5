// Workflows with Temporal steps, and a worker that runs their callees and records each start.
import { randomUUID } from 'node:crypto';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { retryRequest } from '../../bench/controller/simulated-node.ts';
import { WORKFLOWS } from '../../src/api/resources.ts';
import { STEP_ID_PREFIX } from '../../src/temporal/steps/contract.ts';
import { listOpenWorkflowIds } from './faults.ts';
import { CALLEE_TASK_QUEUE, type Stack } from './stack.ts';
import { buildWorkflow } from './workload.ts';
import { type WorkloadTracker, waitUntilEmpty } from './workload-tracker.ts';

const NAME_PREFIX = 'callees-';
const CALLEE_DURATION_MS = 1500;
const LONG_DURATION_MS = 86_400_000;
const LONG_STEP_TIMEOUT_SECONDS = 10;

/** A fault can terminate an attempt's step workflow, or erase it with Temporal's database, so attempts are retried. */
function buildStepTemplate(name: string, callee: object, durationMs: number) {
  const args = ['{{workflow.name}} {{inputs.parameters.key}} {{retries}}', '{{inputs.parameters.value}}', durationMs];
  return {
    name,
    inputs: { parameters: [{ name: 'key' }, { name: 'value' }] },
    retryStrategy: { limit: 20, retryPolicy: 'Always' },
    plugin: { temporal: { ...callee, taskQueue: CALLEE_TASK_QUEUE, args } },
  };
}

const STEP_TEMPLATES = [
  buildStepTemplate('activity', { activity: 'runActivity', heartbeatTimeout: '10s' }, CALLEE_DURATION_MS),
  buildStepTemplate('workflow', { workflow: 'runCallee' }, CALLEE_DURATION_MS),
  buildStepTemplate('endless', { workflow: 'runCallee' }, LONG_DURATION_MS),
];

function buildStep(name: string, template: string, value: string, key = name) {
  const parameters = Object.entries({ key, value }).map(([name, value]) => ({ name, value }));
  return { name, template, arguments: { parameters } };
}

function buildStepWorkflow(name: string, steps: object[][], spec = {}) {
  return buildWorkflow(name, { entrypoint: 'main', ...spec }, [...STEP_TEMPLATES, { name: 'main', steps }]);
}

export class TemporalStepWorkload {
  /** By attempt, and by the number of times that Temporal had lost its database: the IDs of the executions. */
  readonly #executionIds = new Map<string, Set<string>>();
  readonly #chainNames: string[] = [];
  readonly #deletions: Promise<unknown>[] = [];
  readonly #stack: Stack;
  readonly #tracker: WorkloadTracker;
  readonly #signal: AbortSignal;

  constructor(stack: Stack, tracker: WorkloadTracker, signal: AbortSignal) {
    this.#stack = stack;
    this.#tracker = tracker;
    this.#signal = signal;
  }

  get calleeCount(): number {
    return this.#executionIds.size;
  }

  /** The worker stops when the signal aborts. */
  async startWorker(): Promise<void> {
    const recordStart = async (attemptKey: string, executionId: string) => {
      const key = `${attemptKey}, after ${this.#stack.temporal.lossCount} database losses`;
      this.#executionIds.getOrInsert(key, new Set()).add(executionId);
    };
    async function runActivity(attemptKey: string, value: string, durationMs: number): Promise<string> {
      await recordStart(attemptKey, randomUUID());
      await Context.current().sleep(durationMs);
      return `${value}a`;
    }
    const telemetryOptions = { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } } as const;
    Runtime.install({ logger: new DefaultLogger('ERROR', () => {}), shutdownSignals: [], telemetryOptions });
    const connection = await NativeConnection.connect({ address: this.#stack.temporal.address });
    const worker = await Worker.create({
      connection,
      taskQueue: CALLEE_TASK_QUEUE,
      workflowsPath: path.join(import.meta.dirname, 'callee-workflow.ts'),
      activities: { recordStart, runActivity },
      // After a database restore, a cached workflow would be ahead of its history.
      maxCachedWorkflows: 0,
    });
    void worker.run().finally(() => connection.close());
    this.#signal.addEventListener('abort', () => worker.shutdown());
  }

  /** Submits a chain with a loop, and two workflows whose callee never completes: one times out, and one is deleted. */
  async submit(index: number): Promise<void> {
    const name = `${NAME_PREFIX}${index}`;
    const getResultTag = (step: string) => `{{steps.${step}.outputs.result}}`;
    const chain = [
      [buildStep('first', 'activity', '0')],
      [buildStep('second', 'workflow', getResultTag('first'))],
      [
        {
          ...buildStep('loop', 'activity', `${getResultTag('second')}{{item}}`, '{{item}}'),
          withItems: ['b', 'c', 'd'],
        },
      ],
      [buildStep('last', 'workflow', getResultTag('loop'))],
    ];
    this.#chainNames.push(name);
    await this.#tracker.submit(buildStepWorkflow(name, chain));
    const endless = [[buildStep('endless', 'endless', '0')]];
    await this.#tracker.submit(
      buildStepWorkflow(`${name}-timeout`, endless, { activeDeadlineSeconds: LONG_STEP_TIMEOUT_SECONDS }),
    );
    const deleted = buildStepWorkflow(`${name}-deleted`, endless);
    await this.#tracker.createObject(WORKFLOWS, deleted);
    const deleteWorkflow = () => this.#stack.primary.kubernetes.cluster.delete(WORKFLOWS, deleted.metadata);
    this.#deletions.push(
      sleep(LONG_STEP_TIMEOUT_SECONDS * 1000).then(() => retryRequest(deleteWorkflow, this.#signal)),
    );
  }

  findResultMismatches(): string[] {
    const expectedResult = '["0awba","0awca","0awda"]w';
    return this.#chainNames.flatMap((name) => {
      const { phase, nodes = {} } = this.#tracker.getStatus(name);
      const result = Object.values(nodes).find(({ displayName }) => displayName === 'last')?.outputs?.result;
      return [
        ...(phase === 'Succeeded' && result === expectedResult
          ? []
          : [`${name} is ${phase} with the result ${result}`]),
        ...this.#tracker.checkOutcome(`${name}-timeout`, /^Failed/, 0),
      ];
    });
  }

  /** A start that Temporal's database has lost cannot be deduplicated, so starts on both sides of a loss are exempt. */
  findRepeatedCallees(): string[] {
    return [...this.#executionIds].flatMap(([key, ids]) => (ids.size > 1 ? `${key}: ${[...ids]}` : []));
  }

  /** Call once every workflow has completed. */
  async findLeakedCallees(): Promise<string[]> {
    await Promise.all(this.#deletions);
    const isStepOrCallee = (id: string) => id.startsWith(STEP_ID_PREFIX) || id.startsWith(NAME_PREFIX);
    return waitUntilEmpty(async () => (await listOpenWorkflowIds(this.#stack)).filter(isStepOrCallee), 1000);
  }
}
