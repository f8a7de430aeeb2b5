import type { Logger } from 'pino';
import type { Cluster } from '../../api/cluster.ts';
import type { ControllerConfig } from '../../api/config.ts';

/** The dependencies that `controller/index.ts` injects into every component. */
export interface ControllerServices {
  cluster: Cluster;
  getConfig(): ControllerConfig;
  log: Logger;
  controllerNamespace: string;
  /** Undefined if the controller watches all namespaces. */
  watchedNamespace?: string;
}
