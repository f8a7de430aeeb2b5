// Fetches the inputs of the pure pod builder from the cluster and from registries, and builds a step's pod.

import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { PodRequest } from '../../api/attempt.ts';
import type { Cluster } from '../../api/cluster.ts';
import type { ControllerConfig } from '../../api/config.ts';
import { ignoreStatusCodes } from '../../api/errors.ts';
import type { Pod } from '../../api/index.ts';
import { SERVICE_ACCOUNTS } from '../../api/resources.ts';
import { buildBasePod, finalizePod } from '../../pod/build/build-pod.ts';
import type { PodBuildState, PodContext, PodOwner, UserIds } from '../../pod/build/build-state.ts';
import { getExecutorServiceAccount } from '../../pod/build/executor-containers.ts';
import { findImageOfUnknownUser, parseImageUser } from '../../pod/build/input-owner.ts';
import { type ImageCommand, listImagesToResolve } from '../../pod/build/shim.ts';
import { AdmissionPreview } from './admission-preview.ts';
import { findPlugins } from './executor-plugins.ts';
import type { InspectImage } from './images/command-resolver.ts';
import { ImageCommandResolver } from './images/command-resolver.ts';
import { ReportedImageUsers } from './images/reported-users.ts';
import { TaskConfigMaps } from './task-config-maps.ts';

/** An image's `USER` only saves a container and a copy, so a slow or failing registry must not delay the pod. */
const USER_LOOKUP_TIMEOUT_MS = 2000;
const FAILED_USER_LOOKUP_TTL_MS = 60_000;

export interface PodBuilderOptions {
  cluster: Cluster;
  getConfig: () => ControllerConfig;
  executorImage: string;
  /** The executor plugins in this namespace are available to all namespaces. */
  controllerNamespace?: string;
  /** Replaces the registry lookup. */
  inspectImage?: InspectImage;
}

export interface BuiltPod {
  pod: Pod;
  /** Creates the objects that the pod mounts. Idempotent. */
  createDependencies(): Promise<void>;
}

export class PodBuilder {
  readonly reportedImageUsers = new ReportedImageUsers();
  private readonly options: PodBuilderOptions;
  private readonly commandResolver: ImageCommandResolver;
  private readonly admissionPreview: AdmissionPreview;
  private readonly taskConfigMaps: TaskConfigMaps;
  /** Keyed by namespace and image. */
  private readonly failedUserLookups = new LRUCache<string, true>({ max: 1024, ttl: FAILED_USER_LOOKUP_TTL_MS });

  constructor(options: PodBuilderOptions) {
    this.options = options;
    this.commandResolver = new ImageCommandResolver(options.cluster, options.inspectImage);
    this.admissionPreview = new AdmissionPreview(options.cluster);
    this.taskConfigMaps = new TaskConfigMaps(options.cluster);
  }

  /** Creates no objects. */
  async buildPod(owner: PodOwner, request: PodRequest): Promise<BuiltPod> {
    const context = await this.fetchContext(owner, request);
    let buildState = buildBasePod(context);
    let builtPod = await this.completePod(buildState);
    const admission = await this.admissionPreview.getChanges(builtPod.pod);
    if (admission) {
      buildState = buildBasePod({ ...context, admission });
      builtPod = await this.completePod(buildState);
    }
    // A local run inspects its images, and its container engine may remap the owners of a volume's files.
    if (!this.options.inspectImage) this.reportedImageUsers.registerPod(buildState);
    const imageUser = await this.findImageUser(buildState);
    if (!imageUser) return builtPod;
    const podWithUser = await this.completePod(buildBasePod({ ...context, admission, imageUser }));
    // A policy may reject a `runAsUser`, such as 0, that it accepts from an image.
    const preview = this.admissionPreview.getChanges(podWithUser.pod);
    return (await preview.then(() => podWithUser, ignoreStatusCodes(400, 403, 422))) ?? builtPod;
  }

  private async findImageUser(buildState: PodBuildState): Promise<UserIds | undefined> {
    const image = findImageOfUnknownUser(buildState);
    if (!image) return undefined;
    const reportedUser = this.reportedImageUsers.findUser(buildState.owner, image);
    const key = `${buildState.owner.namespace}/${image}`;
    if (reportedUser || this.failedUserLookups.has(key)) return reportedUser;
    const imageConfig = await Promise.race([
      this.commandResolver.resolveCommand(image, buildState).catch(() => undefined),
      sleep(USER_LOOKUP_TIMEOUT_MS, undefined, { ref: false }),
    ]);
    if (!imageConfig) this.failedUserLookups.set(key, true);
    return parseImageUser(imageConfig?.user);
  }

  private async completePod(buildState: PodBuildState): Promise<BuiltPod> {
    const resolveEntry = async (image: string): Promise<[string, ImageCommand]> => [
      image,
      await this.commandResolver.resolveCommand(image, buildState),
    ];
    const pod = finalizePod(buildState, new Map(await Promise.all(listImagesToResolve(buildState).map(resolveEntry))));
    const tasks = this.taskConfigMaps.extractTasks(buildState.owner, pod);
    return { pod, createDependencies: (): Promise<void> => this.taskConfigMaps.createConfigMaps(tasks) };
  }

  private async fetchContext(owner: PodOwner, request: PodRequest): Promise<PodContext> {
    const { cluster, getConfig, executorImage, controllerNamespace = owner.namespace } = this.options;
    const executorTokenSecret = await this.findTokenSecret(owner.namespace, getExecutorServiceAccount(request));
    const plugins = await findPlugins(request, {
      cluster,
      namespaces: [...new Set([owner.namespace, controllerNamespace])],
      findTokenSecret: (name: string): Promise<string | undefined> => this.findTokenSecret(owner.namespace, name),
      environment: process.env,
    });
    return { plugins, owner, request, config: getConfig(), executorImage, executorTokenSecret, nowMs: Date.now() };
  }

  private async findTokenSecret(namespace: string, name: string | undefined): Promise<string | undefined> {
    if (!name) return undefined;
    const account = await this.options.cluster.get(SERVICE_ACCOUNTS, { namespace, name });
    if (!account) throw new Error(`executor.serviceAccountName: serviceaccounts "${name}" not found`);
    return account.secrets?.[0]?.name ?? `${name}.service-account-token`;
  }
}
