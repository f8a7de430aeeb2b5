import { expect, it } from 'vitest';
import { checkDocuments, formatDiagnostic } from '../../src/spec/documents.ts';

function lintAnnotation(kind: string, annotation: string): string[] {
  const spec = '{entrypoint: main, templates: [{name: main, suspend: {}}]}';
  const text = `{kind: ${kind}, metadata: {name: a, annotations: {${annotation}}}, spec: ${spec}}`;
  return checkDocuments([{ file: 'a', text }]).diagnostics.map((diagnostic) => formatDiagnostic(diagnostic));
}

it.each([
  ['WorkflowTemplate', 'tiphys.io/nexus: "true"'],
  ['WorkflowTemplate', 'tiphys.io/nexus: "false"'],
  ['Workflow', 'tiphys.io/temporal-namespace: default'],
])('accepts a %s with %s', (kind, annotation) => {
  expect(lintAnnotation(kind, annotation)).toEqual([]);
});

it.each([
  ['WorkflowTemplate', 'tiphys.io/nexus: "enabled"', /must be "true" or "false", but is 'enabled'/],
  ['WorkflowTemplate', 'tiphys.io/nexsus: "true"', /unknown annotation 'tiphys.io\/nexsus'.*tiphys.io\/nexus/],
  ['ClusterWorkflowTemplate', 'tiphys.io/nexus: "true"', /valid only on a WorkflowTemplate/],
  ['Workflow', 'tiphys.io/nexus: "true"', /valid only on a WorkflowTemplate/],
])('rejects a %s with %s', (kind, annotation, expectedMessage) => {
  expect(lintAnnotation(kind, annotation)).toEqual([expect.stringMatching(expectedMessage)]);
});
