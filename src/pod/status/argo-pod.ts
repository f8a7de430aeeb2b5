// A pod created by Argo's controller has no layout annotation, but its executor's environment has the template.
import type { Pod, Template } from '../../api/index.ts';
import { getPodSpec, listContainers } from '../containers.ts';
import { MAIN_CONTAINER, WAIT_CONTAINER } from '../executor-contract.ts';
import type { PodLayout } from '../layout.ts';

const TEMPLATE_VARIABLE = 'ARGO_TEMPLATE';
/** With `initlessPod`, this container replaces `init` and `wait`. */
const SUPERVISOR_CONTAINER = 'supervisor';

/** Returns undefined if Argo offloaded a large template to a ConfigMap. */
function tryParseTemplate(text: string): Template | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Undefined for a Tiphys pod. Argo's executor does not stop sidecars, so they are treated as injected. */
export function inferArgoLayout(pod: Pod): PodLayout | undefined {
  const spec = getPodSpec(pod);
  const templateJson = listContainers(spec)
    .filter(({ command }) => command?.[0]?.endsWith('argoexec'))
    .flatMap(({ env }) => env ?? [])
    .find(({ name }) => name === TEMPLATE_VARIABLE)?.value;
  if (templateJson === undefined) return undefined;
  const template = tryParseTemplate(templateJson);
  const names = spec.containers.map(({ name }) => name);
  const executor = names.find((name) => name === WAIT_CONTAINER || name === SUPERVISOR_CONTAINER);
  const members = template?.containerSet?.containers?.map(({ name = '' }) => name);
  return {
    argo: { executor },
    members: members ?? (names.includes(MAIN_CONTAINER) ? undefined : names.filter((name) => name !== executor)),
    daemon: template?.daemon || undefined,
  };
}
