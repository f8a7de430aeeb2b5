// Finds the executor plugins that a `plugin` step can use. Two of Argo's environment variables enable them.
import type { PodRequest } from '../../api/attempt.ts';
import type { Cluster } from '../../api/cluster.ts';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import type { ConfigMap, Container, ExecutorPlugin } from '../../api/index.ts';
import { isRecord } from '../../api/json/values.ts';
import { LABEL } from '../../api/labels.ts';
import { CONFIG_MAPS } from '../../api/resources.ts';
import { parseYaml } from '../../api/yaml/parse.ts';
import type { PluginSidecar } from '../../pod/build/build-state.ts';

/** The name suffix of a plugin's ConfigMap and service account. */
const NAME_SUFFIX = '-executor-plugin';

export interface PluginSources {
  cluster: Cluster;
  /** The workflow's namespace, then the controller's. Of two plugins with the same name, the first is used. */
  namespaces: string[];
  findTokenSecret(serviceAccount: string): Promise<string | undefined>;
  environment: Record<string, string | undefined>;
}

function parsePluginConfigMap({ metadata: { namespace, name = '' }, data = {} }: ConfigMap): ExecutorPlugin {
  try {
    const container = parseYaml(data['sidecar.container'] ?? '');
    if (!isRecord(container) || !container.name) throw new Error('must be a container with a name');
    const automountServiceAccountToken = data['sidecar.automountServiceAccountToken'] === 'true';
    const sidecar = { automountServiceAccountToken, container: container as unknown as Container };
    return {
      metadata: { name: name.endsWith(NAME_SUFFIX) ? name.slice(0, -NAME_SUFFIX.length) : name },
      spec: { sidecar },
    };
  } catch (error) {
    throw new UserError(`sidecar.container of the ConfigMap ${namespace}/${name}: ${getErrorMessage(error)}`);
  }
}

async function listEnabledPlugins({ workflow }: PodRequest, sources: PluginSources): Promise<ExecutorPlugin[]> {
  const { cluster, namespaces, environment } = sources;
  if (workflow.executorPlugins?.length) {
    if (environment.ARGO_WORKFLOW_LEVEL_EXECUTOR_PLUGINS === 'true') return workflow.executorPlugins;
    throw new UserError('spec.executorPlugins requires ARGO_WORKFLOW_LEVEL_EXECUTOR_PLUGINS=true on the controller');
  }
  if (environment.ARGO_EXECUTOR_PLUGINS !== 'true') return [];
  const labelSelector = `${LABEL.configMapType}=ExecutorPlugin`;
  const lists = await Promise.all(
    namespaces.map((namespace) => cluster.list(CONFIG_MAPS, { namespace, labelSelector })),
  );
  const configMapsByName = Map.groupBy(lists.flat(), ({ metadata }) => metadata.name);
  return [...configMapsByName.values()].flatMap((configMaps) => configMaps.slice(0, 1)).map(parsePluginConfigMap);
}

/** @throws UserError if a plugin is malformed or not enabled. */
export async function findPlugins(request: PodRequest, sources: PluginSources): Promise<PluginSidecar[]> {
  if (!request.template.plugin) return [];
  return Promise.all(
    (await listEnabledPlugins(request, sources)).map(async ({ metadata: { name = '' }, spec: { sidecar } }) => ({
      name,
      container: sidecar.container,
      tokenSecret: sidecar.automountServiceAccountToken ? await sources.findTokenSecret(name + NAME_SUFFIX) : undefined,
    })),
  );
}
