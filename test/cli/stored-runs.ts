// Writes local runs directly to a state directory, without executing them.
import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { vi } from 'vitest';
import type { NodeStatus, Workflow } from '../../src/api/index.ts';
import { createRun } from '../../src/client/local/create-run.ts';
import { getLogFilePath } from '../../src/local/run-directory.ts';

export function buildNodes(...nodes: Partial<NodeStatus>[]) {
  const defaults = { type: 'Pod', phase: 'Succeeded' };
  return Object.fromEntries(
    nodes.map((node) => [node.id, { ...defaults, name: node.id, displayName: node.id, ...node }]),
  ) as Record<string, NodeStatus>;
}

/** `logs` is keyed by pod name. */
export async function storeRun(
  stateDirectory: string,
  name: string,
  overrides: Partial<Workflow>,
  logs: Record<string, string> = {},
) {
  vi.stubEnv('XDG_STATE_HOME', stateDirectory);
  const workflow = { spec: {}, ...overrides, metadata: { ...overrides.metadata, name } };
  const directory = await createRun({ workflow, supporting: [], images: [] }, { runtime: 'bubblewrap' });
  for (const [pod, text] of Object.entries(logs)) {
    const file = getLogFilePath(directory, pod, 'main');
    mkdirSync(path.dirname(file), { recursive: true });
    writeFileSync(file, text);
  }
  return directory;
}
