import { existsSync } from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import type { PodSpec } from '../../src/api/index.ts';
import { LAYOUT_ANNOTATION } from '../../src/api/labels.ts';
import { PODS } from '../../src/api/resources.ts';
import { expandVariables } from '../../src/local/kubelet/environment.ts';
import { hasFinalPhase } from '../../src/pod/containers.ts';
import { assessPodStatus } from '../../src/pod/status/assess-pod.ts';
import { findProcesses } from '../support/cli.ts';
import { defineKubeletContractTests } from '../support/kubelet-contract.ts';
import { buildShellContainer, startLocalNode, type TestNode } from '../support/local-node.ts';

const workMount = { volumeMounts: [{ name: 'work', mountPath: '/work' }] };
const volumes = [{ name: 'work', emptyDir: {} }];
let node: TestNode;

beforeAll(async () => {
  node = await startLocalNode('bubblewrap');
});
afterAll(() => node.stop());

describe('the kubelet on bubblewrap', () => {
  defineKubeletContractTests(() => node);

  it('starts no container after an init container fails', async () => {
    const initContainers = [buildShellContainer('exit 2', { name: 'init' })];
    const { status, state, output } = await node.runPod({
      initContainers,
      containers: [buildShellContainer('echo ran')],
    });
    expect([status?.phase, state?.waiting !== undefined, output]).toEqual(['Failed', true, []]);
  });

  it('stops a native sidecar when the other containers have exited', async () => {
    const initContainers = [buildShellContainer('sleep 600', { name: 'side', restartPolicy: 'Always' })];
    expect((await node.runPod({ initContainers, containers: [buildShellContainer('true')] })).status?.phase).toBe(
      'Succeeded',
    );
  });

  it('updates a downward API file when its annotation changes', async () => {
    const items = [{ path: 'word', fieldRef: { fieldPath: "metadata.annotations['word']" } }];
    const pod = await node.createPod({
      volumes: [{ name: 'work', downwardAPI: { items } }],
      containers: [
        buildShellContainer('echo up; until [ -s /work/word ]; do sleep 0.05; done; cat /work/word', workMount),
      ],
    });
    await pod.waitForOutput('up');
    await node.cluster.patch(PODS, pod.key, { metadata: { annotations: { word: 'changed' } } });
    await pod.waitForPod(hasFinalPhase);
    expect(pod.getOutput()).toEqual(['up', 'changed']);
  });

  it.each<[string, Partial<PodSpec>]>([
    ['a local run has no hostPath volumes', { volumes: [{ name: 'work', hostPath: { path: '/' } }] }],
    ['secret "absent" not found', { volumes: [{ name: 'work', secret: { secretName: 'absent' } }] }],
    ['not a valid name for a volume', { volumes: [{ name: '../up', emptyDir: {} }] }],
    ['not a valid name for a claim', { volumes: [{ name: 'work', persistentVolumeClaim: { claimName: '..' } }] }],
    [
      'no ".." in it',
      {
        volumes: [
          { name: 'work', downwardAPI: { items: [{ path: '../up', fieldRef: { fieldPath: 'metadata.name' } }] } },
        ],
      },
    ],
    ['not a valid name for a container', { initContainers: [buildShellContainer('true', { name: '../up' })] }],
    ['its entrypoint is unknown', { containers: [{ name: 'main', image: 'any' }] }],
  ])('fails a pod that could never start: %s', async (cause, spec) => {
    const pod = await node.createPod({ containers: [buildShellContainer('echo ran')], ...spec });
    const { report } = assessPodStatus(await pod.waitForPod(hasFinalPhase), Date.now());
    expect(report).toMatchObject({ phase: 'Error', message: expect.stringContaining(cause) });
    expect([report.lost, pod.getOutput()]).toEqual([undefined, []]);
  });

  it("mounts the host's programs read-only, and drops all capabilities", async () => {
    const script = 'touch /usr/bin/tiphys-test 2>&- || echo denied; grep CapEff /proc/self/status; ls -A ~';
    expect((await node.runPod({ containers: [buildShellContainer(script)] })).output).toEqual([
      'denied',
      'CapEff:\t0000000000000000',
    ]);
  });

  it('creates no mount point through a symlink that a step created', async () => {
    const volumeMounts = [...workMount.volumeMounts, { name: 'work', mountPath: '/work/link/created' }];
    const { state } = await node.runPod({
      volumes,
      initContainers: [
        buildShellContainer(`ln -s ${node.runDirectory.root} /work/link`, { name: 'init', ...workMount }),
      ],
      containers: [buildShellContainer('true', { volumeMounts })],
    });
    expect(state?.terminated?.message).toBe('"link" is a symbolic link');
    expect(existsSync(path.join(node.runDirectory.root, 'created'))).toBe(false);
  });

  it("rejects option injection through a variable's value", async () => {
    const { state } = await node.runPod({
      containers: [buildShellContainer('true', { env: [{ name: 'A', value: 'a\0--share-net' }] })],
    });
    expect(state?.terminated).toMatchObject({ reason: 'StartError', message: expect.stringContaining('NUL') });
  });

  it('limits concurrent pods, excluding daemons, and leaks no processes', async () => {
    const limitedNode = await startLocalNode('bubblewrap', 1);
    onTestFinished(async () => {
      await limitedNode.stop();
      expect(findProcesses(marker)).toEqual([]);
    });
    const marker = `600.${process.pid}`;
    const sleepingPod = { containers: [buildShellContainer(`echo up; sleep ${marker}`)] };
    const daemon = await limitedNode.createPod(sleepingPod, {
      annotations: { [LAYOUT_ANNOTATION]: '{"daemon":true}' },
    });
    const [firstPod, secondPod] = [await limitedNode.createPod(sleepingPod), await limitedNode.createPod(sleepingPod)];
    await Promise.all([daemon.waitForOutput('up'), firstPod.waitForOutput('up')]);
    expect((await secondPod.get())?.spec?.nodeName).toBeUndefined();
    await limitedNode.cluster.delete(PODS, firstPod.key);
    await secondPod.waitForOutput('up');
  });
});

it.each([
  ['$(A)$(A)', '11'],
  ['$$(A) $$$(A)', '$(A) $1'],
  ['$(B) $A $', '$(B) $A $'],
  ['$(DOLLARS)', '$$(A)'],
  ['$(A $$', '$(A $'],
])('expands %s as Kubernetes does', (text, expected) => {
  expect(
    expandVariables(
      text,
      new Map([
        ['A', '1'],
        ['DOLLARS', '$$(A)'],
      ]),
    ),
  ).toBe(expected);
});
