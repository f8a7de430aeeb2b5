import type { Artifact, Template, WorkflowSpec } from '../api/index.ts';

export const ON_COMPLETION = 'OnWorkflowCompletion';

export const ON_DELETION = 'OnWorkflowDeletion';

export type GCStrategy = typeof ON_COMPLETION | typeof ON_DELETION;

export function findArtifactStrategy(artifact: Artifact, spec: WorkflowSpec): GCStrategy | undefined {
  const strategy = artifact.artifactGC?.strategy || spec.artifactGC?.strategy;
  return strategy === ON_COMPLETION || strategy === ON_DELETION ? strategy : undefined;
}

function hasCollectableOutputs(template: Template, spec: WorkflowSpec): boolean {
  const steps = [...(template.steps ?? []).flat(), ...(template.dag?.tasks ?? [])];
  return (
    (template.outputs?.artifacts ?? []).some((artifact) => findArtifactStrategy(artifact, spec)) ||
    steps.some(({ inline }) => inline && hasCollectableOutputs(inline, spec))
  );
}

/** With a workflow-level strategy, archived logs are collectable too. */
export function needsArtifactFinalizer(spec: WorkflowSpec, storedTemplates: Record<string, Template> = {}): boolean {
  const templates = [...(spec.templates ?? []), ...Object.values(storedTemplates), spec.templateDefaults ?? {}];
  return (
    findArtifactStrategy({ name: '' }, spec) !== undefined ||
    templates.some((template) => hasCollectableOutputs(template, spec))
  );
}
