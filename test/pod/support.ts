import type { PodRequest } from '../../src/api/attempt.ts';
import type { Template } from '../../src/api/index.ts';

export function buildPodRequest(template: Template, overrides: Partial<PodRequest> = {}): PodRequest {
  const podName = overrides.podName ?? 'flow-work-1';
  return {
    podName,
    nodeName: 'flow[0].work',
    nodeId: podName,
    template,
    workflow: {},
    capturesResult: false,
    onExit: false,
    ...overrides,
  };
}

export function buildShellContainer(script: string) {
  return { image: 'busybox', command: ['sh', '-c', script] };
}
