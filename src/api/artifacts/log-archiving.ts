import type { PodRequest } from '../attempt.ts';
import { getFallbackLocation, hasLocation } from './location.ts';

export function shouldArchiveLogs(request: Pick<PodRequest, 'template' | 'workflow' | 'repository'>): boolean {
  const { template, workflow, repository } = request;
  const location = getFallbackLocation(template.archiveLocation, repository);
  if (!location || template.http || template.plugin) return false;
  if (hasLocation(template.archiveLocation)) return Boolean(location.archiveLogs);
  return Boolean(repository?.archiveLogs || (template.archiveLocation?.archiveLogs ?? workflow.archiveLogs));
}
