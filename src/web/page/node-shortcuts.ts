import { isFailurePhase } from '../../api/status/node-phase.ts';
import { useShortcuts } from './hooks.ts';
import { listVisibleRows } from './model/expansion.ts';
import { listSteps } from './model/frame.ts';
import type { TreeItem } from './model/tree.ts';
import type { ViewModel } from './view-model.ts';

export function useNodeShortcuts({ tree, expanded, frame, selected, selectItem, toggleItem }: ViewModel): void {
  const listVisibleItems = (): TreeItem[] => listVisibleRows(tree.root, expanded).map(({ item }) => item);
  const listFailedSteps = (): TreeItem[] =>
    listSteps(tree.root).filter((step) => isFailurePhase(frame.states.get(step)?.phase));

  function selectNextItem(items: TreeItem[]): void {
    const nextItem = items[(selected ? items.indexOf(selected) : -1) + 1] ?? items[0];
    if (nextItem) selectItem(nextItem);
  }

  useShortcuts({
    j: (): void => selectNextItem(listVisibleItems()),
    k: (): void => selectNextItem(listVisibleItems().reverse()),
    f: (): void => selectNextItem(listFailedSteps()),
    o: (): void => selected && toggleItem(selected),
    Escape(): void {
      const popover = document.querySelector<HTMLElement>(':popover-open');
      if (popover) popover.hidePopover();
      else selectItem();
    },
  });
}
