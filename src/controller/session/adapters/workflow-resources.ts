// Creates and deletes a workflow's PersistentVolumeClaims and PodDisruptionBudget.
import { type Cluster, ClusterError, type KubeObject, type ResourceType } from '../../../api/cluster.ts';
import { TransientError, UserError } from '../../../api/errors.ts';
import type { PersistentVolumeClaim } from '../../../api/index.ts';
import { LABEL } from '../../../api/labels.ts';
import { buildOwnerReference, DISRUPTION_BUDGETS, VOLUME_CLAIMS, WORKFLOWS } from '../../../api/resources.ts';
import type { WorkflowRef } from '../../../api/workflow.ts';
import type { Request } from '../../../engine/index.ts';

const PVC_FINALIZER = 'kubernetes.io/pvc-protection';

export async function createWorkflowResources(
  cluster: Cluster,
  owner: WorkflowRef,
  { claims, budget }: Extract<Request, { kind: 'provision' }>,
): Promise<void> {
  const { namespace } = owner;
  const ownerLabels = { [LABEL.workflow]: owner.name };
  const ownerReferences = [buildOwnerReference(WORKFLOWS, owner)];
  async function createOwnedObject<T extends KubeObject>(type: ResourceType<T>, object: T): Promise<void> {
    const { name = '', labels } = object.metadata;
    const metadata = { ...object.metadata, namespace, labels: { ...labels, ...ownerLabels }, ownerReferences };
    try {
      await cluster.create(type, { ...object, apiVersion: type.apiVersion, kind: type.kind, metadata });
    } catch (error) {
      const existingObject = error instanceof ClusterError ? await cluster.get(type, { namespace, name }) : undefined;
      if (!existingObject) throw error;
      if (existingObject.metadata.deletionTimestamp)
        throw new TransientError(`waiting for the deletion of an earlier ${type.kind} named ${name}`);
      if (!existingObject.metadata.ownerReferences?.some(({ uid }) => uid === owner.uid))
        throw new UserError(`the ${type.kind} ${name} already exists, and this workflow does not own it`);
    }
  }
  for (const claim of claims) await createOwnedObject(VOLUME_CLAIMS, claim as PersistentVolumeClaim);
  if (!budget) return;
  const spec = { ...budget, selector: budget.selector ?? { matchLabels: ownerLabels } };
  await createOwnedObject(DISRUPTION_BUDGETS, { metadata: { name: owner.name }, spec });
}

export async function deleteWorkflowResources(
  cluster: Cluster,
  workflowRef: WorkflowRef,
  { claimNames, budget }: Extract<Request, { kind: 'dispose' }>,
): Promise<void> {
  if (budget) await cluster.delete(DISRUPTION_BUDGETS, workflowRef);
  for (const name of claimNames) {
    const key = { namespace: workflowRef.namespace, name };
    await cluster.delete(VOLUME_CLAIMS, key);
    // The finalizer would block the deletion for as long as the workflow's completed pods exist.
    const { finalizers = [], resourceVersion } = (await cluster.get(VOLUME_CLAIMS, key))?.metadata ?? {};
    if (!finalizers.includes(PVC_FINALIZER)) continue;
    const metadata = { resourceVersion, finalizers: finalizers.filter((finalizer) => finalizer !== PVC_FINALIZER) };
    await cluster.patch(VOLUME_CLAIMS, key, { metadata });
  }
}
