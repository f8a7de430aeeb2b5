// The details of the selected node, or of the workflow if no node is selected.
import { Check, Link, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { DetailField } from '../../../replay/explanation.ts';
import type { NodeDetail } from '../../api.ts';
import { PhaseBadge } from '../components/phase.tsx';
import { ToolButton } from '../components/tool-button.tsx';
import { formatDuration, formatTime, toSentence } from '../format.ts';
import { useDebounced } from '../hooks.ts';
import { computeSpan } from '../model/timing.ts';
import { getAncestry } from '../model/tree.ts';
import { buildApiPath, HttpError, useApi } from '../requests.ts';
import { getDisplayPhase, type ViewModel } from '../view-model.ts';
import { ExplanationView } from './explanation-view.tsx';
import { ItemLog } from './log-view.tsx';
import { RelatedItems, SlowestSteps } from './related.tsx';
import { FieldSection, Section } from './section.tsx';

/** Explaining a past event can require a replay up to it, so requests are debounced while the slider moves. */
const DEBOUNCE_MS = 80;

export function Panel({ model }: { model: ViewModel }): VNode {
  const { selected, eventIndex, revision, history } = model;
  const debouncedIndex = useDebounced(eventIndex, DEBOUNCE_MS);
  const { data, error, isPending } = useApi<NodeDetail>(buildApiPath(revision.summary.key, 'detail'), {
    parameters: { node: selected?.name, at: debouncedIndex },
    revision: debouncedIndex === undefined && [revision.currentRevision, history?.timesMs.length],
  });
  const isLoading = isPending && !(data && revision.summary.isLive);
  const isOutdated = debouncedIndex !== eventIndex || isLoading || (error && data);
  return (
    <aside class="panel" aria-label="Details" aria-busy={Boolean(isOutdated)}>
      <Heading model={model} />
      {error instanceof HttpError && <Section title="Why">{toSentence(error.message)}</Section>}
      {data?.explanation && (
        <Section title="Why">
          <ExplanationView explanation={data.explanation} model={model} />
        </Section>
      )}
      {selected && <ItemLog item={selected} model={model} />}
      {selected ? <RelatedItems item={selected} model={model} /> : <SlowestSteps model={model} />}
      <FieldSection title={selected ? 'Inputs' : 'Parameters'} fields={data?.inputs ?? []} />
      <FieldSection title="Outputs" fields={data?.outputs ?? []} />

      <FieldSection title="Details" fields={[...buildTimeFields(model), ...(data?.fields ?? [])]} />
    </aside>
  );
}

function Heading({ model: { selected, frame, href, selectItem } }: { model: ViewModel }): VNode {
  const ancestors = getAncestry(selected?.parent).reverse();
  return (
    <header>
      {ancestors.length > 0 && (
        <nav aria-label="Ancestors">
          {ancestors.map((ancestor) => (
            <button key={ancestor.name} type="button" class="link truncate" onClick={(): void => selectItem(ancestor)}>
              {ancestor.label}
            </button>
          ))}
        </nav>
      )}
      <div class="title">
        <h2>{selected?.label ?? 'Overview'}</h2>
        {selected && <PhaseBadge phase={getDisplayPhase(selected, frame)} />}
        <CopyLink href={href} />
        {selected && (
          <ToolButton icon={X} label="Clear the selection" shortcut="Esc" onClick={(): void => selectItem()} />
        )}
      </div>
    </header>
  );
}

function CopyLink({ href }: { href: string }): VNode {
  const [isCopied, setCopied] = useState(false);
  async function copyLink(): Promise<void> {
    await navigator.clipboard.writeText(new URL(href, location.href).href);
    setCopied(true);
  }
  const label = isCopied ? 'Link copied' : 'Copy a link to this node and event';
  return (
    <button
      type="button"
      class="icon-button copy-button"
      aria-label={label}
      title={label}
      onClick={copyLink}
      onBlur={(): void => setCopied(false)}
    >
      {isCopied ? <Check size={16} /> : <Link size={16} />}
    </button>
  );
}

function buildTimeFields({ selected, frame }: ViewModel): DetailField[] {
  const span = selected && computeSpan(selected, frame);
  if (!span) return [];
  return [
    { label: 'Ready at', value: formatTime(span.readyMs) },
    { label: 'Wait time', value: formatDuration(span.runningMs - span.readyMs) },
    { label: 'Run time', value: formatDuration(span.endMs - span.runningMs) },
  ];
}
