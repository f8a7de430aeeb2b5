import { expect, it } from 'vitest';
import { assessPodStatus } from '../../src/pod/status/assess-pod.ts';
import { trimPod } from '../../src/pod/status/trim-pod.ts';

const RUNNING_STATE = { running: {} };
const EXITED_STATE = { terminated: { exitCode: 0, finishedAt: '2026-01-01T00:00:00Z' } };

function assessArgoPod(template, states) {
  const value = typeof template === 'string' ? template : JSON.stringify(template);
  const initContainer = { name: 'init', command: ['argoexec', 'init'], env: [{ name: 'ARGO_TEMPLATE', value }] };
  const names = Object.keys(states);
  const containerStatuses = names.map((name) => ({
    name,
    state: states[name],
    ready: true,
    image: '',
    imageID: '',
    restartCount: 0,
  }));
  const spec = { initContainers: [initContainer], containers: names.map((name) => ({ name })) };
  return assessPodStatus(
    trimPod({ metadata: {}, spec, status: { phase: 'Running', podIP: '10.0.0.7', containerStatuses } }),
    0,
  );
}

it('reports the IP address of a ready Argo daemon', () => {
  expect(assessArgoPod({ daemon: true }, { wait: RUNNING_STATE, main: RUNNING_STATE }).report.daemonIp).toBe(
    '10.0.0.7',
  );
});

it.each([
  ['a resource', { resource: {} }, { main: EXITED_STATE }],
  ['a step whose sidecar still runs', {}, { wait: EXITED_STATE, main: EXITED_STATE, side: RUNNING_STATE }],
  [
    'a container set',
    { containerSet: { containers: [{ name: 'a' }] } },
    { wait: EXITED_STATE, a: EXITED_STATE, side: RUNNING_STATE },
  ],
  ['a container set whose template is in a ConfigMap', 'offloaded', { wait: EXITED_STATE, a: EXITED_STATE }],
])('expects the outputs of %s in a task result', (_, template, states) => {
  expect(assessArgoPod(template, states)).toMatchObject({ report: { phase: 'Succeeded' }, taskResult: 'possible' });
});

it.each(['wait', 'supervisor'])('awaits %s, which saves the outputs', (executor) => {
  expect(assessArgoPod({}, { [executor]: RUNNING_STATE, main: EXITED_STATE }).report.phase).toBe('Running');
});
