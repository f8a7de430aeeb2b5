// Measures the CPU time of rendering tags and evaluating conditions.
import { randomBytes } from 'node:crypto';
import type { EvaluationContext } from '../src/expr/context.ts';
import { ExpressionError } from '../src/expr/errors.ts';
import { createVariables } from '../src/expr/evaluate.ts';
import { renderTags } from '../src/expr/render.ts';
import { evaluateWhen } from '../src/expr/when.ts';
import { buildArray } from './support/numbers.ts';

const SAMPLE_MICROSECONDS = 500_000;

const buildJobsJson = (count: number): string => JSON.stringify(buildArray(count, (id) => ({ id, name: `job-${id}` })));
const context: EvaluationContext = {
  variables: createVariables({
    'inputs.parameters.count': '7',
    'inputs.parameters.branch': 'Fix/JOB-42',
    'inputs.parameters.jobs': buildJobsJson(100),
    'inputs.parameters.many': buildJobsJson(10_000),
  }),
  nowMs: Date.now(),
  getRandomBytes: randomBytes,
};

type BenchmarkCase = (iteration: number) => unknown;

function createRenderCase(text: string): BenchmarkCase {
  return (): string => renderTags(text, context);
}

function exhaustBudget(): void {
  try {
    renderTags('{{=let r = 1..9000; all(r, all(r, # > 0))}}', context);
  } catch (error) {
    if (!(error instanceof ExpressionError)) throw error;
  }
}

const CASES: Record<string, BenchmarkCase> = {
  'A variable': createRenderCase('run-{{inputs.parameters.count}}'),
  'Arithmetic on a parameter': createRenderCase('{{=asInt(inputs.parameters.count) * 2 + 1}}'),
  'The same, not cached': (iteration: number): string =>
    renderTags(`{{=asInt(inputs.parameters.count) * 2 + ${iteration}}}`, context),
  'A Sprig replacement by pattern': createRenderCase(
    "{{=sprig.regexReplaceAll('[^a-z0-9]+', lower(inputs.parameters.branch), '-')}}",
  ),
  'A JSONPath filter on 100 objects': createRenderCase("{{=jsonpath(inputs.parameters.jobs, '$[?(@.id > 90)].name')}}"),
  'One of 10,000 objects by JSONPath, as in a loop': (iteration: number): string =>
    renderTags(`{{=jsonpath(inputs.parameters.many, '$[${iteration % 10_000}].name')}}`, context),
  'Parsing those 10,000 with `fromJSON`': createRenderCase('{{=len(fromJSON(inputs.parameters.many))}}'),
  'A `when`, not cached': (iteration: number): boolean => evaluateWhen(`${iteration} > 5 && heads == heads`),
  'A loop that exhausts its budget': exhaustBudget,
};

let iteration = 0;

function measureMicrosecondsPerCall(runCase: BenchmarkCase): number {
  const startUsage = process.cpuUsage();
  let callCount = 0;
  let elapsedMicroseconds = 0;
  while (elapsedMicroseconds < SAMPLE_MICROSECONDS) {
    for (const batchEnd = callCount * 2 + 1; callCount < batchEnd; callCount++) runCase(iteration++);
    const { user, system } = process.cpuUsage(startUsage);
    elapsedMicroseconds = user + system;
  }
  return elapsedMicroseconds / callCount;
}

console.log('| Case | CPU time (µs) |\n|---|---|');
for (const [name, runCase] of Object.entries(CASES)) {
  // The first sample is a warm-up for the JIT compiler.
  measureMicrosecondsPerCall(runCase);
  console.log(`| ${name} | ${Number(measureMicrosecondsPerCall(runCase).toPrecision(2))} |`);
}
