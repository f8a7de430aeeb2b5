import type { VNode } from 'preact';
import { stripGeneration } from '../../../api/node-names.ts';
import type { Explanation } from '../../../replay/explanation.ts';
import { PhaseIcon } from '../components/phase.tsx';
import { formatNumber } from '../format.ts';
import { getDisplayPhase, type ViewModel } from '../view-model.ts';
import { LogExcerpt } from './log-view.tsx';
import { Fields } from './section.tsx';

const COMMAND_PATTERN = /`(tiphys [^`]+)`/;

export function ExplanationView({ explanation, model }: { explanation: Explanation; model: ViewModel }): VNode {
  const { node, phase, summary, facts, causes, omittedCauses, showsLog } = explanation;
  const item = model.tree.byName.get(stripGeneration(node?.name ?? ''));
  const displayPhase = item && phase === 'Running' ? getDisplayPhase(item, model.frame) : phase;
  const isSelected = item === model.selected;
  const name = item?.label ?? node?.name ?? 'The workflow';
  const summaryParts = summary.split(COMMAND_PATTERN);
  return (
    <div class="explanation" data-phase={displayPhase}>
      <p>
        <PhaseIcon phase={displayPhase} />
        <span>
          {item && !isSelected ? (
            <button type="button" class="link" onClick={(): void => model.selectItem(item)}>
              {name}
            </button>
          ) : (
            <strong>{name}</strong>
          )}{' '}
          {summaryParts.map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part))}
        </span>
      </p>
      {facts.length > 0 && <Fields fields={facts} />}
      {showsLog && item && !isSelected && item.parent !== model.selected && <LogExcerpt item={item} model={model} />}
      {causes.map((cause) => (
        <ExplanationView key={cause.node?.name} explanation={cause} model={model} />
      ))}
      {omittedCauses ? <p class="muted">and {formatNumber(omittedCauses)} more</p> : null}
    </div>
  );
}
