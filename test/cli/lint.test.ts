import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { MAX_FILE_BYTES } from '../../src/api/limits/maximums.ts';
import { runCli } from '../../src/cli/main.ts';

const LIBRARY =
  'kind: WorkflowTemplate\nmetadata: {name: library}\nspec: {entrypoint: a, templates: [{name: a, suspend: {}}]}';
const CALLER = '{"kind": "Workflow", "spec": {"workflowTemplateRef": {"name": "library"}}}';

let directory: string;
beforeEach(() => {
  directory = mkdtempSync(path.join(tmpdir(), 'tiphys-lint-'));
});
afterEach(() => rmSync(directory, { recursive: true }));

function writeFixture(name: string, content: string | Buffer) {
  const file = path.join(directory, name);
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, content);
  return file;
}

async function runLint(...args: string[]) {
  const writeSpy = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  await runCli(['node', 'tiphys', 'lint', ...args]);
  const result = { code: process.exitCode, text: writeSpy.mock.calls.map(([text]) => text).join('') };
  writeSpy.mockRestore();
  process.exitCode = undefined;
  return result;
}

it('traverses directories, and skips files that are not manifests', async () => {
  const callerFile = writeFixture('caller.json', CALLER);
  writeFixture('nested/library.yml', Buffer.from(`\uFEFF${LIBRARY}`, 'utf16le'));
  writeFixture('chart.yaml', '{{- if .Values.on }}\na: 1');
  writeFixture('notes.txt', 'kind: Workflow');
  symlinkSync(directory, path.join(directory, 'loop'));
  const { code, text } = await runLint(directory, callerFile);
  expect(text).toMatch(/^\S+chart.yaml:\d+:\d+: warning: .*\nChecked 2 objects in 3 files: 0 errors, 1 warning\n$/);
  expect(code).toBe(0);
});

it('prints JSON for editors', async () => {
  const file = writeFixture('a.yaml', LIBRARY.replace('suspend', 'suspend: {}, deamon'));
  const { code, text } = await runLint('-o', 'json', file);
  const message = 'spec.templates.a.deamon: unknown field "deamon" (did you mean \'daemon\'?)';
  const diagnostic = { file, line: 3, column: 58, severity: 'error', message, suggestion: 'daemon' };
  expect(JSON.parse(text)).toEqual({ valid: false, files: 1, objects: 1, problems: [diagnostic] });
  expect(code).toBe(1);
});

it.each([
  ['no such file', () => path.join(directory, 'absent.yaml')],
  ['larger than the limit of 16 MiB', () => writeFixture('a.yaml', Buffer.alloc(MAX_FILE_BYTES + 1))],
  ['not valid UTF-8', () => writeFixture('a.yaml', Buffer.from(`${LIBRARY}\n# caf\xe9`, 'latin1'))],
  ['nothing to lint', () => writeFixture('a.yaml', 'kind: ConfigMap')],
])('fails with "%s"', async (message, createInput) => {
  expect(await runLint(createInput())).toEqual({ code: 1, text: expect.stringContaining(message) });
});
