import type { Container, Pod } from '../../api/index.ts';
import { findTermination, getPodSpec, listContainers } from '../containers.ts';

type ResourceAmounts = Record<string, string | number>;

const DECIMAL_FACTORS = { n: 1e-9, u: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18 };
const BINARY_FACTORS = { Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40, Pi: 2 ** 50, Ei: 2 ** 60 };
const SUFFIX_FACTORS: Record<string, number> = { ...DECIMAL_FACTORS, ...BINARY_FACTORS };

/** The amounts that Argo assumes for a container with no requests or limits. */
const DEFAULT_AMOUNTS: ResourceAmounts = { cpu: '100m', memory: '100Mi' };
const RESOURCE_UNITS: ResourceAmounts = { memory: '100Mi', storage: '10Gi', 'ephemeral-storage': '10Gi' };

/** Returns the value of a Kubernetes quantity, multiplied by 1000. */
export function parseMilliQuantity(quantity: string | number): number {
  const [, digits, suffix = ''] = /^(.*?)([A-Za-z]*)$/.exec(String(quantity)) ?? [];
  return Math.round(Number(digits) * (SUFFIX_FACTORS[suffix] ?? 1) * 1000);
}

function getResourceAmounts(spec: Pick<Container, 'resources'>): ResourceAmounts {
  return { ...spec.resources?.limits, ...spec.resources?.requests };
}

/** Returns unit-seconds per resource, summed over the terminated containers. */
export function computeResourcesDuration(pod: Pod): Record<string, number> {
  const totals = new Map<string, number>();
  const containers = listContainers(getPodSpec(pod));
  // Pod-level resources are shared, so they are attributed to one container.
  const podBudgetContainer = containers.find((container) => Object.keys(getResourceAmounts(container)).length === 0);
  for (const container of containers) {
    const { startedAt, finishedAt } = findTermination(pod, container.name) ?? {};
    const hasRun = startedAt && finishedAt && Date.parse(startedAt) > 0;
    const runSeconds = hasRun ? Math.max(0, Math.floor((Date.parse(finishedAt) - Date.parse(startedAt)) / 1000)) : 0;
    const amounts = getResourceAmounts(container === podBudgetContainer ? getPodSpec(pod) : container);
    for (const [name, amount] of Object.entries({ ...DEFAULT_AMOUNTS, ...amounts })) {
      const duration = Math.floor(
        (parseMilliQuantity(amount) * runSeconds) / parseMilliQuantity(RESOURCE_UNITS[name] ?? 1),
      );
      totals.set(name, (totals.get(name) ?? 0) + duration);
    }
  }
  return Object.fromEntries(totals);
}
