// Runs the templates that have no user container. Each runs in a pod, with the workflow's service account.
import { getErrorMessage } from '../../api/errors.ts';
import type { Template } from '../../api/index.ts';
import type { TemplateEnvironment, TemplateResult } from './environment.ts';
import { addOutputParameters } from './output-parameters.ts';

async function dispatchTemplate(template: Template, environment: TemplateEnvironment): Promise<TemplateResult> {
  const { resource, data, http } = template;
  if (resource) return (await import('./resource.ts')).runResourceTemplate(resource, template, environment);
  if (data) return (await import('./data.ts')).runDataTemplate(data, template, environment);
  if (http) return (await import('./http.ts')).runHttpTemplate(http, template, environment);
  return (await import('./plugin.ts')).runPluginTemplate(template, environment);
}

/** As in Argo, any error gives the phase `Failed`. */
export async function runTemplate(template: Template, environment: TemplateEnvironment): Promise<TemplateResult> {
  try {
    return await addOutputParameters(await dispatchTemplate(template, environment), template);
  } catch (error) {
    return addOutputParameters({ phase: 'Failed', message: getErrorMessage(error) }, template);
  }
}
