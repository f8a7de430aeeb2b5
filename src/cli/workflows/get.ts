import type { Workflow } from '../../api/index.ts';
import { getOffloadNotice } from '../../client/nodes.ts';
import { compileNodeSelector } from '../../client/selectors.ts';
import type { TargetOptions } from '../../client/target.ts';
import { formatInterruptionNotice } from '../../client/watch.ts';
import { resolveTarget } from '../target.ts';
import { isDataFormat, printLines, printNotice, printObject, reportError } from '../terminal/output.ts';
import { sanitizeText } from '../terminal/text.ts';
import { describeWorkflow, type FormatFlags } from './describe.ts';

type WorkflowPrinter = (workflow: Workflow, isInterrupted?: boolean) => Promise<void>;

/** The printer separates consecutive workflows, as a JSON stream or as YAML documents. */
export function createWorkflowPrinter(flags: FormatFlags): WorkflowPrinter {
  const { output } = flags;
  // Rejects an invalid selector before the command has any effect.
  compileNodeSelector(flags.nodeFieldSelector);
  let isFirst = true;
  return async (workflow: Workflow, isInterrupted: boolean = false): Promise<void> => {
    if (!isFirst && output !== 'name' && output !== 'json') await printLines([output === 'yaml' ? '---' : '']);
    isFirst = false;
    if (isDataFormat(output)) await printObject(workflow, output);
    else if (output === 'name') await printLines([sanitizeText(workflow.metadata.name ?? '')]);
    else await printLines(describeWorkflow(workflow, isInterrupted, flags));
  };
}

export async function runGetCommand(names: string[], flags: TargetOptions & FormatFlags): Promise<void> {
  const printWorkflow = createWorkflowPrinter(flags);
  const target = await resolveTarget(flags);
  for (const name of names) {
    try {
      const handle = await target.openWorkflow(name);
      const [workflow, isInterrupted] = [await handle.read(), await handle.isInterrupted()];
      await printWorkflow(workflow, isInterrupted);
      const notice = isInterrupted ? formatInterruptionNotice(handle) : getOffloadNotice(workflow);
      if (notice) printNotice(`Note: ${notice}.`);
    } catch (error) {
      reportError(error);
    }
  }
}
