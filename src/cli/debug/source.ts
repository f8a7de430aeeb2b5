// The input of a debug command: a workflow on a target, or a history file.
import { UserError } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { SUMMARY_ANNOTATION } from '../../api/labels.ts';
import { fetchHistory } from '../../client/history.ts';
import { readHistoryFile } from '../../client/history-file.ts';
import type { Target, WorkflowHandle } from '../../client/target.ts';
import { Replayer } from '../../replay/replayer.ts';
import { printNotice } from '../terminal/output.ts';

export interface DebugSource {
  workflow: Workflow;
  /** Undefined if the history is unavailable. */
  replayer?: Replayer;
  /** Undefined for a history file. */
  handle?: WorkflowHandle;
}

export function isFileName(name: string): boolean {
  return /^-$|\/|\.json$/.test(name);
}

function printWarnings(replayer: Replayer): Replayer {
  for (const warning of replayer.warnings) printNotice(warning);
  return replayer;
}

export async function replayFile(path: string): Promise<Replayer> {
  return printWarnings(new Replayer(await readHistoryFile(path)));
}

export async function loadFileSource(path: string): Promise<DebugSource> {
  const replayer = await replayFile(path);
  return { replayer, workflow: replayer.getWorkflow(replayer.lastFrameIndex) };
}

export async function loadWorkflowSource(target: Target, name: string): Promise<DebugSource> {
  const handle = await target.openWorkflow(name);
  try {
    const replayer = printWarnings(new Replayer(await fetchHistory(handle)));
    const object = await handle.read();
    // The object is more recent than the history, but an offloaded or summarized status lacks nodes.
    const isPartial = object.status?.offloadNodeStatusVersion || object.metadata.annotations?.[SUMMARY_ANNOTATION];
    return { handle, replayer, workflow: isPartial ? replayer.getWorkflow(replayer.lastFrameIndex) : object };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    printNotice(`Using only the Workflow object: ${error.message}`);
    return { handle, workflow: await handle.read() };
  }
}
