// Times `tiphys lint`, and optionally a peer, on 500 typical files and on one small file:
//   npm run bench -- lint --peer 'argo lint --offline'
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { dump } from 'js-yaml';
import type { Template, Workflow } from '../src/api/index.ts';
import { ARGO_API_VERSION } from '../src/api/resources.ts';
import { TIPHYS_PATH } from './support/build.ts';
import { buildArray, computeMedian } from './support/numbers.ts';

const FILE_COUNT = 500;
const { values: options } = parseArgs({
  options: {
    peer: { type: 'string' },
    rounds: { type: 'string', default: '7' },
  },
});

function buildTaskTemplate(index: number): Template {
  return {
    name: `stage-${index}`,
    inputs: { parameters: [{ name: 'source' }] },
    outputs: { parameters: [{ name: 'target', valueFrom: { path: '/tmp/target' } }] },
    retryStrategy: { limit: 2, backoff: { duration: '10s', factor: 2 } },
    script: {
      image: 'python:3.13',
      command: ['python'],
      env: [{ name: 'RUN', value: '{{workflow.name}}' }],
      resources: { requests: { cpu: '500m', memory: '1Gi' } },
      source: 'source = "{{inputs.parameters.source}}"\nopen("/tmp/target", "w").write(source.upper())\n',
    },
  };
}

/** Builds a DAG in which each task consumes the output of the previous one. */
function buildPipelineYaml(name: string, length: number): string {
  const templates = buildArray(length, buildTaskTemplate);
  const tasks = templates.map((template, index) => {
    const value = index ? `{{tasks.task-${index - 1}.outputs.parameters.target}}` : '{{workflow.parameters.source}}';
    return {
      name: `task-${index}`,
      template: template.name,
      ...(index > 0 && { depends: `task-${index - 1}` }),
      arguments: { parameters: [{ name: 'source', value }] },
    };
  });
  const workflow: Workflow = {
    apiVersion: ARGO_API_VERSION,
    kind: 'Workflow',
    metadata: { generateName: `${name}-` },
    spec: {
      entrypoint: 'main',
      arguments: { parameters: [{ name: 'source', value: name }] },
      templates: [{ name: 'main', dag: { tasks } }, ...templates],
    },
  };
  return dump(workflow);
}

function measureMedianMs([program = '', ...args]: string[], target: string): number {
  const durationsMs = buildArray(Number(options.rounds), () => {
    const startMs = performance.now();
    const { status: exitCode, stdout, stderr, error } = spawnSync(program, [...args, target], { encoding: 'utf8' });
    if (exitCode !== 0) throw error ?? new Error(`${program} rejected ${target}:\n${stdout}${stderr}`);
    return performance.now() - startMs;
  });
  return Math.round(computeMedian(durationsMs));
}

const tempDirectory = mkdtempSync(path.join(tmpdir(), 'tiphys-bench-'));
try {
  for (let index = 0; index < FILE_COUNT; index++) {
    writeFileSync(path.join(tempDirectory, `${index}.yaml`), buildPipelineYaml(`pipeline-${index}`, 1 + (index % 8)));
  }
  const commands = new Map([['tiphys lint', [process.execPath, TIPHYS_PATH, 'lint']]]);
  if (options.peer) commands.set(options.peer, options.peer.split(' '));
  console.table(
    Array.from(commands, ([command, args]) => ({
      command,
      [`${FILE_COUNT} files (ms)`]: measureMedianMs(args, tempDirectory),
      'one file (ms)': measureMedianMs(args, path.join(tempDirectory, '0.yaml')),
    })),
  );
} finally {
  rmSync(tempDirectory, { recursive: true });
}
