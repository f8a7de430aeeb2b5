// Maps field paths to source offsets. The tree costs a second parse, so only a document with diagnostics builds it.
import type { Path } from '../api/json/values.ts';
import { loadDocument } from '../api/yaml/parse.ts';

export interface SourceNode {
  /** The offset at which the parser opened the node, which may precede whitespace and comments. */
  start: number;
  end: number;
  value: unknown;
  children: SourceNode[];
}

const WHITESPACE_PATTERN = /(?:\s+|#.*)*/y;
const COLON_PATTERN = /[ \t]*:/y;

function getStartOffset(text: string, node: SourceNode): number {
  WHITESPACE_PATTERN.lastIndex = node.start;
  return node.start + (WHITESPACE_PATTERN.exec(text)?.[0].length ?? 0);
}

export function parseSourceTree(text: string): SourceNode {
  const root: SourceNode = { start: 0, end: text.length, value: undefined, children: [] };
  const openNodes = [root];
  try {
    loadDocument(text, {
      listener(event, state): void {
        if (event === 'open') {
          openNodes.push({ start: state.position, end: 0, value: undefined, children: [] });
          return;
        }
        const node = Object.assign(openNodes.pop() ?? root, { end: state.position, value: state.result });
        // The parser tries each value as the first key of a map, which wraps it in an extra node.
        const [child] = node.children;
        const isWrapper = child && node.children.length === 1 && child.value === node.value;
        openNodes.at(-1)?.children.push(isWrapper ? child : node);
      },
    });
  } catch {
    // The caller has already reported this error, and needs the partial tree.
  }
  return root.children[0] ?? root;
}

interface Entry {
  key: SourceNode;
  value: SourceNode | undefined;
}

function getEntries(text: string, node: SourceNode): Entry[] {
  const entries: Entry[] = [];
  if (Array.isArray(node.value)) return entries;
  for (let index = 0; index < node.children.length; index++) {
    const key = node.children[index];
    COLON_PATTERN.lastIndex = key?.end ?? 0;
    if (key && COLON_PATTERN.test(text)) entries.push({ key, value: node.children[++index] });
  }
  return entries;
}

const entryMaps = new WeakMap<SourceNode, Map<string, Entry>>();

/** For a list, the map's keys are indexes, and each item is both `key` and `value`. */
function buildEntryMap(text: string, node: SourceNode): Map<string, Entry> {
  const entryMap = new Map(getEntries(text, node).map((entry) => [String(entry.key.value), entry]));
  if (Array.isArray(node.value)) {
    let childIndex = 0;
    for (const [index, item] of node.value.entries()) {
      const child = node.children[childIndex];
      // An empty item has no node.
      if (!child || (item === null && child.value !== null)) continue;
      entryMap.set(String(index), { key: child, value: child });
      childIndex++;
    }
  }
  return entryMap;
}

/**
 * Returns the offset of the key or item at `path`, or of its nearest ancestor in the source.
 * `excerpt` narrows that to a part of the value, such as one tag in a long script.
 */
export function findOffset(text: string, root: SourceNode, path: Path, excerpt?: string): number {
  let ancestor: Entry = { key: root, value: root };
  for (const key of path) {
    const { value } = ancestor;
    const entry = value && entryMaps.getOrInsertComputed(value, () => buildEntryMap(text, value)).get(String(key));
    if (!entry) return getStartOffset(text, ancestor.key);
    ancestor = entry;
  }
  const { key, value } = ancestor;
  const excerptIndex = excerpt && value ? text.slice(value.start, value.end).indexOf(excerpt) : -1;
  return value && excerptIndex >= 0 ? value.start + excerptIndex : getStartOffset(text, key);
}

export function findDuplicateKeys(text: string, node: SourceNode): { key: string; offset: number }[] {
  const visitedKeys = new Set<string>();
  const duplicates = getEntries(text, node)
    .map(({ key }) => ({ key: String(key.value), offset: getStartOffset(text, key) }))
    .filter(({ key }) => key !== '<<' && (visitedKeys.has(key) || !visitedKeys.add(key)));
  return duplicates.concat(node.children.flatMap((child) => findDuplicateKeys(text, child)));
}

/** Returns a function from an offset in `text` to its line and column, both counted from 1. */
export function createLineFinder(text: string): (offset: number) => { line: number; column: number } {
  let lineStarts: number[] | undefined;
  return (offset) => {
    lineStarts ??= [0, ...Array.from(text.matchAll(/\r\n?|\n/g), (lineBreak) => lineBreak.index + lineBreak[0].length)];
    let low = 0;
    for (let high = lineStarts.length; high - low > 1;) {
      const middle = (low + high) >> 1;
      if ((lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    return { line: low + 1, column: offset - (lineStarts[low] ?? 0) + 1 };
  };
}
