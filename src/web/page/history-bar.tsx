// The slider that selects which history event the page displays.
import { ChevronLeft, ChevronRight, History, Radio, SkipForward } from 'lucide-preact';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import type { Recording } from '../api.ts';
import { DISPLAY_PHASES } from './components/phase.tsx';
import { ToolButton } from './components/tool-button.tsx';
import { formatDuration, formatNumber, toSentence } from './format.ts';
import { useShortcuts } from './hooks.ts';
import type { ViewModel } from './view-model.ts';

/** Failures within 1/MARKER_RESOLUTION of the slider's length share a marker. */
const MARKER_RESOLUTION = 200;

export function HistoryBar({ model, error }: { model: ViewModel; error?: Error }): VNode {
  if (model.history?.timesMs.length) return <Slider model={model} history={model.history} />;
  const reason = model.history ? 'this workflow has no recorded history' : error?.message;
  return (
    <footer class="history-bar muted" aria-live="polite">
      <History size={16} />
      {reason ? `Only the latest state is available. ${toSentence(reason)}` : 'Loading the history…'}
    </footer>
  );
}

function Slider({ model, history }: { model: ViewModel; history: Recording }): VNode {
  const { eventIndex, frame, revision, isConnected, seekToEvent } = model;
  const lastIndex = history.timesMs.length - 1;
  const currentIndex = eventIndex ?? lastIndex;
  const seekFrame = (index: number): void => seekToEvent(index >= lastIndex ? undefined : Math.max(index, 0));
  const seekPreviousFrame = (): void => seekFrame(currentIndex - 1);
  const seekForward = (): void => seekFrame(currentIndex + 1);
  const seekLatest = (): void => seekFrame(lastIndex);
  useShortcuts({ '[': seekPreviousFrame, ']': seekForward, n: seekLatest });
  const markers = useMemo(() => computeFailureMarkers(history), [history]);
  const isLatest = eventIndex === undefined;
  const isLive = isLatest && revision.summary.isLive && isConnected;
  const positionLabel = `Event ${formatNumber(currentIndex)} of ${formatNumber(lastIndex)}`;
  return (
    <footer class="history-bar" data-past={!isLatest}>
      <ToolButton
        icon={ChevronLeft}
        label="Previous event"
        shortcut="["
        disabled={currentIndex === 0}
        onClick={seekPreviousFrame}
      />
      <ToolButton icon={ChevronRight} label="Next event" shortcut="]" disabled={isLatest} onClick={seekForward} />
      <div class="slider">
        <p>
          <strong>{positionLabel}</strong>
          <span class="muted">+{formatDuration(frame.nowMs - (history.timesMs[0] ?? 0))}</span>
          <span class="truncate">{!isLive && describeEvent(history, currentIndex)}</span>
        </p>
        <div class="markers" aria-hidden="true">
          {markers.map((fraction) => (
            <span key={fraction} style={{ left: `${100 * fraction}%` }} />
          ))}
        </div>
        <input
          type="range"
          aria-label="History"
          aria-valuetext={positionLabel}
          style={{ '--progress': `${(100 * currentIndex) / Math.max(lastIndex, 1)}%` }}
          min={0}
          max={lastIndex}
          value={currentIndex}
          onInput={(event): void => seekFrame(event.currentTarget.valueAsNumber)}
        />
      </div>
      <button
        type="button"
        class="latest-button"
        data-live={isLive}
        title="Jump to the latest state (n)"
        disabled={isLatest}
        onClick={seekLatest}
      >
        {isLive ? <Radio size={15} /> : <SkipForward size={15} />}
        {isLive ? 'Live' : 'Latest'}
      </button>
    </footer>
  );
}

function computeFailureMarkers({ nodes, timesMs }: Recording): number[] {
  const pods = nodes.filter(({ type }) => type === 'Pod');
  const failures = pods.flatMap(({ versions }) => versions.filter(([, state]) => isFailurePhase(state?.phase)));
  const buckets = failures.map(([eventIndex]) => Math.round((MARKER_RESOLUTION * eventIndex) / (timesMs.length - 1)));
  return Array.from(new Set(buckets), (bucket) => bucket / MARKER_RESOLUTION);
}

/** Returns the event's highest-priority phase change, and the number of other changes. */
function describeEvent({ nodes, workflow }: Recording, eventIndex: number): string {
  const changes = nodes.flatMap(({ label, type, versions }) => {
    const phase = type === 'StepGroup' ? undefined : versions.find(([index]) => index === eventIndex)?.[1]?.phase;
    if (!phase) return [];
    return { label, phase, priority: (type === 'Pod' ? 0 : DISPLAY_PHASES.length) + DISPLAY_PHASES.indexOf(phase) };
  });
  const [firstChange] = changes.sort((a, b) => a.priority - b.priority);
  const workflowState = workflow.find(([index]) => index === eventIndex)?.[1];
  if (workflowState) return `Workflow ${workflowState.phase.toLowerCase()}`;
  if (!firstChange) return 'No phase change';
  return `${firstChange.label} ${firstChange.phase.toLowerCase()}${changes.length > 1 ? `, and ${formatNumber(changes.length - 1)} more` : ''}`;
}
