// Executor plugins: sidecars of the executor in the pod of a `plugin` step.
import { UserError } from '../../api/errors.ts';
import type { Container } from '../../api/index.ts';
import type { PluginAddress } from '../executor-contract.ts';
import { EXECUTOR_DIR, PLUGIN_TOKENS_SUBPATH, RUN_DIR, SERVICE_ACCOUNT_DIR } from '../paths.ts';
import { addMounts, addVolume, type PluginSidecar, type PodBuildState } from './build-state.ts';
import { buildExecutorContainer } from './executor-containers.ts';
import { RUN_MOUNT } from './user-containers.ts';

/** Writes a token to each directory argument. Only that plugin and the executor can read it. */
const WRITE_TOKENS_SCRIPT =
  'for dir; do mkdir -p "$dir"; head -c 24 /dev/urandom | base64 | tr -d "\\n" >"$dir/token"; done';

export function listPluginAddresses(plugins: PluginSidecar[]): PluginAddress[] {
  return plugins.map(({ name, container }) => {
    const port = container.ports?.[0]?.containerPort;
    if (port === undefined) throw new UserError(`the executor plugin ${name} has no port`);
    return { container: container.name, port };
  });
}

function buildPluginContainer(state: PodBuildState, plugin: PluginSidecar, index: number): Container {
  const container = { ...plugin.container };
  const name = `plugin-account-${index}`;
  addVolume(state, plugin.tokenSecret ? { name, secret: { secretName: plugin.tokenSecret } } : { name, emptyDir: {} });
  // An explicit mount at this path prevents Kubernetes from mounting the workflow's token in the plugin.
  addMounts(container, { name, mountPath: SERVICE_ACCOUNT_DIR, readOnly: true });
  addMounts(container, { ...RUN_MOUNT, subPath: `${PLUGIN_TOKENS_SUBPATH}/${container.name}`, readOnly: true });
  return container;
}

/** The plugins come first, so that their images are pulled before the executor starts to wait for them. */
export function addPlugins(state: PodBuildState): void {
  const { plugins = [], spec } = state;
  if (plugins.length === 0) return;
  const { initContainers = [] } = spec;
  addVolume(state, { name: RUN_MOUNT.name, emptyDir: {} });
  const directories = plugins.map(({ container }) => `${RUN_DIR}/${PLUGIN_TOKENS_SUBPATH}/${container.name}`);
  const command = [`${EXECUTOR_DIR}/busybox`, 'sh', '-ec', WRITE_TOKENS_SCRIPT, 'sh', ...directories];
  spec.initContainers = [{ ...buildExecutorContainer(state, 'plugin-tokens'), command }, ...initContainers];
  spec.containers.unshift(...plugins.map((plugin, index) => buildPluginContainer(state, plugin, index)));
}
