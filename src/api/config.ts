// The keys of Argo's workflow-controller-configmap that Tiphys supports, under Argo's names.
// `npm run reference` generates the reference table from the comments here.
import type { ArtifactRepository, Container, LabelSelector, ObjectMeta, WorkflowSpec } from './index.ts';

export interface SecretReference {
  name: string;
  key: string;
}

export interface DatabaseConfig {
  /** The server, with or without `:PORT` */
  host: string;
  /** The server's port, if not the default */
  port?: number;
  /** The database name */
  database: string;
  /** The table of offloaded nodes @default `argo_workflows` */
  tableName?: string;
  /** `name` and `key` of a Secret in the controller's namespace */
  userNameSecret: SecretReference;
  /** `name` and `key` of a Secret in the controller's namespace */
  passwordSecret: SecretReference;
}

export interface PersistenceConfig {
  postgresql?: DatabaseConfig & {
    /** `true` applies `sslMode`, and `false` disables TLS. If unset, TLS is used where the server accepts it */
    ssl?: boolean;
    /** `verify-ca` and `verify-full` trust Node's CAs, `SSL_CERT_FILE` and `NODE_EXTRA_CA_CERTS` @default `prefer` */
    sslMode?: 'disable' | 'allow' | 'prefer' | 'require' | 'verify-ca' | 'verify-full';
  };
  mysql?: DatabaseConfig & {
    options?: {
      /** `true`, or `skip-verify` or `preferred` for TLS without certificate verification @default `false` */
      tls?: string;
    };
  };
  connectionPool?: {
    /** The maximum number of connections per replica @default 10 */
    maxOpenConns?: number;
  };
  /** The timeout for opening a connection @default 5 */
  connectionTimeoutSeconds?: number;
  /**
   * Offload nodes to `tableName` if they do not fit in the Workflow, even compressed. A row that no workflow references
   * is deleted after 5 to 10 minutes @default `false`
   */
  nodeStatusOffLoad?: boolean;
  /** Copy completed workflows, including existing ones, to `argo_archived_workflows` @default `false` */
  archive?: boolean;
  /** Which workflows to archive @default All */
  archiveLabelSelector?: LabelSelector;
  /** The retention of an archived workflow after completion, such as `12h` or `30d`. Checked hourly @default Forever */
  archiveTTL?: string;
  /** Distinguishes clusters that share a database @default `default` */
  clusterName?: string;
  /** Skip table creation and the schema version check @default `false` */
  skipMigration?: boolean;
}

export interface MetricsConfig {
  /** Serve [metrics](../guides/observability.md). Read at startup @default `true` */
  enabled?: boolean;
  /** The path of the metrics endpoint @default `/metrics` */
  path?: string;
  /** The port of the metrics endpoint. Read at startup @default 9090 */
  port?: number;
  /** Serve HTTPS, with a self-signed certificate. Read at startup @default `true` */
  secure?: boolean;
  /** How long after its last sample a custom series expires, such as `10m` or `7d` @default Never */
  metricsTTL?: string;
  /** `disabled`, `disabledAttributes` and `histogramBuckets`, by metric name */
  modifiers?: Record<string, { disabled?: boolean; disabledAttributes?: string[]; histogramBuckets?: number[] }>;
}

export interface ControllerConfig {
  /** Manage only objects with this `workflows.argoproj.io/controller-instanceid` label @default Unlabelled objects */
  instanceID?: string;
  /** The only namespace to manage @default All */
  namespace?: string;
  workflowDefaults?: {
    /** Default labels and annotations of every workflow */
    metadata?: Partial<ObjectMeta>;
    /** Default spec of every workflow */
    spec?: WorkflowSpec;
  };
  /** Default fields of a step's main container */
  mainContainer?: Partial<Container>;
  /** Fields of the containers that Tiphys adds */
  executor?: Partial<Container>;
  /** `entrypoint` and `cmd` by image name, instead of a registry lookup */
  images?: Record<string, { entrypoint?: string[]; cmd?: string[] }>;
  /** @internal From `--shim-delivery`, since Argo Server rejects a ConfigMap with an unknown key. */
  shimDelivery?: 'postStart' | 'initContainer';
  /** The default [repository](artifacts.md), for namespaces that configure none */
  artifactRepository?: ArtifactRepository;
  workflowRestrictions?: {
    /** `Strict` requires `workflowTemplateRef`. `Secure` also fails a workflow whose template changes */
    templateReferencing?: 'Strict' | 'Secure';
  };
  /** The maximum number of running workflows. 0 is unlimited @default 0 */
  parallelism?: number;
  /** The maximum number of running workflows per namespace. 0 is unlimited @default 0 */
  namespaceParallelism?: number;
  synchronization?: {
    /** Argo's lock database. Tiphys does not use it, so while it is set, [`database` locks](locks.md#database-locks) are rejected */
    postgresql?: { host?: string };
    /** As `synchronization.postgresql` */
    mysql?: { host?: string };
  };
  resourceRateLimit?: {
    /** The maximum pod creation rate, per second @default No limit */
    limit: number;
    /** The maximum burst of pod creations @default 1 */
    burst: number;
  };
  retentionPolicy?: {
    /** The number of `Succeeded` workflows to [retain](#deleting-finished-workflows) */
    completed?: number;
    /** The number of `Failed` workflows to retain */
    failed?: number;
    /** The number of `Error` workflows to retain */
    errored?: number;
  };
  /** The grace period when [`podGC`](pods.md#pod-garbage-collection) deletes a pod @default The pod's grace period */
  podGCGracePeriodSeconds?: number;
  /** The delay before `podGC` deletes a pod @default `5s` */
  podGCDeleteDelayDuration?: string;
  nodeEvents?: {
    /** Write Kubernetes Events about nodes @default `true` */
    enabled?: boolean;
    /** Attach node Events to the node's pod @default `false` */
    sendAsPod?: boolean;
  };
  workflowEvents?: {
    /** Write Kubernetes Events about workflows @default `true` */
    enabled?: boolean;
  };
  failedPodRestart?: {
    /** Recreate a pod that is disrupted before it starts @default `false` */
    enabled?: boolean;
    /** The maximum number of recreations per node @default 3 */
    maxRestarts?: number;
  };
  metricsConfig?: MetricsConfig;
  persistence?: PersistenceConfig;
}
