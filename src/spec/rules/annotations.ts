// Rules for the `tiphys.io/` annotations of an object.
import type { ObjectMeta } from '../../api/index.ts';
import { NEXUS_ANNOTATION } from '../../api/nexus.ts';
import type { FieldPath } from '../diagnostics.ts';

const TEMPLATE_RESOURCE_KEYS = [NEXUS_ANNOTATION];

export function checkObjectAnnotations(objectPath: FieldPath, kind: string, { annotations = {} }: ObjectMeta): void {
  for (const [key, value] of Object.entries(annotations)) {
    const fieldPath = objectPath.join('metadata', 'annotations', key);
    if (key === NEXUS_ANNOTATION) {
      if (value !== 'true' && value !== 'false') fieldPath.error(`${key} must be "true" or "false", but is '${value}'`);
      else if (kind !== 'WorkflowTemplate')
        fieldPath.error(`${key} is valid only on a WorkflowTemplate, not on a ${kind}`);
    } else if (key.startsWith('tiphys.io/') && kind.endsWith('WorkflowTemplate')) {
      // Other kinds have annotations that the controller writes.
      fieldPath.error(`unknown annotation '${key}'`, { lookup: [key, TEMPLATE_RESOURCE_KEYS] });
    }
  }
}
