import { mkdirSync, mkdtempSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { expect } from 'vitest';
import type { Container, ObjectMeta, Pod, PodSpec } from '../../src/api/index.ts';
import { PODS } from '../../src/api/resources.ts';
import { createExecutorDirectoryProvider } from '../../src/local/kubelet/executor-files.ts';
import { startKubelet } from '../../src/local/kubelet/kubelet.ts';
import { ObjectStore } from '../../src/local/object-store.ts';
import { resolveRunDirectory } from '../../src/local/run-directory.ts';
import { chooseRuntime, type RuntimeChoice } from '../../src/local/runtimes/choose-runtime.ts';
import { hasFinalPhase } from '../../src/pod/containers.ts';

export const TEST_IMAGE = 'localhost/tiphys-test:1';

export function buildShellContainer(script: string, extraFields: Partial<Container> = {}): Container {
  return { name: 'main', image: TEST_IMAGE, command: ['sh', '-c', script], ...extraFields };
}

/** Starts an object store and a kubelet on a real runtime, in a temporary directory. */
export async function startLocalNode(choice: RuntimeChoice, maxPods = 8) {
  const runDirectory = resolveRunDirectory(realpathSync(mkdtempSync(path.join(tmpdir(), 'tiphys-node-'))));
  const distDirectory = path.join(runDirectory.root, 'built');
  for (const directory of [runDirectory.scratch, distDirectory]) mkdirSync(directory);
  const onNotice = () => {};
  const signal = new AbortController().signal;
  const { runtime } = await chooseRuntime({
    choice,
    images: [],
    scratchDirectory: runDirectory.scratch,
    onNotice,
    signal,
  });
  const cluster = new ObjectStore();
  const linesByPod = new Map<string | undefined, string[]>();
  const errors: unknown[] = [];
  const kubelet = startKubelet({
    cluster,
    runtime,
    runDirectory,
    maxPods,
    getExecutorDirectory: createExecutorDirectoryProvider(distDirectory, runDirectory.scratch, onNotice),
    onOutput: ({ metadata: { name } }, _container, newLines) =>
      linesByPod.set(name, [...(linesByPod.get(name) ?? []), ...newLines]),
    isDiskFull: () => false,
    reportDiskFull: () => errors.push('disk full'),
    onInternalError: (error) => errors.push(error),
  });

  async function createPod(spec: PodSpec, metadata: ObjectMeta = {}) {
    const { name = '' } = await cluster.create(PODS, { metadata: { generateName: 'pod-', ...metadata }, spec });
    const key = { namespace: 'default', name };
    const getOutput = () => linesByPod.get(name) ?? [];
    const getPod = () => cluster.get(PODS, key);
    async function waitForPod(predicate: (pod: Pod) => unknown) {
      await expect
        .poll(async () => Boolean(predicate((await getPod()) as Pod)), { timeout: 40_000, interval: 10 })
        .toBe(true);
      return (await getPod()) as Pod;
    }
    return {
      key,
      getOutput,
      get: getPod,
      waitForPod,
      waitForOutput: (line: string) => waitForPod(() => getOutput().includes(line)),
    };
  }

  async function runPod(spec: PodSpec) {
    const { waitForPod, getOutput, key } = await createPod(spec);
    const { status } = await waitForPod(hasFinalPhase);
    return { name: key.name, status, output: getOutput(), state: status?.containerStatuses?.at(-1)?.state };
  }

  async function stopNode() {
    await kubelet.stop();
    await runtime.removeDirectory(runDirectory.root);
    await runtime.close();
    expect(errors).toEqual([]);
  }

  return { cluster, runDirectory, createPod, runPod, stop: stopNode };
}

export type TestNode = Awaited<ReturnType<typeof startLocalNode>>;
