import { expect, it } from 'vitest';
import { LABEL, SUMMARY_ANNOTATION } from '../../src/api/labels.ts';
import { getLifecycleState } from '../../src/api/workflow.ts';

const annotations = { [SUMMARY_ANNOTATION]: 'true' };

it.each([
  ['new', {}, undefined],
  ['new', { annotations }, undefined],
  ['reset', {}, { nodes: { wf: {} } }],
  ['reset', {}, { compressedNodes: 'data' }],
  ['reset', {}, { offloadNodeStatusVersion: 'fnv:1' }],
  ['reset', { annotations }, { startedAt: '2026-01-01T00:00:00Z' }],
  ['started', { labels: { [LABEL.completed]: 'false' } }, { nodes: { wf: {} } }],
  ['completed', { labels: { [LABEL.completed]: 'true' } }, undefined],
])('getLifecycleState is %s for the metadata %j and the status %j', (expected, metadata, status) => {
  expect(getLifecycleState({ metadata, status })).toBe(expected);
});
