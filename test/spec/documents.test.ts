import { expect, it } from 'vitest';
import { checkDocuments, formatDiagnostic } from '../../src/spec/documents.ts';

const INVALID_STREAM = `# A comment first
kind: ConfigMap
---
kind: Workflow
spec:
  entrypoint: main
  parallelism: many
  templates:
    - name: main
      steps:
        - - name: one
            template: ecoh
          # Between the items
          - {name: two, template: echo, whne: x}
    - name: echo
      script:
        image: a
        image: b
        source: |
          echo fine
          echo {{workflow.nope}}
---
kind: Workflow
spec: {entrypoint: {{name}}}
---
kind: [
`;

const getPositions = (text: string) =>
  checkDocuments([{ file: 'a', text }]).diagnostics.map(({ line, column }) => `${line}:${column}`);

it.each([
  ['as written', INVALID_STREAM],
  ['with CRLF and a byte-order mark', `\uFEFF${INVALID_STREAM.replaceAll('\n', '\r\n')}`],
])('reports the position of every diagnostic, %s', (_, text) => {
  expect(getPositions(text)).toEqual(['7:3', '12:13', '14:41', '18:9', '21:16', '24:20', '27:1']);
});

it('reports a position in a JSON list', () => {
  const item = { kind: 'Workflow', spec: { entrypoint: 'nope' } };
  expect(getPositions(JSON.stringify({ kind: 'List', items: [{}, item] }, null, '\t'))).toEqual(['8:5']);
});

it('resolves references across files, and reports an error once, at its source position', () => {
  const library = `kind: WorkflowTemplate
metadata: {name: library}
spec:
  templates:
  - name: echo
    container: {args: ["{{workflow.parameters.word}}"]}`;
  const buildCaller = (name: string) =>
    `{kind: Workflow, metadata: {name: run}, spec: {entrypoint: echo, workflowTemplateRef: {name: ${name}}}}`;
  const { diagnostics } = checkDocuments([
    { file: 'a', text: buildCaller('library') },
    { file: 'b', text: library },
    { file: 'c', text: buildCaller('librarry') },
  ]);
  expect(diagnostics.map(formatDiagnostic)).toEqual([
    'b:6:5: error: spec.templates.echo.container: image may not be empty',
    "b:6:25: error: spec.templates.echo.container.args[0]: failed to resolve {{workflow.parameters.word}}, when called from Workflow 'run'",
    "c:1:88: error: spec.workflowTemplateRef.name: WorkflowTemplate 'librarry' not found (did you mean 'library'?)",
  ]);
});

it('rejects two templates with the same name, unless their namespaces differ', () => {
  const buildTemplate = (namespace: string) =>
    `---\n{kind: WorkflowTemplate, metadata: {name: a, namespace: ${namespace}}}\n`;
  expect(getPositions(buildTemplate('one') + buildTemplate('two'))).toEqual([]);
  expect(getPositions(buildTemplate('one') + buildTemplate('one'))).toEqual(['4:37']);
});

it("escapes a file's control characters", () => {
  const { diagnostics } = checkDocuments([{ file: 'a', text: '{kind: Workflow, spec: {entrypoint: "\\e[2J\\n"}}' }]);
  expect(diagnostics.map(formatDiagnostic)).toEqual([expect.stringContaining("'\\x1b[2J\\x0a' undefined")]);
});

it.each([
  ['```yaml\nkind: Workflow\n```', 'a:1:1: warning: a Markdown fence'],
  ['kind: Workflow\nspec:\u00A0x\nstatus: {}', 'a:2:6: warning: a no-break space'],
])('reports the paste error in %j', (text, line) => {
  const lines = checkDocuments([{ file: 'a', text }]).diagnostics.map(formatDiagnostic);
  expect(lines).toEqual(
    expect.arrayContaining([expect.stringContaining(line), expect.stringContaining('error: invalid YAML')]),
  );
});

it('reports every error of a very large workflow, and suggests names only for the first', () => {
  const tasks = Array.from({ length: 3000 }, (_, index) => ({ name: `task-${index}`, template: `wrok-${index}` }));
  const workTemplates = tasks.map((_, index) => ({ name: `work-${index}`, suspend: {} }));
  const spec = { entrypoint: 'main', templates: [{ name: 'main', dag: { tasks } }, ...workTemplates] };
  const { diagnostics } = checkDocuments([{ file: 'a', text: JSON.stringify({ kind: 'Workflow', spec }) }]);
  expect(diagnostics).toHaveLength(3000);
  expect([diagnostics[0].suggestion, diagnostics[200].suggestion]).toEqual(['work-0', undefined]);
});
