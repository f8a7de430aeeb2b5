import { expect, it } from 'vitest';
import { NodeTable } from '../../../../src/controller/session/machine/node-table.ts';

it('reports a resume that arrives after a workflow was loaded and before the engine has published the node', () => {
  const table = new NodeTable();
  const gate = { id: 'gate', name: 'gate', type: 'Suspend', phase: 'Running' };
  const completedNode = { id: 'done', name: 'done', type: 'Pod', phase: 'Succeeded' };
  expect(table.replacePersisted({ gate, done: completedNode })).toEqual([]);
  expect(table.replacePersisted({ gate, done: completedNode })).toEqual([]);
  const resumedGate = { ...gate, phase: 'Succeeded' };
  expect(table.replacePersisted({ gate: resumedGate, done: completedNode })).toEqual([resumedGate]);
});
