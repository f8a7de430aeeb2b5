// Variable sources, and the scope that combines them. Values are computed only when a tag reads them.

import { sha256 } from '@noble/hashes/sha2.js';
import { utf8ToBytes } from '@noble/hashes/utils.js';
import type { Artifact } from '../../api/index.ts';
import type { VariableValue } from '../../expr/context.ts';
import { checkTextLength, reserveText } from '../state/budget.ts';
import type { DeferredTemplate, TransitionContext } from '../state/state.ts';
import { joinFragments, resolveKnownTags, type Scope } from './text.ts';

type Value = DeferredTemplate | Artifact | null | undefined;

/** Variables by full name. `null` is an output that its node never produced. */
export type VariableTable = Map<string, Value | (() => Value)>;

export interface VariableSource {
  get(name: string): Value;
  listNames(prefix: string): Iterable<string>;
}

/** Calls `buildTable` on first use, and only for a name that matches `roots`. */
export function createLazySource(roots: RegExp, buildTable: () => VariableTable): VariableSource {
  let table: VariableTable | undefined;
  return {
    get(name: string): Value {
      if (!roots.test(name)) return undefined;
      table ??= buildTable();
      const entry = table.get(name);
      return typeof entry === 'function' ? entry() : entry;
    },
    listNames(prefix: string): string[] {
      if (!roots.test(prefix)) return [];
      table ??= buildTable();
      return [...table.keys()].filter((name) => name.startsWith(prefix));
    },
  };
}

export function createSource(values: Record<string, Value>): VariableSource {
  return createLazySource(/^/, () => new Map(Object.entries(values).filter(([, value]) => value !== undefined)));
}

/** The first of `sources` that defines a name provides its value. */
export function createScope(context: TransitionContext, sources: VariableSource[]): Scope {
  let isResolvingDeferredTags = false;
  function findValue(name: string): Value {
    for (const source of sources) {
      const value = source.get(name);
      if (value !== undefined) return value;
    }
    return undefined;
  }
  function getValue(name: string): VariableValue | undefined {
    const value = findValue(name);
    if (!Array.isArray(value)) return value as VariableValue | undefined;
    if (isResolvingDeferredTags) return joinFragments(value, scope);
    isResolvingDeferredTags = true;
    try {
      return joinFragments(resolveKnownTags(value, scope), scope);
    } finally {
      isResolvingDeferredTags = false;
    }
  }
  const scope: Scope = {
    nowMs: context.nowMs,
    getRandomBytes: (length) => drawRandomBytes(context, length),
    reserveText: (length, previousLength) => reserveText(context, length, previousLength),
    checkTextLength: (length) => checkTextLength(context.state, length),
    getDeferredValue(name: string): DeferredTemplate | undefined {
      const value = findValue(name);
      return typeof value === 'string' || Array.isArray(value) ? value : undefined;
    },
    variables: {
      get: getValue,
      *listNames(prefix: string): Generator<string> {
        for (const source of sources) yield* source.listNames(prefix);
      },
    },
  };
  return scope;
}

/** SHA-256 of a secret seed and a counter: unpredictable, and deterministic on replay. */
function drawRandomBytes({ state }: TransitionContext, length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  for (let offset = 0; offset < length; offset += sha256.outputLen) {
    const block = sha256(utf8ToBytes(`${state.seed}:${state.randomBlocksDrawn++}`));
    bytes.set(block.subarray(0, length - offset), offset);
  }
  return bytes;
}
