import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { Cluster, ObjectKey } from '../../api/cluster.ts';
import type { ControllerConfig } from '../../api/config.ts';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import type { ConfigMap } from '../../api/index.ts';
import { CONFIG_MAPS } from '../../api/resources.ts';
import { parseConfig } from '../../spec/config/parse.ts';

/** These keys configure watches and connections, which are opened once. */
const STARTUP_ONLY_KEYS = ['instanceID', 'namespace', 'persistence'] as const;

export interface ConfigWatch {
  /** Returns the same object until the config changes. */
  getConfig(): ControllerConfig;
  stop(): void;
}

function preserveStartupKeys(newConfig: ControllerConfig, oldConfig: ControllerConfig, log: Logger): ControllerConfig {
  const changedKeys = STARTUP_ONLY_KEYS.filter((key) => !isDeepStrictEqual(newConfig[key], oldConfig[key]));
  for (const key of changedKeys) log.warn({ key }, 'this config key takes effect only after a restart');
  return { ...newConfig, ...Object.fromEntries(changedKeys.map((key) => [key, oldConfig[key]])) };
}

/**
 * Watches the controller's ConfigMap. After an invalid update or a deletion, the last valid config stays in use.
 * @throws UserError if it is invalid at startup, because defaults could select another instance's workflows.
 */
export async function watchConfig(
  cluster: Cluster,
  key: ObjectKey,
  parentLog: Logger,
  onConfigMapChanged?: (configMap: ConfigMap) => void,
): Promise<ConfigWatch> {
  const configMap = `${key.namespace}/${key.name}`;
  const log = parentLog.child({ configMap });
  let config: ControllerConfig = {};
  let isStarted = false;
  let startupError: string | undefined;

  function onChange(object: ConfigMap): void {
    onConfigMapChanged?.(object);
    try {
      const result = parseConfig(object.data);
      for (const key of result.ignoredKeys) log.warn({ key }, 'ignoring an unsupported config key');
      config = isStarted ? preserveStartupKeys(result.config, config, log) : result.config;
      log.info('loaded the config');
    } catch (error) {
      if (isStarted) log.error({ cause: getErrorMessage(error) }, 'invalid config; retaining the last valid one');
      else startupError = getErrorMessage(error);
    }
  }

  const onRemove = (): void => log.warn('the ConfigMap was deleted; retaining the last valid config');
  const watch = cluster.watch(CONFIG_MAPS, key, { onChange, onRemove });
  await watch.synced;
  if (startupError !== undefined) {
    watch.stop();
    throw new UserError(`ConfigMap ${configMap} is invalid: ${startupError}`);
  }
  isStarted = true;
  return { getConfig: (): ControllerConfig => config, stop: (): void => watch.stop() };
}
