// The search attributes of a workflow. Temporal rejects one that the operator has not registered as a Keyword.
import { LABEL } from '../../api/labels.ts';
import type { EngineInput } from '../../engine/index.ts';

export const SEARCH_ATTRIBUTE_NAMES = [
  'TiphysNamespace',
  'TiphysTemplate',
  'TiphysCronWorkflow',
  'TiphysPhase',
] as const;
/** The size of a Keyword column. */
const MAX_VALUE_LENGTH = 255;

export interface IndexedWorkflow {
  namespace: string;
  labels?: Record<string, string>;
  phase?: string;
}

export type SearchAttributeValues = Record<string, [string]>;

export function toIndexedWorkflow(input: Pick<EngineInput, 'workflow' | 'admitted'>, phase?: string): IndexedWorkflow {
  const { namespace, labels } = input.workflow;
  return { namespace, labels: { ...labels, ...input.admitted.metadata.labels }, phase };
}

/** Returns the values of the attributes in `registeredNames` that `workflow` has. */
export function buildSearchAttributes(workflow: IndexedWorkflow, registeredNames: string[]): SearchAttributeValues {
  const { namespace, labels = {}, phase } = workflow;
  const values: Record<(typeof SEARCH_ATTRIBUTE_NAMES)[number], string | undefined> = {
    TiphysNamespace: namespace,
    TiphysTemplate: labels[LABEL.workflowTemplate] ?? labels[LABEL.clusterWorkflowTemplate],
    TiphysCronWorkflow: labels[LABEL.cronWorkflow],
    TiphysPhase: phase,
  };
  return Object.fromEntries(
    Object.entries(values).flatMap(([name, value]) =>
      value && registeredNames.includes(name) ? [[name, [value.slice(0, MAX_VALUE_LENGTH)]]] : [],
    ),
  );
}

/** Attributes in a start request are not billed, and most workflows are Running after their first transition. */
export function buildInitialSearchAttributes(input: EngineInput, registeredNames: string[]): SearchAttributeValues {
  return buildSearchAttributes(toIndexedWorkflow(input, 'Running'), registeredNames);
}
