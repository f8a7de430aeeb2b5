// The summary of one iteration of the event loop, which Temporal's UI shows as Markdown on its history event.
import type { NodePhase } from '../../api/index.ts';
import { hasOwnProgress } from '../../api/status/node-type.ts';
import { type EngineState, findNodeById, type Request } from '../../engine/index.ts';
import type { PendingOutput } from '../contract.ts';
import { formatStepName, sanitizeName } from './step-names.ts';

/** Temporal documents a limit of 200 bytes, which includes the prefix and the progress. */
const MAX_CLAUSES_LENGTH = 160;
const MAX_NAMES_PER_CLAUSE = 3;
const MAX_NAME_LENGTH = 36;
/** Bounds the cost of a summary in a wide loop. */
const MAX_INSPECTED_NAMES = 50;
const START_REQUESTS: Request['kind'][] = ['launchPod', 'startTemporalStep'];
const REPORTED_PHASES: NodePhase[] = ['Failed', 'Error', 'Succeeded', 'Running', 'Pending'];

/** Several items or attempts of one step are listed once, without their indexes. */
function formatStepList(nodeNames: string[], workflowName: string): string {
  const stepNames = nodeNames.slice(0, MAX_INSPECTED_NAMES).map((name) => formatStepName(name, workflowName));
  const distinctNames = new Set(
    stepNames.length > 1 ? stepNames.map((name) => name.replace(/\(\d+\)/g, '')) : stepNames,
  );
  const listedNames = [...distinctNames].slice(0, MAX_NAMES_PER_CLAUSE);
  const list = listedNames.map((name) => `\`${sanitizeName(name, MAX_NAME_LENGTH)}\``).join(', ');
  return listedNames.length < nodeNames.length ? `${list} (${nodeNames.length} steps)` : list;
}

export function formatActivitySummary(state: EngineState, { commands, update, finished }: PendingOutput): string {
  const { phase: workflowPhase, progress } = update?.status ?? {};
  const nodeIdsByVerb = { start: new Set<string>(), stop: new Set<string>() };
  for (const command of commands) {
    if (command.kind === 'stopPod' || command.kind === 'stopTemporalStep') nodeIdsByVerb.stop.add(command.node);
    else if (command.kind === 'request' && START_REQUESTS.includes(command.request.kind))
      nodeIdsByVerb.start.add(command.node);
  }
  const clauses = finished ? [`complete as ${workflowPhase}`] : [];
  for (const [verb, nodeIds] of Object.entries(nodeIdsByVerb)) {
    const nodeNames = [...nodeIds].flatMap((id) => findNodeById(state, id)?.status.name ?? []);
    if (nodeNames.length > 0) clauses.push(`${verb} ${formatStepList(nodeNames, state.workflow.name)}`);
  }
  const changedSteps = update?.nodes.filter(({ id, type }) => hasOwnProgress(type) && !nodeIdsByVerb.start.has(id));
  for (const phase of REPORTED_PHASES) {
    const nodeNames = changedSteps?.filter((node) => node.phase === phase).map(({ name }) => name);
    if (nodeNames?.length) clauses.push(`${phase}: ${formatStepList(nodeNames, state.workflow.name)}`);
  }
  while (clauses.length > 1 && clauses.join('; ').length > MAX_CLAUSES_LENGTH) clauses.pop();
  return `${clauses.join('; ') || 'wait for events'}${progress ? ` (${progress})` : ''}`;
}
