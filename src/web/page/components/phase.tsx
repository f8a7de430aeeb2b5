// Each phase has an icon and a label, so that color is never the only indicator.
import {
  CircleCheck,
  CircleDashed,
  CircleMinus,
  CirclePause,
  CirclePlay,
  CircleSlash,
  Clock,
  type LucideIcon,
  OctagonX,
  TriangleAlert,
} from 'lucide-preact';
import type { VNode } from 'preact';
import type { NodePhase } from '../../../api/index.ts';
import { isTerminalPhase } from '../../../api/status/node-phase.ts';
import type { WorkflowSummary } from '../../api.ts';
import { formatNumber } from '../format.ts';

export type DisplayPhase = NodePhase | 'Not started' | 'Interrupted' | 'Suspended';

export type CountsByPhase = Partial<Record<DisplayPhase, number>>;

const PHASE_ICONS: Record<DisplayPhase, LucideIcon> = {
  Failed: OctagonX,
  Error: TriangleAlert,
  Running: CirclePlay,
  Pending: Clock,
  Succeeded: CircleCheck,
  Skipped: CircleMinus,
  Omitted: CircleSlash,
  Suspended: CirclePause,
  Interrupted: CirclePause,
  'Not started': CircleDashed,
};

/** In descending priority. */
export const DISPLAY_PHASES = Object.keys(PHASE_ICONS) as DisplayPhase[];

export function getWorkflowDisplayPhase({ phase, isLive, file }: WorkflowSummary): DisplayPhase {
  return isTerminalPhase(phase) || isLive || file ? phase : 'Interrupted';
}

export function PhaseIcon({ phase, size = 16 }: { phase: DisplayPhase; size?: number }): VNode {
  const Icon = PHASE_ICONS[phase] ?? CircleDashed;
  return <Icon class="phase-icon" data-phase={phase} size={size} role="img" aria-label={phase} />;
}

export function PhaseBadge({ phase }: { phase: DisplayPhase }): VNode {
  return (
    <span class="badge" data-phase={phase}>
      <span aria-hidden="true">
        <PhaseIcon phase={phase} size={14} />
      </span>
      {phase}
    </span>
  );
}

function listCounts(counts: CountsByPhase): [DisplayPhase, number][] {
  return DISPLAY_PHASES.flatMap((phase): [DisplayPhase, number][] => (counts[phase] ? [[phase, counts[phase]]] : []));
}

export function PhaseCounts({ counts, hasLabels }: { counts: CountsByPhase; hasLabels?: boolean }): VNode {
  return (
    <span class="counts">
      {listCounts(counts).map(([phase, count]) => (
        <span key={phase} title={phase}>
          <PhaseIcon phase={phase} size={hasLabels ? 15 : 12} />
          {formatNumber(count)} {hasLabels && <span aria-hidden="true">{phase.toLowerCase()}</span>}
        </span>
      ))}
    </span>
  );
}

export function ProgressBar({ counts, total }: { counts: CountsByPhase; total: number }): VNode {
  return (
    <span class="progress-bar">
      {listCounts(counts)
        .toReversed()
        .map(([phase, count]) => (
          <span key={phase} data-phase={phase} style={{ width: `${(100 * count) / total}%` }} />
        ))}
    </span>
  );
}
