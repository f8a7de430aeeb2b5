// The metadata of the WorkflowTemplates that the Nexus service may run, and of the Workflows that it submits.
import type { Cluster, ObjectKey } from './cluster.ts';
import { ignoreStatusCodes } from './errors.ts';
import type { Workflow } from './index.ts';
import { WORKFLOWS } from './resources.ts';

/** `"true"` on a WorkflowTemplate. */
export const NEXUS_ANNOTATION = 'tiphys.io/nexus';
export const NEXUS_RUN_LABEL = 'tiphys.io/nexus-run';
/** Retains a deleted Workflow until its operation has closed, so it is submitted once and its outcome is delivered. */
export const NEXUS_FINALIZER = 'tiphys.io/nexus-operation';

export function hasNexusFinalizer({ metadata }: Workflow): boolean {
  return metadata.finalizers?.includes(NEXUS_FINALIZER) ?? false;
}

export function isNexusWorkflow(workflow: Workflow): boolean {
  return workflow.metadata.labels?.[NEXUS_RUN_LABEL] !== undefined || hasNexusFinalizer(workflow);
}

export async function removeNexusFinalizer(cluster: Cluster, key: ObjectKey): Promise<void> {
  const workflow = await cluster.get(WORKFLOWS, key);
  if (!workflow || !hasNexusFinalizer(workflow)) return;
  const { resourceVersion, finalizers = [] } = workflow.metadata;
  const metadata = { resourceVersion, finalizers: finalizers.filter((finalizer) => finalizer !== NEXUS_FINALIZER) };
  const isPatched = await cluster.patch(WORKFLOWS, key, { metadata }).catch(ignoreStatusCodes(404, 409));
  if (!isPatched) await removeNexusFinalizer(cluster, key);
}
