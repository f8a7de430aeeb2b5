import { expect, it } from 'vitest';
import { checkDocuments } from '../../src/spec/documents.ts';

/** `body` starts at line 8, column 9. */
function lintStep(body: string, templateFields = '') {
  const text = `kind: Workflow
spec:
  entrypoint: main
  templates:
  - name: main
    plugin:
      temporal:
        ${body}
    ${templateFields}`;
  return checkDocuments([{ file: 'a', text }]).diagnostics;
}

const ACTIVITY = '{activity: a, taskQueue: q}';

it.each([
  ['{workflow: w, taskQueue: q, namespace: other, workflowId: "{{workflow.name}}", args: [1, null, {a: [b]}]}'],
  [
    '{activity: a, taskQueue: q, heartbeatTimeout: 1m}',
    'outputs: {parameters: [{name: a, valueFrom: {jsonPath: $.a}}]}',
  ],
  ['{nexus: {endpoint: e, service: s, operation: o}, args: [a]}'],
])('accepts %s', (body, templateFields) => expect(lintStep(body, templateFields)).toEqual([]));

it.each([
  ['one of workflow, activity, nexus is required', '{taskQueue: q}'],
  ['specify only one of workflow and activity', '{workflow: w, activity: a, taskQueue: q}'],
  ['taskQueue is required with activity', '{activity: a}'],
  ['must be a list', '{activity: a, taskQueue: q, args: {a: 1}}'],
  ['must be a map', 'text'],
  ['operation is required', '{nexus: {endpoint: e, service: s}}'],
  ['takes one argument, not 2', '{nexus: {endpoint: e, service: s, operation: o}, args: [1, 2]}'],
  ['workflowId is only valid with workflow', '{activity: a, taskQueue: q, workflowId: i}'],
  ['heartbeatTimeout is only valid with activity', '{workflow: w, taskQueue: q, heartbeatTimeout: 1m}'],
  ['soon', '{activity: a, taskQueue: q, heartbeatTimeout: soon}'],
  ['inputs.parameters.absent', '{activity: a, taskQueue: q, args: ["{{inputs.parameters.absent}}"]}'],
  ["doesn't support daemon", ACTIVITY, 'daemon: true'],
  ["doesn't support outputs.artifacts", ACTIVITY, 'outputs: {artifacts: [{name: a, path: /a}]}'],
  ['jsonPath or expression must be specified', ACTIVITY, 'outputs: {parameters: [{name: a, valueFrom: {path: /a}}]}'],
])('reports the error "%s"', (message, body, templateFields) => {
  expect(lintStep(body, templateFields)).toMatchObject([
    { severity: 'error', message: expect.stringContaining(message) },
  ]);
});

it('reports an unknown field with its position and the nearest name', () => {
  const diagnostics = lintStep('{activity: a, taskQueue: q, argz: []}');
  expect(diagnostics).toMatchObject([{ severity: 'error', line: 8, column: 37 }]);
  expect(JSON.stringify(diagnostics)).toMatch(/argz.*args/);
});
