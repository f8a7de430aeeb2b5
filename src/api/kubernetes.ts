// Kubernetes' own types, as JSON: the client's models with times as strings and reserved words restored.
import type * as client from '@kubernetes/client-node';

type Wire<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [Key in keyof T as Key extends '_default' ? 'default' : Key extends '_from' ? 'from' : Key]: Wire<T[Key]> }
      : T;

type Resource<T> = Omit<Wire<T>, 'metadata'> & { metadata: ObjectMeta };

export type IntOrString = number | string;
export type Affinity = Wire<client.V1Affinity>;
export type ConfigMapKeySelector = Wire<client.V1ConfigMapKeySelector>;
export type Container = Wire<client.V1Container>;
export type ContainerState = Wire<client.V1ContainerState>;
export type ContainerStateTerminated = Wire<client.V1ContainerStateTerminated>;
export type ContainerStatus = Wire<client.V1ContainerStatus>;
export type EnvVar = Wire<client.V1EnvVar>;
export type HostAlias = Wire<client.V1HostAlias>;
export type LabelSelector = Wire<client.V1LabelSelector>;
export type LocalObjectReference = Wire<client.V1LocalObjectReference>;
export type ObjectMeta = Wire<client.V1ObjectMeta>;
export type ObjectReference = Wire<client.V1ObjectReference>;
export type PodDNSConfig = Wire<client.V1PodDNSConfig>;
export type PodDisruptionBudgetSpec = Wire<client.V1PodDisruptionBudgetSpec>;
export type PodResourceClaim = Wire<client.V1PodResourceClaim>;
export type PodSecurityContext = Wire<client.V1PodSecurityContext>;
export type PodSpec = Wire<client.V1PodSpec>;
export type PodStatus = Wire<client.V1PodStatus>;
export type Probe = Wire<client.V1Probe>;
export type ResourceRequirements = Wire<client.V1ResourceRequirements>;
export type SecretKeySelector = Wire<client.V1SecretKeySelector>;
export type SecurityContext = Wire<client.V1SecurityContext>;
export type Toleration = Wire<client.V1Toleration>;
export type Volume = Wire<client.V1Volume>;
export type VolumeMount = Wire<client.V1VolumeMount>;

export type ConfigMap = Resource<client.V1ConfigMap>;
export type Lease = Resource<client.V1Lease>;
export type Namespace = Resource<client.V1Namespace>;
export type PersistentVolumeClaim = Resource<client.V1PersistentVolumeClaim>;
export type Pod = Resource<client.V1Pod>;
export type PodDisruptionBudget = Resource<client.V1PodDisruptionBudget>;
export type Secret = Resource<client.V1Secret>;
export type ServiceAccount = Resource<client.V1ServiceAccount>;
export type Event = Resource<client.CoreV1Event>;
