// Builds the panel's data for a node or for the workflow.
import { UserError } from '../../api/errors.ts';
import type { Artifact, Outputs } from '../../api/index.ts';
import { stripGeneration } from '../../api/node-names.ts';
import { isSuperseded } from '../../api/status/node-markers.ts';
import { getNodeInputs } from '../../api/status/shared-values.ts';
import { buildExplanation, type Explanation, type ExplanationInput } from '../../replay/explain.ts';
import type { DetailField } from '../../replay/explanation.ts';
import { getEffectiveField } from '../../spec/effective-spec.ts';
import { findNodeTemplate } from '../../spec/node-template.ts';
import type { NodeDetail } from '../api.ts';

export function buildWorkflowDetail(input: ExplanationInput): NodeDetail {
  const { metadata, spec, status } = input.workflow;
  return {
    explanation: buildExplanation(input),
    inputs: toValueFields(getEffectiveField(input.workflow, 'arguments')),
    outputs: toValueFields(status?.outputs),
    fields: toFields({
      Namespace: metadata.namespace,
      Template: spec.workflowTemplateRef?.name,
      Entrypoint: spec.entrypoint,
      UID: metadata.uid,
    }),
  };
}

export function buildNodeDetail(input: ExplanationInput, nodeName: string): NodeDetail {
  const node = Object.values(input.workflow.status?.nodes ?? {}).find(
    (status) => stripGeneration(status.name) === nodeName && !isSuperseded(status),
  );
  const template = node && findNodeTemplate(input.workflow, node);
  return {
    explanation: tryExplainNode(input, node?.id ?? nodeName),
    inputs: toValueFields(node && getNodeInputs(Object.values(input.workflow.status?.nodes ?? {}), node)),
    outputs: toValueFields(node?.outputs),
    fields: toFields({
      Name: nodeName,
      ID: node?.id,
      Template: node?.templateRef ? `${node.templateRef.name}/${node.templateRef.template}` : node?.templateName,
      Image: (template?.container ?? template?.script)?.image,
      Host: node?.hostNodeName,
      Progress: node?.progress,
    }),
  };
}

function tryExplainNode(input: ExplanationInput, nodeName: string): Explanation | undefined {
  try {
    return buildExplanation(input, nodeName);
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

function toValueFields({ parameters = [], artifacts = [], result, exitCode }: Outputs = {}): DetailField[] {
  return [
    ...parameters.map(({ name, value }) => ({ label: name ?? '', value: String(value ?? '') })),
    ...artifacts.map((artifact) => ({ label: `${artifact.name} (artifact)`, value: formatArtifactLocation(artifact) })),
    ...toFields({ result, 'exit code': exitCode }),
  ];
}

/** Omits the rest of the location, which may contain credentials in a URL or a header. */
function formatArtifactLocation({ s3, gcs, oss, azure, path }: Artifact): string {
  return (s3 ?? gcs ?? oss)?.key ?? azure?.blob ?? path ?? '';
}

function toFields(values: Record<string, string | undefined>): DetailField[] {
  return Object.entries(values).flatMap(([label, value]) => (value === undefined ? [] : { label, value }));
}
