import { Diamond } from 'lucide-preact';
import type { CSSProperties, VNode } from 'preact';
import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { ExpandButton, formatMemberCount, ItemButton } from '../components/items.tsx';
import { PhaseIcon } from '../components/phase.tsx';
import { formatDuration } from '../format.ts';
import { useViewport } from '../hooks.ts';
import { listVisibleRows, type Row } from '../model/expansion.ts';
import { computeCriticalPath, computeSpan } from '../model/timing.ts';
import { getDisplayPhase, type ViewModel } from '../view-model.ts';
import { type Axis, createAxis } from './axis.ts';

const ROW_HEIGHT = 30;
const OVERSCAN_ROWS = 10;
const INDENT = 14;
const WIDTH_PER_TICK = 150;

export function TimelineView({ model }: { model: ViewModel }): VNode {
  const { tree, expanded, frame, latestFrame, selected, eventIndex, history } = model;
  const [scrollerRef, viewport] = useViewport();
  const [isPathOnly, setPathOnly] = useState(false);
  const criticalPath = useMemo(() => computeCriticalPath(tree.root, frame), [tree, frame]);
  const allRows = useMemo(() => listVisibleRows(tree.root, expanded), [tree, expanded]);
  const rows = isPathOnly ? allRows.filter(({ item }) => criticalPath.has(item)) : allRows;
  const startMs = Math.min(history?.timesMs[0] ?? Infinity, latestFrame.workflow?.startMs ?? latestFrame.nowMs);
  const axis = createAxis(startMs, latestFrame.nowMs, viewport.width / WIDTH_PER_TICK);
  const firstIndex = Math.max(Math.floor(viewport.top / ROW_HEIGHT) - OVERSCAN_ROWS, 0);
  const visibleRows = rows.slice(firstIndex, firstIndex + Math.ceil(viewport.height / ROW_HEIGHT) + 2 * OVERSCAN_ROWS);

  // Scroll only when the selection changes: a live update must not reset the user's scroll position.
  useLayoutEffect(() => {
    const top = rows.findIndex(({ item }) => item === selected) * ROW_HEIGHT;
    const isHidden = top < viewport.top || top + 2 * ROW_HEIGHT > viewport.top + viewport.height;
    if (selected && isHidden && viewport.height > 0) scrollerRef.current?.scrollTo({ top: top - viewport.height / 2 });
  }, [selected?.name, viewport.height === 0]);

  const rowsStyle = { height: `${rows.length * ROW_HEIGHT}px`, paddingTop: `${firstIndex * ROW_HEIGHT}px` };
  return (
    <div class="timeline">
      <div class="scroller" ref={scrollerRef}>
        <div class="axis">
          <div class="track">
            {axis.ticksMs.map((tickMs) => (
              <span key={tickMs} style={{ left: axis.getOffset(startMs + tickMs) }}>
                {formatDuration(tickMs)}
              </span>
            ))}
          </div>
        </div>
        <div class="rows" style={rowsStyle}>
          <div class="track gridlines">
            {axis.ticksMs.map((tickMs) => (
              <span key={tickMs} style={{ left: axis.getOffset(startMs + tickMs) }} />
            ))}
            {eventIndex !== undefined && <span class="playhead" style={{ left: axis.getOffset(frame.nowMs) }} />}
          </div>
          {visibleRows.map(({ item, depth }) => (
            <TimelineRow key={item.name} {...{ item, depth, axis, model }} isCritical={criticalPath.has(item)} />
          ))}
        </div>
      </div>
      <div class="legend">
        <span>
          <i class="bar waiting" /> Waiting
        </span>
        <span>
          <i class="bar" /> Running
        </span>
        <span>
          <Diamond class="critical-icon" size={11} /> Critical path
        </span>
        <label>
          <input type="checkbox" checked={isPathOnly} onChange={(): void => setPathOnly(!isPathOnly)} /> Only the
          critical path
        </label>
      </div>
    </div>
  );
}

interface RowProps extends Row {
  axis: Axis;
  isCritical: boolean;
  model: ViewModel;
}

function TimelineRow({ item, depth, axis, isCritical, model }: RowProps): VNode {
  const { frame, selected } = model;
  const phase = getDisplayPhase(item, frame);
  const span = computeSpan(item, frame);
  const { readyMs = 0, runningMs = 0, endMs = 0 } = span ?? {};
  const getBarStyle = (fromMs: number, toMs: number): CSSProperties => ({
    left: axis.getOffset(fromMs),
    width: axis.getWidth(toMs - fromMs),
  });
  const hasRun = span && !['Pending', 'Skipped', 'Omitted'].includes(phase) && item.node?.type !== 'Suspend';
  const timesLabel = `waited ${formatDuration(runningMs - readyMs)}, ran ${formatDuration(endMs - runningMs)}`;
  const isGroup = item.members.length > 0;
  return (
    <div
      class="row"
      data-phase={phase}
      data-selected={item === selected}
      data-critical={isCritical}
      data-group={isGroup}
    >
      <span class="gutter" style={{ left: `${depth * INDENT}px` }}>
        {isGroup && <ExpandButton item={item} model={model} />}
      </span>
      <ItemButton class="item-button" title={`${item.label}: ${span ? timesLabel : phase}`} item={item} model={model}>
        <span class="name" style={{ paddingLeft: `${depth * INDENT}px` }}>
          <PhaseIcon phase={phase} size={15} />
          <span class="truncate">{item.label}</span>
          {isGroup && item.kind !== 'template' && <small class="muted">{formatMemberCount(item, frame)}</small>}
          {isCritical && <Diamond class="critical-icon" size={10} role="img" aria-label="On the critical path" />}
        </span>
        <span class="track">
          {runningMs > readyMs && <i class="bar waiting" style={getBarStyle(readyMs, runningMs)} />}
          {hasRun && <i class="bar" style={getBarStyle(runningMs, endMs)} />}
        </span>
        <span class="duration muted">{endMs > readyMs && formatDuration(endMs - readyMs)}</span>
      </ItemButton>
    </div>
  );
}
