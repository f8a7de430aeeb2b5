import { getFallbackLocation } from '../../api/artifacts/location.ts';
import { shouldArchiveLogs } from '../../api/artifacts/log-archiving.ts';
import type { PodRequest } from '../../api/attempt.ts';
import type { ArtifactLocation } from '../../api/index.ts';
import type { ArchiveConfig } from '../executor-contract.ts';

/** The location that completes artifacts which have only a key, or no location. */
export function getArchiveLocation({ template, repository }: PodRequest): ArtifactLocation | undefined {
  return getFallbackLocation(template.archiveLocation, repository);
}

export function buildArchiveConfig(request: PodRequest): ArchiveConfig {
  const { template, repository } = request;
  return { location: template.archiveLocation, repository, takesLogs: shouldArchiveLogs(request) };
}

export function hasOutputs(request: PodRequest): boolean {
  const { parameters = [], artifacts = [] } = request.template.outputs ?? {};
  return request.capturesResult || parameters.length + artifacts.length > 0 || shouldArchiveLogs(request);
}

export function listOutputPaths({ template: { outputs } }: PodRequest): string[] {
  const paths = [
    ...(outputs?.parameters ?? []).map(({ valueFrom }) => valueFrom?.path),
    ...(outputs?.artifacts ?? []).map(({ path }) => path),
  ];
  return [...new Set(paths.flatMap((path) => path || []))];
}
