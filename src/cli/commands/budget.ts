// The flags that set a workflow's budget. The controller enforces it, and lint checks the static limits.
import type { Command } from 'commander';
import { DEFAULT_BUDGET, DEFAULT_SHARED_STATE_BYTES, MEBIBYTE, type WorkflowBudget } from '../../api/limits/budget.ts';
import { parseLimit } from './parsers.ts';

export interface BudgetFlags {
  maxWorkflowNodes: number;
  maxWorkflowMib: number;
  maxWorkflowSteps?: number;
  maxWorkflowPods?: number;
}

const { nodes, bytes, steps, pods } = DEFAULT_BUDGET;

/** Adds the limits that lint can check. */
export function addSizeOptions(command: Command): Command {
  return command
    .option('--max-workflow-nodes <count>', 'the maximum nodes per workflow', parseLimit, nodes)
    .option('--max-workflow-mib <size>', 'the maximum state size per workflow', parseLimit, bytes / MEBIBYTE);
}

export function addBudgetOptions(command: Command): Command {
  const sharedStateHelp = "the total state size of a replica's workflows, except the largest, above which they queue";
  return addSizeOptions(command)
    .option('--max-workflow-steps <count>', 'the maximum evaluation steps per workflow', parseLimit, steps)
    .option('--max-workflow-pods <count>', 'the maximum concurrent pods per workflow', parseLimit, pods)
    .option('--shared-state-mib <size>', sharedStateHelp, parseLimit, DEFAULT_SHARED_STATE_BYTES / MEBIBYTE);
}

export function getBudget(flags: BudgetFlags): WorkflowBudget {
  const { maxWorkflowNodes, maxWorkflowMib, maxWorkflowSteps = steps, maxWorkflowPods = pods } = flags;
  return { nodes: maxWorkflowNodes, bytes: maxWorkflowMib * MEBIBYTE, steps: maxWorkflowSteps, pods: maxWorkflowPods };
}
