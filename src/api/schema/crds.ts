// The CRDs of Argo's kinds. Like Argo's minimal CRDs, they leave validation to the controller.
import type { KubeObject } from '../cluster.ts';
import { ARGO_API_VERSION, CLUSTER_WORKFLOW_TEMPLATES, defineResourceType } from '../resources.ts';
import type { Schema } from './fields.ts';
import { getFieldSchemas } from './inspect.ts';
import * as objects from './objects.ts';

interface KindDefinition {
  schema: Schema<unknown>;
  shortNames?: string[];
  /** Workflows and cron workflows have none: their status is written with the rest of the object. */
  statusSubresource?: true;
  columns?: object[];
}

export interface CustomResourceDefinition extends KubeObject {
  spec: object;
}

/** The chart reads this to detect whether Argo's schema has replaced Tiphys's. */
const SCHEMA_DESCRIPTION = 'An object of Argo Workflows, as defined by Tiphys';
const UNTYPED_SCHEMA = {
  type: 'object',
  'x-kubernetes-map-type': 'atomic',
  'x-kubernetes-preserve-unknown-fields': true,
};

const KINDS: Record<string, KindDefinition> = {
  Workflow: {
    schema: objects.workflow,
    shortNames: ['wf'],
    columns: [
      { name: 'Status', type: 'string', jsonPath: '.status.phase' },
      { name: 'Age', type: 'date', jsonPath: '.status.startedAt' },
      { name: 'Message', type: 'string', jsonPath: '.status.message' },
    ],
  },
  WorkflowTemplate: { schema: objects.workflowTemplate, shortNames: ['wftmpl'] },
  ClusterWorkflowTemplate: { schema: objects.workflowTemplate, shortNames: ['clusterwftmpl', 'cwft'] },
  CronWorkflow: { schema: objects.cronWorkflow, shortNames: ['cwf', 'cronwf'] },
  WorkflowEventBinding: { schema: objects.workflowEventBinding, shortNames: ['wfeb'] },
  WorkflowTaskResult: { schema: objects.workflowTaskResult },
  // Only Argo's processes use these two. Like a workflow, each has a spec and a status.
  WorkflowTaskSet: { schema: objects.workflow, shortNames: ['wfts'], statusSubresource: true },
  WorkflowArtifactGCTask: { schema: objects.workflow, shortNames: ['wfat'], statusSubresource: true },
};

function buildTopLevelSchema(schema: Schema<unknown>): object {
  const properties: Record<string, object> = {};
  for (const [name, field] of Object.entries(getFieldSchemas(schema) ?? {})) {
    if (name === 'metadata') properties[name] = { type: 'object' };
    else properties[name] = getFieldSchemas(field) ? { ...UNTYPED_SCHEMA } : { type: 'string' };
  }
  const requiredFields = ['metadata', 'spec'].filter((name) => name in properties);
  return { type: 'object', description: SCHEMA_DESCRIPTION, properties, required: requiredFields };
}

export function buildCustomResourceDefinitions(): CustomResourceDefinition[] {
  const [group, version] = ARGO_API_VERSION.split('/');
  return Object.entries(KINDS).map(([kind, { schema, shortNames, statusSubresource, columns }]) => {
    const { plural } = defineResourceType(ARGO_API_VERSION, kind);
    return {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${plural}.${group}` },
      spec: {
        group,
        scope: kind === CLUSTER_WORKFLOW_TEMPLATES.kind ? 'Cluster' : 'Namespaced',
        names: { kind, plural, shortNames },
        versions: [
          {
            name: version,
            served: true,
            storage: true,
            schema: { openAPIV3Schema: buildTopLevelSchema(schema) },
            subresources: statusSubresource && { status: {} },
            additionalPrinterColumns: columns,
          },
        ],
      },
    };
  });
}
