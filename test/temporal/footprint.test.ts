// Checks a workflow's Temporal action count while it waits, and that Temporal stores none of its values in plaintext.
import { mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { ClusterError } from '../../src/api/cluster.ts';
import { PODS, SECRETS } from '../../src/api/resources.ts';
import { formatWorkflowId } from '../../src/api/workflow.ts';
import { EncryptionCodec } from '../../src/temporal/codec/encryption-codec.ts';
import { loadPayloadKeys } from '../../src/temporal/codec/payload-keys.ts';
import { createEnvironment, NAMESPACE, overrideMethods, waitUntil } from '../controller/test-environment.ts';
import { Simulation } from '../engine/support/simulator.ts';
import { startTemporal } from '../support/temporal.ts';

const DAY_SECONDS = 86_400;
const QUOTA_EXCEEDED_MESSAGE =
  'pods "p" is forbidden: exceeded quota: few, requested: pods=1, used: pods=0, limited: pods=0';

const directory = await mkdtemp(path.join(tmpdir(), 'tiphys-footprint-'));
const { address, client, stop: stopTemporal } = await startTemporal({ databaseFile: `${directory}/temporal.db` });
afterAll(async () => {
  await stopTemporal();
  await rm(directory, { recursive: true });
});

const getHandle = (metadata) => client.workflow.getHandle(formatWorkflowId(metadata));

describe.concurrent('a waiting workflow', () => {
  it('adds nothing to its history while it waits for a pod, a resume, a timer or a lock', async (context) => {
    const environment = createEnvironment({ address }, context);
    environment.shouldCompletePods = false;
    // The test waits for two dry runs of a pod that exceeds a quota, which takes longer than every periodic check.
    const creations = [];
    const countDryRuns = () => creations.filter((kind) => kind === 'dry').length;
    const createObject = async (type, object, options) => {
      if (type !== PODS || !object.metadata.name.startsWith('rejected'))
        return environment.cluster.create(type, object);
      creations.push(options?.dryRun ? 'dry' : 'real');
      if (countDryRuns() < 2) throw new ClusterError(403, 'Forbidden', QUOTA_EXCEEDED_MESSAGE);
      return environment.cluster.create(type, object, options);
    };
    await environment.startController(overrideMethods(environment.cluster, { create: createObject }));
    const mutexSpec = { synchronization: { mutexes: [{ name: 'shared' }] } };
    const workflowRefs = [await environment.submitWorkflow('steps: [[{name: a, template: work}]]', mutexSpec)];
    await environment.runPod(await environment.waitForPod(0));
    await environment.waitForNode('a', 'Running');
    workflowRefs.push(
      await environment.submitWorkflow('suspend: {}', {}, 'gated'),
      await environment.submitWorkflow('suspend: {duration: 720h}', {}, 'timed'),
      await environment.submitWorkflow('suspend: {}', mutexSpec, 'queued'),
    );
    const getIdleHistoryLengths = () =>
      waitUntil(async () => {
        const descriptions = await Promise.all(workflowRefs.map((workflowRef) => getHandle(workflowRef).describe()));
        expect(descriptions.filter(({ raw }) => raw.pendingWorkflowTask)).toEqual([]);
        return descriptions.map(({ runId, historyLength }) => `${runId} ${historyLength}`);
      });
    const initialLengths = await getIdleHistoryLengths();

    await environment.submitWorkflow('steps: [[{name: a, template: work}]]', {}, 'rejected');
    await environment.waitForPod(1);
    expect(await getIdleHistoryLengths()).toEqual(initialLengths);
    expect(creations.slice(-2), 'a successful dry run precedes the creation').toEqual(['dry', 'real']);
  });

  it('takes under 100 actions a day while a quota rejects its pods, and resends a request immediately on an event', async () => {
    const transitionTimes = [];
    const simulation = await Simulation.start(
      `
      entrypoint: main
      templates:
      - {name: main, steps: [[{name: a, template: work, withSequence: {count: "20"}}]]}
      - {name: work, container: {image: i, command: [c]}}`,
      {
        handleRequest: () => ({ kind: 'later', message: QUOTA_EXCEEDED_MESSAGE, isWatched: true }),
        onTransition: ({ nowMs }) => transitionTimes.push(nowMs),
      },
    );
    for (let day = 0; day < 3; day++) {
      simulation.run(DAY_SECONDS);
      // Each transition costs two actions: a timer, and the local activities of one workflow task.
      expect(new Set(transitionTimes.splice(0)).size * 2).toBeLessThan(100);
    }
    simulation.options.handleRequest = undefined;
    simulation.send({ kind: 'askAgain', node: simulation.getNode('a(0:0)').id });
    expect(simulation.launchedPods).toHaveLength(1);
  });
});

function* collectPayloads(value) {
  if (value?.metadata && value.data) yield value;
  else if (value && typeof value === 'object' && !ArrayBuffer.isView(value))
    for (const member of Object.values(value)) yield* collectPayloads(member);
}

it("stores neither a parameter's value nor a Secret's in plaintext", async (context) => {
  const [parameter, secret] = ['parameter-plaintext', 'secret-plaintext'];
  const environment = createEnvironment({ address }, context);
  const data = { password: Buffer.from(secret).toString('base64') };
  await environment.cluster.create(SECRETS, { metadata: { namespace: NAMESPACE, name: 'login' }, data });
  await environment.startController();
  const main = `
    container:
      image: i
      command: [c, "{{workflow.parameters.p}}"]
      env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]`;
  const workflowRef = await environment.submitWorkflow(main, {
    arguments: { parameters: [{ name: 'p', value: parameter }] },
  });
  expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');
  await waitUntil(async () => expect((await getHandle(workflowRef).describe()).status.name).toBe('COMPLETED'));

  const files = Buffer.concat(
    await Promise.all((await readdir(directory)).map((name) => readFile(path.join(directory, name)))),
  );
  const payloads = [...collectPayloads(await getHandle(workflowRef).fetchHistory())];
  const codec = new EncryptionCodec(await loadPayloadKeys(environment.cluster, 'argo'), () => {});
  const concatData = (payloadList) => Buffer.concat(payloadList.flatMap(({ data }) => data ?? []));
  const findPlaintexts = (bytes) =>
    [workflowRef.uid, parameter, secret, data.password].filter((text) => bytes.includes(text));
  expect(findPlaintexts(files)).toEqual([workflowRef.uid]);
  expect(findPlaintexts(concatData(payloads))).toEqual([]);
  // A Secret's value is absent even after decryption.
  expect(findPlaintexts(concatData(await codec.decode(payloads)))).toEqual([workflowRef.uid, parameter]);
});
