// `tiphys replay --with`: replays a history against another spec, up to the first decision that differs.
import { UserError } from '../api/errors.ts';
import type { EngineInput } from '../engine/index.ts';
import { type Decision, iterateDecisions } from './decisions.ts';
import { type Change, diffJson } from './json-diff.ts';
import { Replayer } from './replayer.ts';

/** One node's recorded and new (`now`) decisions, in the first frame (index `moment`) where any differ. */
export interface Divergence {
  moment: number;
  /** Absent for the workflow itself. */
  node?: string;
  recorded: Decision[];
  now: Decision[];
  /** The differences in the pod or the outputs, if the actions are equal. */
  changes: Change[];
}

function getComparedFields({ pod, outputs }: Decision): object {
  const { template, podName: _pod, nodeName: _name, nodeId: _id, ...podFields } = pod ?? {};
  return { ...podFields, ...template, ...(outputs && { outputs }) };
}

function serializeActions(decisions: Decision[]): string {
  return JSON.stringify(decisions.map(({ action, detail }) => [action, detail]));
}

function findFrameDivergences(frameIndex: number, oldDecisions: Decision[], newDecisions: Decision[]): Divergence[] {
  const oldByNode = Map.groupBy(oldDecisions, ({ node }) => node);
  const newByNode = Map.groupBy(newDecisions, ({ node }) => node);
  return [...new Set([...oldByNode.keys(), ...newByNode.keys()])].flatMap((node) => {
    const [oldEntries, newEntries] = [oldByNode.get(node) ?? [], newByNode.get(node) ?? []];
    if (serializeActions(oldEntries) !== serializeActions(newEntries))
      return { moment: frameIndex, node, recorded: oldEntries, now: newEntries, changes: [] };
    const changes = oldEntries.flatMap((decision, index) =>
      diffJson(getComparedFields(decision), getComparedFields(newEntries[index] as Decision)),
    );
    return changes.length > 0 ? { moment: frameIndex, node, recorded: oldEntries, now: newEntries, changes } : [];
  });
}

/** Returns the divergences of the first frame that has any, causes first. Empty if all decisions are equal. */
export function findFirstDivergences(replayer: Replayer, variant: Pick<EngineInput, 'spec' | 'stored'>): Divergence[] {
  const { history } = replayer;
  const segments = history.segments.map((segment) => {
    if (!('start' in segment)) throw new UserError('--with requires a history that includes the first event');
    const { start } = segment;
    // The engine reads these two from `controls` rather than from the merged spec, because clients can edit them.
    const changedFields = (['parallelism', 'activeDeadlineSeconds'] as const).flatMap((field) =>
      variant.spec[field] === start.spec[field] ? [] : [[field, variant.spec[field]]],
    );
    const controls = { ...start.controls, ...Object.fromEntries(changedFields) };
    return { ...segment, start: { ...start, ...variant, controls } };
  });
  const newDecisions = iterateDecisions(new Replayer({ ...history, segments }));
  let frameIndex = 0;
  for (const oldDecisions of iterateDecisions(replayer)) {
    const divergences = findFrameDivergences(frameIndex++, oldDecisions, newDecisions.next().value ?? []);
    if (divergences.length > 0) return divergences;
  }
  return [];
}
