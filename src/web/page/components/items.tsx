// Item components that the graph, the timeline and the panel share.
import { ChevronDown, ChevronRight } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatCount, formatDuration, formatNumber } from '../format.ts';
import type { Frame } from '../model/frame.ts';
import { getDeclaredMembers, type TreeItem } from '../model/tree.ts';
import { getDisplayPhase, getDurationMs, type ViewModel } from '../view-model.ts';
import { PhaseIcon } from './phase.tsx';

const PAGE_SIZE = 50;

interface ItemButtonProps {
  item: TreeItem;
  model: ViewModel;
  title: string;
  class?: string;
  children: ComponentChildren;
}

export function ItemButton({ item, model: { selected, selectItem }, ...props }: ItemButtonProps): VNode {
  return <button type="button" aria-current={item === selected} onClick={(): void => selectItem(item)} {...props} />;
}

export function ExpandButton({ item, model: { expanded, toggleItem } }: { item: TreeItem; model: ViewModel }): VNode {
  const isExpanded = expanded.has(item.name);
  return (
    <button
      type="button"
      class="icon-button expand-button"
      aria-label={`${isExpanded ? 'Collapse' : 'Expand'} ${item.label}`}
      aria-expanded={isExpanded}
      onClick={(): void => toggleItem(item)}
    >
      {isExpanded ? <ChevronDown size={15} /> : <ChevronRight size={15} />}
    </button>
  );
}

export function listStartedMembers({ members }: TreeItem, { states }: Frame): TreeItem[] {
  return members.filter((member) => states.has(member));
}

export function formatMemberCount(item: TreeItem, frame: Frame): string {
  if (item.kind === 'retry') return formatCount(listStartedMembers(item, frame).length, 'attempt');
  const noun = item.kind === 'loop' ? 'item' : item.kind === 'step' ? 'container' : 'step';
  return formatCount(getDeclaredMembers(item).length, noun);
}

export function ItemList({ items, model }: { items: TreeItem[]; model: ViewModel }): VNode {
  const { frame } = model;
  const [limit, setLimit] = useState(PAGE_SIZE);
  return (
    <ul class="item-list">
      {items.slice(0, limit).map((item) => {
        const durationMs = getDurationMs(item, frame);
        return (
          <li key={item.name}>
            <ItemButton title={item.name} item={item} model={model}>
              <PhaseIcon phase={getDisplayPhase(item, frame)} />
              <span class="truncate">{item.label}</span>
              <span class="truncate muted">{frame.states.get(item)?.message}</span>
              <span class="muted">{durationMs !== undefined && formatDuration(durationMs)}</span>
            </ItemButton>
          </li>
        );
      })}
      {items.length > limit && (
        <li>
          <button type="button" class="link" onClick={(): void => setLimit(limit + PAGE_SIZE)}>
            Show more ({formatNumber(items.length - limit)} remaining)
          </button>
        </li>
      )}
    </ul>
  );
}
