import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { editWorkflow, failSuspendNodes, resumeWorkflow } from '../../src/client/actions.ts';
import { openLocalTarget } from '../../src/client/local/target.ts';
import { compileNodeSelector, selectWorkflows } from '../../src/client/selectors.ts';
import { compressNodes } from '../../src/storage/nodes/node-storage.ts';
import { buildNodes, storeRun } from '../cli/stored-runs.ts';

const WAITING_NODE = { type: 'Suspend', phase: 'Running' } as const;
const buildSuppliedOutput = (name: string, defaultValue?: string) => ({
  name,
  valueFrom: { supplied: {}, default: defaultValue },
});
const nodes = buildNodes(
  {
    id: 'a',
    ...WAITING_NODE,
    outputs: { parameters: [buildSuppliedOutput('size', 'small'), buildSuppliedOutput('__proto__')] },
  },
  { id: 'b', ...WAITING_NODE, inputs: { parameters: [{ name: 'zone', value: 'eu,west' }] } },
  { id: 'c', phase: 'Running' },
);
let stateDirectory: string;

beforeEach(() => {
  stateDirectory = mkdtempSync(path.join(tmpdir(), 'tiphys-client-'));
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(stateDirectory, { recursive: true });
});

async function createSuspendedRun(status: object = { nodes }) {
  await storeRun(stateDirectory, 'w', { spec: { suspend: true }, status: { phase: 'Running', ...status } });
  const handle = await openLocalTarget().openWorkflow('w');
  const readPhases = async () => Object.values((await handle.read()).status.nodes).map(({ phase }) => phase);
  return { handle, readPhases };
}

describe('resume', () => {
  it.each(['plain', 'compressed'])(
    'completes every Suspend node in %s nodes, with supplied and default outputs',
    async (kind) => {
      const compressedNodes = await compressNodes(JSON.stringify(nodes));
      const { handle, readPhases } = await createSuspendedRun(kind === 'plain' ? { nodes } : { compressedNodes });
      expect(await resumeWorkflow(handle, { outputs: new Map([['__proto__', '']]) })).toBe(true);
      expect(await readPhases()).toEqual(['Succeeded', 'Succeeded', 'Running']);
      const { spec, status } = await handle.read();
      expect([spec, status.nodes.a.outputs.parameters]).toEqual([
        {},
        [
          { name: 'size', value: 'small' },
          { name: '__proto__', value: '' },
        ],
      ]);
      expect('nodes' in (await handle.readStored()).status).toBe(kind === 'plain');
      expect(await resumeWorkflow(handle)).toBe(false);
    },
  );

  it('leaves the workflow suspended, and other nodes waiting, with a node selector', async () => {
    const { handle, readPhases } = await createSuspendedRun();
    await resumeWorkflow(handle, { nodeFieldSelector: 'inputs.parameters.zone.value=eu\\,west' });
    await failSuspendNodes(handle, 'displayName==a', 'not today');
    expect(await readPhases()).toEqual(['Failed', 'Succeeded', 'Running']);
    expect(await handle.read()).toMatchObject({
      spec: { suspend: true },
      status: { nodes: { a: { message: 'not today' } } },
    });
  });

  it.each([
    [{}, /"__proto__" of a has no value and no default/],
    [{ outputs: new Map([['color', 'red']]) }, /waiting for an output "color", only for size, __proto__/],
    [{ nodeFieldSelector: 'displayName=c' }, /no suspend node of w is waiting and matches/],
  ])('changes nothing when it rejects the options: %#', async (options, message) => {
    const { handle } = await createSuspendedRun();
    const originalWorkflow = await handle.read();
    await expect(resumeWorkflow(handle, options)).rejects.toThrow(message);
    expect(await handle.read()).toEqual(originalWorkflow);
  });

  it('rejects a workflow with offloaded nodes', async () => {
    const { handle } = await createSuspendedRun({ offloadNodeStatusVersion: 'fnv:1' });
    await expect(resumeWorkflow(handle)).rejects.toThrow("offloaded to the controller's database");
  });
});

it('retries an edit after a resourceVersion conflict', async () => {
  const { handle } = await createSuspendedRun();
  await editWorkflow(handle, async ({ spec }) => {
    if (!spec.priority) await handle.patch({ spec: { priority: 10 } });
    return { spec: { priority: (spec.priority ?? 0) + 1 } };
  });
  expect((await handle.read()).spec.priority).toBe(11);
});

describe('selectors', () => {
  it.each([
    [{ selector: 'team=data' }, ['new']],
    [{ status: ['Pending'] }, ['new']],
    [{ older: '1h30m' }, ['old']],
    [{ since: '1d', fieldSelector: 'metadata.name!=new' }, ['old']],
    [{ prefix: 'ne', older: '1s' }, []],
  ])('select workflows by %j', async (filter, expectedNames) => {
    await storeRun(stateDirectory, 'old', { status: { phase: 'Failed', finishedAt: '2020-01-01T00:00:00Z' } });
    await storeRun(stateDirectory, 'new', { metadata: { labels: { team: 'data' } } });
    expect((await selectWorkflows(openLocalTarget(), filter)).map(({ handle }) => handle.key.name)).toEqual(
      expectedNames,
    );
  });

  it('reject invalid input that would match everything', async () => {
    expect(() => compileNodeSelector('displayname!=a')).toThrow('cannot select by "displayname"');
    expect(() => compileNodeSelector('approve')).toThrow('expected FIELD=VALUE');
    await expect(selectWorkflows(openLocalTarget(), { older: '-1h' })).rejects.toThrow('is not a duration');
  });
});
