import { expect, it } from 'vitest';
import { LABEL } from '../../src/api/labels.ts';
import { decodeSynchronization, encodeSynchronization, parseLockStatus } from '../../src/locks/status.ts';

it('decodes the holders and awaited locks that it encoded', () => {
  const mutex = { kind: 'mutex', name: 'team/Mutex/m' };
  const semaphore = { kind: 'semaphore', name: 'team/ConfigMap/c/k' };
  const holders = [
    { lock: mutex, node: 'wf-7' },
    { lock: semaphore, node: '.' },
    { lock: semaphore, node: 'wf-7' },
  ];
  const record = { holders, awaited: [mutex, semaphore] };
  expect(decodeSynchronization(encodeSynchronization({ namespace: 'team', name: 'wf' }, record))).toEqual(record);
});

it('parses the holders from a status in Argo format, and none from a malformed or reset one', () => {
  const metadata = { namespace: 'team', name: 'wf', uid: '1', labels: { [LABEL.completed]: 'false' } };
  const synchronization = {
    mutex: { holding: [{ mutex: 'team/Mutex/m', holder: 'team/wf/wf-7' }] },
    semaphore: { holding: [{ semaphore: 'team/ConfigMap/c/k', holders: ['team/wf', 'team/wf/wf-7'] }] },
  };
  expect(parseLockStatus({ metadata, status: { synchronization } }).held).toMatchObject([
    { node: 'wf-7', locks: ['mutex team/Mutex/m', 'semaphore team/ConfigMap/c/k'] },
    { node: '.', locks: ['semaphore team/ConfigMap/c/k'] },
  ]);
  expect(parseLockStatus({ metadata, status: { synchronization: { mutex: { holding: 7 } } } }).held).toEqual([]);
  expect(parseLockStatus({ metadata: { ...metadata, labels: {} }, status: { synchronization } }).held).toEqual([]);
});
