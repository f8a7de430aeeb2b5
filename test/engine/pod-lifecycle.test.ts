import { expect, it } from 'vitest';
import { Simulation, simulateWorkflow } from './support/simulator.ts';

const buildDaemonSpec = (daemonFields: string, specFields = '') => `
${specFields}
entrypoint: main
templates:
  - {name: main, steps: [[{name: server, template: server}], [{name: client, template: client}]]}
  - {name: client, container: {image: i}}
  - {name: server, daemon: true, container: {image: i}, ${daemonFields}}`;

it.each([
  ['an output parameter', 'outputs: {parameters: [{name: p, valueFrom: {path: /p}}]}', '', '143'],
  [
    'an output artifact and retries',
    'retryStrategy: {limit: 1}, outputs: {artifacts: [{name: a, path: /a}]}',
    '',
    '143',
  ],
  ['archived logs', '', 'archiveLogs: true', '143'],
  ['no outputs', '', '', undefined],
])(
  "awaits a stopped daemon's final report only if it has outputs: %s",
  async (_, daemonFields, specFields, exitCode) => {
    const simulation = await simulateWorkflow(buildDaemonSpec(daemonFields, specFields), {
      repository: { s3: { bucket: 'b', key: 'k' } },
    });
    const { phase, outputs } = simulation.getNode('server');
    expect([simulation.status.phase, phase, outputs?.exitCode]).toEqual(['Succeeded', 'Succeeded', exitCode]);
  },
);

it('replaces a pod whose shim was missing, with no retry strategy or failedPodRestart', async () => {
  const preStartFailure = { reason: 'ExecutorNotStarted', podUid: 'first', isShimMissing: true };
  const simulation = await Simulation.start('{entrypoint: main, templates: [{name: main, container: {image: i}}]}', {
    getPodResult: ({ replaces }) => (replaces ? { phase: 'Succeeded' } : { pendingMessage: 'ErrImagePull' }),
  });
  simulation
    .run(1)
    .send({ kind: 'pod', node: 'wf', report: { phase: 'Error', lost: true, falseStart: preStartFailure } })
    .run();
  expect(simulation.launchedPods.map(({ replaces }) => replaces)).toEqual([undefined, 'first']);
  expect([simulation.status.phase, simulation.getNode('wf').failedPodRestarts]).toEqual(['Succeeded', undefined]);
});
