import type { VNode } from 'preact';
import { formatMemberCount, ItemList } from '../components/items.tsx';
import { DISPLAY_PHASES } from '../components/phase.tsx';
import { listSteps } from '../model/frame.ts';
import { getDeclaredMembers, type TreeItem } from '../model/tree.ts';
import { getDisplayPhase, getDurationMs, type ViewModel } from '../view-model.ts';
import { Section } from './section.tsx';

const MAX_SLOWEST_STEPS = 5;

/** Lists the attempts for a Retry node or one of its attempts, and the members for any other group. */
export function RelatedItems({ item, model }: { item: TreeItem; model: ViewModel }): VNode | null {
  const { frame } = model;
  const retryItem = [item, item.parent].find((candidate) => candidate?.kind === 'retry');
  if (retryItem) {
    const attempts = getDeclaredMembers(retryItem).filter((attempt) => frame.states.has(attempt));
    return (
      <Section title="Attempts">
        <ItemList items={attempts} model={model} />
      </Section>
    );
  }
  if (item.members.length === 0) return null;
  const getPriority = (member: TreeItem): number => DISPLAY_PHASES.indexOf(getDisplayPhase(member, frame));
  const members = getDeclaredMembers(item).map((member) => ({ member, priority: getPriority(member) }));
  const items = members.sort((a, b) => a.priority - b.priority).map(({ member }) => member);
  return (
    <Section title={formatMemberCount(item, frame)}>
      <ItemList items={items} model={model} />
    </Section>
  );
}

export function SlowestSteps({ model }: { model: ViewModel }): VNode | null {
  const { tree, frame } = model;
  if (frame.workflow?.phase !== 'Succeeded') return null;
  const steps = listSteps(tree.root).map((step) => ({ step, durationMs: getDurationMs(step, frame) ?? 0 }));
  const slowestSteps = steps.sort((a, b) => b.durationMs - a.durationMs).slice(0, MAX_SLOWEST_STEPS);
  return (
    <Section title="Slowest steps">
      <ItemList items={slowestSteps.map(({ step }) => step)} model={model} />
    </Section>
  );
}
