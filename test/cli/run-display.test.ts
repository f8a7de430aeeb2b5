import { PassThrough } from 'node:stream';
import { afterEach, describe, expect, it, vi } from 'vitest';
import type { NodeStatus } from '../../src/api/index.ts';
import { createColors } from '../../src/cli/terminal/colors.ts';
import { Display } from '../../src/cli/terminal/display.ts';
import { sanitizeLogLine } from '../../src/cli/terminal/text.ts';
import { formatTree } from '../../src/cli/terminal/tree.ts';

function buildNode(name: string, displayName: string, overrides: Partial<NodeStatus> = {}): NodeStatus {
  return { id: name, name, displayName, type: 'Pod', phase: 'Succeeded', boundaryID: 'w', ...overrides };
}

const nodes = [
  buildNode('w', 'w', { type: 'Steps', phase: 'Running', boundaryID: undefined, startedAt: '1970-01-01T00:00:00Z' }),
  buildNode('w[0]', '[0]', { type: 'StepGroup' }),
  buildNode('w[0].a', 'a', { type: 'Retry' }),
  buildNode('w[0].a(0)', 'a(0)', { phase: 'Failed', message: 'two\nlines' }),
  buildNode('w[0].a(1)', 'a(1)'),
  buildNode('w[1].b', 'b', { phase: 'Running' }),
];
const renderTree = (maxLines: number) =>
  formatTree(nodes, maxLines, 61_000, createColors(false)).map((line) => line.trimEnd());

function renderDisplay(isTTY: boolean) {
  vi.useFakeTimers();
  vi.stubEnv('TERM', 'xterm');
  const stream = Object.assign(new PassThrough({ encoding: 'utf8' }), { isTTY, columns: 80, rows: 24 });
  const display = new Display(stream as unknown as NodeJS.WriteStream);
  display.onNotice('early');
  display.onStart('first');
  display.onUpdate({ metadata: { name: 'w' }, spec: {}, status: { nodes: { ...nodes } } });
  display.onUpdate({ metadata: { name: 'w' }, spec: {}, status: { nodes: { ...nodes } } });
  vi.advanceTimersByTime(100);
  display.close();
  return stream.read() as string;
}

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

describe('Display', () => {
  it('nests attempts under their Retry node, and omits groups', () => {
    expect(renderTree(10)).toEqual(['● w  1m1s', '├─✔ a', '│ ├─✖ a(0)  two lines', '│ └─✔ a(1)', '└─● b']);
  });

  it('prioritizes running and failed nodes when the tree exceeds maxLines', () => {
    expect(renderTree(4)).toEqual(['● w  1m1s', '├─✖ a(0)  two lines', '└─● b', '… and 2 more']);
  });

  it('prints each change once, as plain lines, when not on a terminal', () => {
    expect(renderDisplay(false)).toBe(
      'first\nearly\n✔ a Succeeded\n✖ a(0) Failed: two lines\n✔ a(1) Succeeded\n● b Running\n',
    );
  });

  it('draws the tree on a terminal, in color unless NO_COLOR is set', () => {
    vi.stubEnv('NO_COLOR', '');
    expect(renderDisplay(true)).toContain('\u001b[32m✔');
    vi.stubEnv('NO_COLOR', '1');
    expect(renderDisplay(true)).toContain('│ └─✔ a(1)');
  });

  it.each([
    ['\u001b[2J\u001b[31mred', 'red'],
    ['a\u001b]52;c;aGk=\u0007b', 'ab'],
    ['bell\u0007\b\u009b2J\tend', 'bell\tend'],
    ['10%\r100%\r', '100%'],
    ['é 漢 😀', 'é 漢 😀'],
  ])('removes the control characters from %j', (line, expected) => {
    expect(sanitizeLogLine(line)).toBe(expected);
  });
});
