import type { CSSProperties, VNode } from 'preact';
import { ExpandButton, formatMemberCount, ItemButton, listStartedMembers } from '../components/items.tsx';
import { PhaseCounts, PhaseIcon, ProgressBar } from '../components/phase.tsx';
import { formatDuration, formatNumber } from '../format.ts';
import { countByPhase, getDisplayPhase, getDurationMs, type ViewModel } from '../view-model.ts';
import { type Box, isFanOut } from './layout.ts';

interface Props {
  box: Box;
  model: ViewModel;
}

export function Card({ box, model }: Props): VNode {
  const { item } = box;
  const { frame, selected } = model;
  const phase = getDisplayPhase(item, frame);
  const durationMs = getDurationMs(item, frame);
  const hasCounts = isFanOut(item) && item.members.length > 0 && frame.states.has(item);
  const counts = hasCounts ? countByPhase(item.members, frame) : undefined;
  const wasRetried = item.kind === 'retry' && frame.states.has(item) && listStartedMembers(item, frame).length !== 1;
  const caption = [phase, durationMs !== undefined && formatDuration(durationMs)].filter(Boolean).join(' · ');
  return (
    <div
      class="card"
      data-phase={phase}
      data-stacked={item.members.length > 1}
      data-selected={item === selected}
      style={getBoxStyle(box)}
    >
      <ItemButton class="item-button" title={item.label} item={item} model={model}>
        <PhaseIcon phase={phase} size={20} />
        <strong class="truncate">{item.label}</strong>
        <small class="truncate">{counts ? <PhaseCounts counts={counts} /> : caption}</small>
      </ItemButton>
      {item.members.length > 0 && <ExpandButton item={item} model={model} />}
      {(wasRetried || isFanOut(item)) && <span class="tag">{formatMemberCount(item, frame)}</span>}
      {counts && <ProgressBar counts={counts} total={item.members.length} />}
    </div>
  );
}

export function Group({ box, model }: Props): VNode {
  const { item, omittedCount } = box;
  const { frame, selected, selectItem } = model;
  return (
    <div class="group" data-selected={item === selected} style={getBoxStyle(box)}>
      <header>
        <ItemButton class="item-button" title={item.label} item={item} model={model}>
          <PhaseIcon phase={getDisplayPhase(item, frame)} />
          <strong class="truncate">{item.label}</strong>
          <small class="muted">{formatMemberCount(item, frame)}</small>
        </ItemButton>
        <ExpandButton item={item} model={model} />
      </header>
      {omittedCount > 0 && (
        <button type="button" class="link more-link" onClick={(): void => selectItem(item)}>
          and {formatNumber(omittedCount)} more
        </button>
      )}
    </div>
  );
}

function getBoxStyle({ x, y, width, height }: Box): CSSProperties {
  return { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` };
}
