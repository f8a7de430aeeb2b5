// The types of Argo's and Kubernetes' objects, as plain JSON after parsing. Nothing here exists at run time.
import type { output } from 'zod/mini';
import type * as artifacts from './schema/artifacts.ts';
import type * as objects from './schema/objects.ts';
import type * as policies from './schema/policies.ts';
import type * as spec from './schema/spec.ts';
import type * as status from './schema/status.ts';
import type * as templates from './schema/template.ts';
import type * as values from './schema/values.ts';

export type * from './kubernetes.ts';
export type { WorkflowSpec } from './schema/spec.ts';
export type { NodePhase, NodeStatus, NodeType, WorkflowStatus } from './schema/status.ts';
export type { DAGTask, DAGTemplate, Template, WorkflowStep } from './schema/template.ts';

export interface Workflow extends output<typeof objects.workflow> {}
export interface WorkflowTemplate extends output<typeof objects.workflowTemplate> {}
export interface ClusterWorkflowTemplate extends output<typeof objects.workflowTemplate> {}
export interface CronWorkflow extends output<typeof objects.cronWorkflow> {}
export interface WorkflowTaskResult extends output<typeof objects.workflowTaskResult> {}
export type CronWorkflowSpec = CronWorkflow['spec'];
export type CronWorkflowStatus = NonNullable<CronWorkflow['status']>;

export interface ArtifactRepositoryRef extends output<typeof spec.artifactRepositoryRef> {}
export interface TTLStrategy extends output<typeof spec.ttlStrategy> {}
export interface ExecutorPlugin extends output<typeof spec.executorPlugin> {}

export interface Condition extends output<typeof status.condition> {}
export interface ArtifactRepositoryRefStatus extends output<typeof status.artifactRepositoryRefStatus> {}

export interface UserContainer extends output<typeof templates.userContainer> {}
export interface ContainerSetTemplate extends output<typeof templates.containerSetTemplate> {}
export interface ResourceTemplate extends output<typeof templates.resourceTemplate> {}
export interface Data extends output<typeof templates.dataTemplate> {}
export interface HTTP extends output<typeof templates.httpTemplate> {}
export interface Sequence extends output<typeof templates.sequence> {}

export interface TemplateRef extends output<typeof policies.templateRef> {}
export interface LifecycleHook extends output<typeof policies.lifecycleHook> {}
export interface RetryStrategy extends output<typeof policies.retryStrategy> {}
export interface Synchronization extends output<typeof policies.synchronization> {}
export interface Memoize extends output<typeof policies.memoize> {}
export interface Metrics extends output<typeof policies.metrics> {}

export interface Parameter extends output<typeof values.parameter> {}
export interface Arguments extends output<typeof values.inputs> {}
export interface Inputs extends output<typeof values.inputs> {}
export interface Outputs extends output<typeof values.outputs> {}

export interface Metadata extends output<typeof artifacts.metadata> {}
export interface Artifact extends output<typeof artifacts.artifact> {}
export interface ArtifactLocation extends output<typeof artifacts.artifactLocation> {}
export interface ArtifactRepository extends output<typeof artifacts.artifactRepository> {}
export interface WorkflowLevelArtifactGC extends output<typeof artifacts.workflowArtifactGC> {}
export interface S3Artifact extends output<typeof artifacts.s3Artifact> {}
export interface GCSArtifact extends output<typeof artifacts.gcsArtifact> {}
export interface AzureArtifact extends output<typeof artifacts.azureArtifact> {}
export interface OSSArtifact extends output<typeof artifacts.ossArtifact> {}
export interface GitArtifact extends output<typeof artifacts.gitArtifact> {}
export interface HTTPArtifact extends output<typeof artifacts.httpArtifact> {}
export interface HTTPAuth extends output<typeof artifacts.httpAuth> {}
