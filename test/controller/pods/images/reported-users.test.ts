import { describe, expect, it } from 'vitest';
import type { Container, Pod, Template } from '../../../../src/api/index.ts';
import { PODS } from '../../../../src/api/resources.ts';
import { PodRunner } from '../../../../src/controller/pods/pod-runner.ts';
import { ObjectStore } from '../../../../src/local/object-store.ts';
import { getPodSpec, listContainers } from '../../../../src/pod/containers.ts';
import { trimPod } from '../../../../src/pod/status/trim-pod.ts';
import { buildPodRequest, buildShellContainer } from '../../../pod/support.ts';

const owner = { namespace: 'team', name: 'flow', uid: 'flow-uid' };
const repository = { s3: { endpoint: 'minio', bucket: 'b', key: 'run' } };
const artifact = { name: 'data', path: '/tmp/data' };
/** An image in the config is never looked up, so its `USER` is unknown. */
const config = { images: { busybox: { cmd: ['sh'] } } };

/** Returns the name and `runAsUser` of each container of a step that loads the artifact of an earlier step. */
async function launchConsumer(mainUser?: string, producer: Partial<Container> = {}, consumerOwner = owner) {
  const cluster = new ObjectStore();
  const runner = new PodRunner({ cluster, getConfig: () => config, executorImage: 'executor' });
  async function launchPod(podOwner: typeof owner, podName: string, template: Template): Promise<Pod> {
    await runner.launchPod(podOwner, buildPodRequest(template, { podName, repository }));
    return (await cluster.get(PODS, { namespace: owner.namespace, name: podName })) as Pod;
  }
  const container = buildShellContainer('true');
  const pod = await launchPod(owner, 'make', {
    container: { ...container, ...producer },
    outputs: { artifacts: [artifact] },
  });
  const containerStatuses = [
    { name: 'wait', state: { terminated: { exitCode: 0, message: JSON.stringify({ mainUser }) } } },
    { name: 'main', state: { terminated: { exitCode: 0 } } },
  ];
  await runner.getPodReport(trimPod({ ...pod, status: { phase: 'Succeeded', containerStatuses } } as Pod));
  const inputs = { artifacts: [{ ...artifact, s3: { key: 'run/data.tgz' } }] };
  const consumer = await launchPod(consumerOwner, 'use', { container, inputs });
  return listContainers(getPodSpec(consumer)).map(({ name, securityContext }) => [name, securityContext?.runAsUser]);
}

describe('a step whose image no registry describes', () => {
  it.each([0, 1000])('needs no init-inputs after a step of that image ran as user %i', async (userId) => {
    expect(await launchConsumer(`${userId}:${userId}`)).toEqual([
      ['init', userId],
      ['main', undefined],
    ]);
  });

  it.each<[string, Parameters<typeof launchConsumer>]>([
    ['reported no user', [undefined]],
    ['reported a malformed user', ['-1:x']],
    ['had a runAsUser', ['7:7', { securityContext: { runAsUser: 7 } }]],
    ['had another image', ['7:7', { image: 'other' }]],
    ['belongs to another workflow', ['7:7', {}, { ...owner, uid: 'other-uid' }]],
  ])('keeps init-inputs if the earlier step %s', async (_, launchArguments) => {
    expect((await launchConsumer(...launchArguments)).map(([name]) => name)).toEqual(['init', 'init-inputs', 'main']);
  });
});
