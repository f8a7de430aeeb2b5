// The state that every component of a workflow's page renders: the data, the selected event and the selection.
import { useMemo, useState } from 'preact/hooks';
import type { Recording, WorkflowRevision } from '../api.ts';
import type { CountsByPhase, DisplayPhase } from './components/phase.tsx';
import { useClock } from './hooks.ts';
import { buildTree } from './model/build-tree.ts';
import { getInitiallyExpanded } from './model/expansion.ts';
import { buildFrame, type Frame, mergeHistoryTimes } from './model/frame.ts';
import { getAncestry, type TreeItem, type WorkflowTree } from './model/tree.ts';
import { buildHref, type Navigate, type Route } from './route.ts';

export interface WorkflowData {
  revision: WorkflowRevision;
  current: Recording;
  history?: Recording;
  isConnected: boolean;
}

export interface ViewModel extends WorkflowData {
  tree: WorkflowTree;
  /** Undefined if the current state is displayed. */
  eventIndex?: number;
  frame: Frame;
  latestFrame: Frame;
  selected?: TreeItem;
  expanded: Set<string>;
  /** A link to this state. */
  href: string;
  selectItem(item?: TreeItem): void;
  toggleItem(item: TreeItem): void;
  seekToEvent(eventIndex: number | undefined): void;
}

export function useViewModel(data: WorkflowData, route: Route, navigate: Navigate): ViewModel {
  const { revision, current, history, isConnected } = data;
  // The tree includes every node that ever existed, so that the layout is stable while the slider moves.
  const tree = useMemo(() => buildTree([...(history?.nodes ?? []), ...current.nodes]), [current, history]);
  const eventIndex = history && route.at !== undefined && route.at < history.timesMs.length ? route.at : undefined;

  const clockMs = useClock(revision.summary.isLive && isConnected);
  const currentFrame = useMemo(
    () => buildFrame(tree, history ? mergeHistoryTimes(history, current) : current, 0),
    [tree, current, history],
  );
  const nowMs = Math.max(currentFrame.nowMs, history?.timesMs.at(-1) ?? 0, revision.summary.isLive ? clockMs : 0);
  const latestFrame = useMemo(() => ({ ...currentFrame, nowMs }), [currentFrame, nowMs]);
  const pastFrame = useMemo(
    () => (history && eventIndex !== undefined ? buildFrame(tree, history, eventIndex) : undefined),
    [tree, history, eventIndex],
  );

  const selected = tree.byName.get(route.node ?? '');
  const [overrides, setOverrides] = useState(new Map<string, boolean>());
  const expanded = useMemo(() => {
    const names = getInitiallyExpanded(tree.root);
    for (const { name } of getAncestry(selected?.parent)) names.add(name);
    for (const [name, isExpanded] of overrides) {
      if (isExpanded) names.add(name);
      else names.delete(name);
    }
    return names;
  }, [tree, selected, overrides]);

  return {
    ...data,
    tree,
    eventIndex,
    frame: pastFrame ?? latestFrame,
    latestFrame,
    selected,
    expanded,
    href: buildHref(route),
    selectItem(item): void {
      const ancestors = getAncestry(item?.parent).map(({ name }): [string, boolean] => [name, true]);
      setOverrides(new Map([...overrides, ...ancestors]));
      navigate({ node: item?.name });
    },
    toggleItem: ({ name }): void => setOverrides(new Map(overrides).set(name, !expanded.has(name))),
    seekToEvent: (index): void => navigate({ at: index }),
  };
}

export function getDisplayPhase(item: TreeItem, { states }: Frame): DisplayPhase {
  const phase = states.get(item)?.phase ?? 'Not started';
  return phase === 'Running' && item.node?.type === 'Suspend' ? 'Suspended' : phase;
}

/** Excludes items that have not started. */
export function countByPhase(items: TreeItem[], frame: Frame): CountsByPhase {
  const counts: CountsByPhase = {};
  for (const item of items) {
    const phase = getDisplayPhase(item, frame);
    if (phase !== 'Not started') counts[phase] = (counts[phase] ?? 0) + 1;
  }
  return counts;
}

/** Measured up to `nowMs` for an incomplete item. Undefined if the item has not run. */
export function getDurationMs(item: TreeItem, { states, nowMs }: Frame): number | undefined {
  const { phase, startMs, endMs = nowMs } = states.get(item) ?? {};
  return startMs === undefined || phase === 'Skipped' || phase === 'Omitted' ? undefined : endMs - startMs;
}
