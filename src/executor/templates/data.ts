import { resolveArtifactLocation } from '../../api/artifacts/location.ts';
import { getErrorMessage } from '../../api/errors.ts';
import type { Data, Template } from '../../api/index.ts';
import { listArtifact } from '../../artifacts/index.ts';
import type { VariableValue } from '../../expr/context.ts';
import { toGoJson } from '../../expr/go-json.ts';
import type { TemplateEnvironment, TemplateResult } from './environment.ts';
import { createContext, evaluateToJson } from './expressions.ts';
import { addOutputParameters, createResultReader } from './output-parameters.ts';

export async function runDataTemplate(
  { source, transformation }: Data,
  template: Template,
  environment: TemplateEnvironment,
): Promise<TemplateResult> {
  if (!source.artifactPaths) throw new Error('no valid source is used for data template');
  const location = resolveArtifactLocation(source.artifactPaths, template.archiveLocation, '');
  let data: VariableValue = await listArtifact(location, environment.artifacts);
  for (const [index, { expression }] of transformation.entries()) {
    try {
      if (expression) data = evaluateToJson(expression, createContext({ data }));
    } catch (error) {
      throw new Error(`error processing data step ${index}: ${getErrorMessage(error)}`);
    }
  }
  const result = toGoJson(data);
  const readValue = createResultReader(result, template, { data });
  return addOutputParameters({ phase: 'Succeeded', outputs: { result } }, template, readValue);
}
