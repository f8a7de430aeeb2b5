import type { Cluster, Query, Watch } from '../../api/cluster.ts';
import type { WorkflowTaskResult } from '../../api/index.ts';
import { narrowQuery } from '../../api/instance.ts';
import { ANNOTATION, LABEL } from '../../api/labels.ts';
import { PODS, TASK_RESULTS } from '../../api/resources.ts';
import { isProgress } from '../../pod/executor-contract.ts';

/**
 * Copies a running step's progress from its WorkflowTaskResult to its pod, which the step has no permission to patch.
 * The pod's next report then includes it. `query` is the pod watch's query without the `completed` requirement.
 */
export function startProgressRelay(cluster: Cluster, query: Query): Watch {
  const incompleteQuery = narrowQuery(query, `!${LABEL.reportOutputsCompleted}`);
  const onChange = ({ metadata: { namespace = '', ownerReferences }, progress }: WorkflowTaskResult): void => {
    const pod = ownerReferences?.find(({ kind }) => kind === PODS.kind);
    if (!pod || !isProgress(progress)) return;
    const metadata = { uid: pod.uid, annotations: { [ANNOTATION.progress]: progress } };
    // The next update, or the step's completion, supersedes a lost patch.
    cluster.patch(PODS, { namespace, name: pod.name }, { metadata }).catch(() => undefined);
  };
  return cluster.watch(TASK_RESULTS, incompleteQuery, { onChange, onRemove: (): void => undefined });
}
