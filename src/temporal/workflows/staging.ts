// Sends a large status update in parts, because an activity's input is copied several times when it leaves the sandbox.
import { estimateJsonLength } from '../../api/json/size.ts';
import { MEBIBYTE } from '../../api/limits/budget.ts';
import type { StatusUpdate } from '../../engine/index.ts';
import type { ActivityInput, ControllerActivities } from '../contract.ts';

const MAX_PART_BYTES = 4 * MEBIBYTE;

type GraphUpdate = Pick<StatusUpdate, 'nodes' | 'edges'>;

/** Returns at least one part. A node larger than `MAX_PART_BYTES` is not split. */
function splitUpdate({ nodes, edges }: GraphUpdate): GraphUpdate[] {
  const parts: GraphUpdate[] = [{ nodes: [], edges: [] }];
  let partBytes = 0;
  function allocatePart(item: object): GraphUpdate {
    if (partBytes >= MAX_PART_BYTES) {
      parts.push({ nodes: [], edges: [] });
      partBytes = 0;
    }
    partBytes += estimateJsonLength(item);
    return parts.at(-1) as GraphUpdate;
  }
  for (const node of nodes) allocatePart(node).nodes.push(node);
  for (const edge of edges) allocatePart(edge).edges.push(edge);
  return parts;
}

/** Sends all but the last part of the update or snapshot in `input`, and returns `input` with only that part. */
export async function stageUpdate(activities: ControllerActivities, input: ActivityInput): Promise<ActivityInput> {
  const { workflowRef, token, snapshot } = input;
  const fullUpdate = snapshot?.update ?? input.update;
  const parts = fullUpdate ? splitUpdate(fullUpdate) : [];
  if (!fullUpdate || parts.length === 1) return input;
  const update = { ...fullUpdate, ...parts.pop() };
  for (const [index, part] of parts.entries()) await activities.stagePart({ workflowRef, token, index, ...part });
  const lastPart = snapshot ? { snapshot: { ...snapshot, update } } : { update };
  return { ...input, ...lastPart, stagedPartCount: parts.length };
}
