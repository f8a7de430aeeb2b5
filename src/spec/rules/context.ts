// The state that the rules share while they check one workflow.
import type { Template, WorkflowSpec } from '../../api/index.ts';
import type { FieldPath } from '../diagnostics.ts';
import type { TemplateScope } from '../library.ts';
import type { GetValue } from '../substitute.ts';
import type { VariableScope } from './variable-scope.ts';

/** A workflow, workflow template or cluster workflow template, as a container of templates. */
export interface Resource {
  spec: WorkflowSpec;
  /** The path of `spec`. */
  fieldPath: FieldPath;
  /** Only its templates are available, from a workflow's status. */
  isPartial?: boolean;
}

export interface ValidationContext {
  templateDefaults: Template | undefined;
  /** Returns the value of a workflow variable, or a placeholder. */
  getGlobalValue: GetValue;
  findResource(scope: TemplateScope): Resource | undefined;
  /** For suggestions. */
  listResourceNames(clusterScope?: boolean): Iterable<string>;
  /** Queues `template` to be checked once, so that a long chain of calls needs no deep recursion. */
  enqueueTemplate(resource: Resource, template: Template): void;
  checkInlineTemplate(scope: RuleScope, template: Template): void;
  /** Global outputs can be used before the template that sets them is checked, so they are matched at the end. */
  globalOutputs: { declared: Set<string>; used: { name: string; fieldPath: FieldPath; excerpt: string }[] };
}

/** The scope of a rule: a template, or one of its steps or tasks. */
export interface RuleScope {
  context: ValidationContext;
  resource: Resource;
  fieldPath: FieldPath;
  variables: VariableScope;
}
