// Authorizes a request to the Nexus service, and creates its Workflow.
import { ClusterError, isAlreadyExists } from '../../api/cluster.ts';
import { classifyError, getErrorMessage, UserError } from '../../api/errors.ts';
import type { Parameter, Workflow, WorkflowSpec } from '../../api/index.ts';
import { LABEL } from '../../api/labels.ts';
import { NEXUS_ANNOTATION, NEXUS_FINALIZER, NEXUS_RUN_LABEL } from '../../api/nexus.ts';
import { WORKFLOW_TEMPLATES, WORKFLOWS } from '../../api/resources.ts';
import { workflowTemplate as templateSchema } from '../../api/schema/objects.ts';
import { describeErrors } from '../../spec/admit.ts';
import { decodeObject } from '../../spec/decode.ts';
import { type Diagnostic, FieldPath, findNearestName } from '../../spec/diagnostics.ts';
import { HEARTBEAT_TIMEOUT_MS, type OperationFailure, type RunRequest } from '../../temporal/nexus/contract.ts';
import type { ControllerServices } from '../shared/services.ts';

/** Tags in a Workflow's arguments are resolved, but the result of an expression is never parsed for tags. */
export function escapeTags(text: string): string {
  return text.replace(/\{{2,}/g, (braces) => `{{=repeat('{', ${braces.length})}}`);
}

/** The Workflow's argument replaces the template's declaration, so admission would not check `enum`. */
function checkParameter(declarations: Parameter[], name: string, value: string): void {
  const matchingDeclarations = declarations.filter((declaration) => declaration.name === name);
  if (matchingDeclarations.length === 0) {
    const declaredNames = declarations.map((declaration) => declaration.name);
    const nearestName = findNearestName(name, declaredNames);
    throw new UserError(`it declares no parameter '${name}'${nearestName ? `; did you mean '${nearestName}'?` : ''}`);
  }
  for (const { enum: choices } of matchingDeclarations)
    if (choices && !choices.includes(value))
      throw new UserError(`the parameter '${name}' must be one of ${choices.join(', ')}`);
}

async function fetchAllowedSpec({ cluster }: ControllerServices, request: RunRequest): Promise<WorkflowSpec> {
  const object = await cluster.get(WORKFLOW_TEMPLATES, {
    namespace: request.namespace,
    name: request.workflowTemplate,
  });
  // One message for both cases, so that a caller cannot discover which templates exist.
  if (object?.metadata.annotations?.[NEXUS_ANNOTATION] !== 'true')
    throw new UserError(`it does not exist, or lacks the annotation ${NEXUS_ANNOTATION}: "true"`);
  const diagnostics: Diagnostic[] = [];
  const template = decodeObject(templateSchema, object, new FieldPath(diagnostics, object));
  if (!template) throw new UserError(`invalid spec: ${describeErrors(diagnostics)}`);
  return template.spec;
}

function buildWorkflow(request: RunRequest, spec: WorkflowSpec, instanceID: string | undefined): Workflow {
  const entrypoint = spec.templates?.find(({ name }) => name === spec.entrypoint);
  const declarations = [...(spec.arguments?.parameters ?? []), ...(entrypoint?.inputs?.parameters ?? [])];
  const parameters = Object.entries(request.parameters).map(([name, value]) => {
    checkParameter(declarations, name, value);
    return { name, value: escapeTags(value) };
  });
  const labels = { [NEXUS_RUN_LABEL]: 'true', ...(instanceID && { [LABEL.instanceId]: instanceID }) };
  return {
    apiVersion: WORKFLOWS.apiVersion,
    kind: WORKFLOWS.kind,
    metadata: { namespace: request.namespace, name: request.name, labels, finalizers: [NEXUS_FINALIZER] },
    spec: { workflowTemplateRef: { name: request.workflowTemplate }, arguments: { parameters } },
  };
}

async function createWorkflow(services: ControllerServices, request: RunRequest): Promise<void> {
  const { cluster, watchedNamespace, getConfig } = services;
  // A stalled attempt must not create the Workflow after a later attempt's has completed and been deleted.
  const sendDeadlineMs = Date.now() + HEARTBEAT_TIMEOUT_MS;
  if (watchedNamespace && request.namespace !== watchedNamespace)
    throw new UserError(`the controller manages only the namespace ${watchedNamespace}`);
  // An earlier attempt may have created it, and the template may have changed since.
  if (await cluster.get(WORKFLOWS, request)) return;
  const workflow = buildWorkflow(request, await fetchAllowedSpec(services, request), getConfig().instanceID);
  await cluster.create(WORKFLOWS, workflow, { sendDeadlineMs });
}

/** Idempotent. Throws only if a retry can succeed. */
export async function submitWorkflow(
  services: ControllerServices,
  request: RunRequest,
): Promise<OperationFailure | undefined> {
  try {
    await createWorkflow(services, request);
  } catch (error) {
    if (isAlreadyExists(error)) return undefined;
    const isDenied = error instanceof ClusterError && !['transient', 'conflict'].includes(classifyError(error));
    if (!isDenied && !(error instanceof UserError)) throw error;
    const message = `cannot run WorkflowTemplate ${request.namespace}/${request.workflowTemplate}: ${getErrorMessage(error)}`;
    return { kind: 'failed', type: 'RequestRejected', message };
  }
  return undefined;
}
