// Per-workflow limits on nodes, state size, evaluation steps and concurrent pods: see docs/reference/budget.md.

export const MEBIBYTE = 2 ** 20;

export interface WorkflowBudget {
  /** Nodes of every type, including the unstarted items of a running loop. */
  nodes: number;
  /** Engine state: a fixed charge per node, plus names, inputs, outputs and edges. */
  bytes: number;
  /** Evaluation work, in the unit of `expr/budget.ts`. */
  steps: number;
  /** Pods that run concurrently. Further pods wait, as under `parallelism`. */
  pods: number;
}

export type BudgetLimit = 'nodes' | 'bytes' | 'steps' | 'text';

export const DEFAULT_BUDGET: WorkflowBudget = {
  nodes: 210_000,
  bytes: 160 * MEBIBYTE,
  steps: 1_000_000_000,
  pods: 10_000,
};

/** The combined state size of a controller's workflows, excluding the largest one. */
export const DEFAULT_SHARED_STATE_BYTES = 32 * MEBIBYTE;

/** The maximum length of one parameter value or rendered field. */
export function getMaxTextLength({ bytes }: WorkflowBudget): number {
  return Math.floor(bytes / 10);
}

export function formatMebibytes(bytes: number): string {
  return `${Number((bytes / MEBIBYTE).toFixed(1))} MiB`;
}

/** Names a limit, its value and the controller flag that sets it. */
export function describeLimit(budget: WorkflowBudget, limit: BudgetLimit): string {
  switch (limit) {
    case 'nodes':
      return `the limit of ${budget.nodes} nodes (--max-workflow-nodes)`;
    case 'bytes':
      return `the limit of ${formatMebibytes(budget.bytes)} of state (--max-workflow-mib)`;
    case 'steps':
      return `the limit of ${budget.steps} evaluation steps (--max-workflow-steps)`;
    case 'text':
      return `the limit of ${formatMebibytes(getMaxTextLength(budget))} for one value (a tenth of --max-workflow-mib)`;
  }
}
