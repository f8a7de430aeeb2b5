import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { WorkflowSummary } from '../api.ts';
import { ErrorBanner, LoadingState, Placeholder } from './components/messages.tsx';
import { getWorkflowDisplayPhase, PhaseBadge, ProgressBar } from './components/phase.tsx';
import { isSearchMatch, SearchBox } from './components/search-box.tsx';
import { formatDuration, formatNumber, formatTime } from './format.ts';
import { useClock } from './hooks.ts';
import { useApi } from './requests.ts';
import { buildHref } from './route.ts';

const POLL_INTERVAL_MS = 2000;
const MAX_ROWS = 200;

export function WorkflowList(): VNode {
  const { data: workflows, error } = useApi<WorkflowSummary[]>('workflows', { pollIntervalMs: POLL_INTERVAL_MS });
  const [query, setQuery] = useState('');
  const nowMs = useClock(!error);
  useEffect(() => {
    document.title = 'Workflows · Tiphys';
  }, []);
  if (!workflows) return <LoadingState subject="the workflows" error={error} />;
  const matches = workflows.filter((workflow) =>
    isSearchMatch(query, workflow.name, getWorkflowDisplayPhase(workflow), workflow.file),
  );
  function openFirstMatch(): void {
    if (matches[0]) location.hash = buildHref({ run: matches[0].key });
  }
  return (
    <>
      {error && <ErrorBanner error={error} />}
      <main class="workflow-list">
        <header>
          <h1>Workflows</h1>
          <span class="muted">{formatNumber(workflows.length)}</span>
          <SearchBox label="Filter by name or phase" text={query} onChange={setQuery} onEnter={openFirstMatch} />
        </header>
        {workflows.length === 0 && (
          <Placeholder title="No workflows yet">
            Start one with <code>tiphys run</code> or <code>tiphys submit</code>, and it will appear here.
          </Placeholder>
        )}
        {workflows.length > 0 && matches.length === 0 && <Placeholder title="No matching workflows" />}
        {matches.length > 0 && <WorkflowTable workflows={matches.slice(0, MAX_ROWS)} nowMs={nowMs} />}
        {matches.length > MAX_ROWS && <p class="muted">Showing the latest {MAX_ROWS}. Filter to find the others.</p>}
      </main>
    </>
  );
}

function WorkflowTable({ workflows, nowMs }: { workflows: WorkflowSummary[]; nowMs: number }): VNode {
  return (
    <table>
      <thead>
        <tr>
          <th>Name</th>
          <th class="phase">Phase</th>
          <th class="wide-only">Progress</th>
          <th class="wide-only">Started</th>
          <th class="duration">Duration</th>
        </tr>
      </thead>
      <tbody>
        {workflows.map((workflow) => (
          <WorkflowRow key={workflow.key} workflow={workflow} nowMs={nowMs} />
        ))}
      </tbody>
    </table>
  );
}

function WorkflowRow({ workflow, nowMs }: { workflow: WorkflowSummary; nowMs: number }): VNode {
  const { key, name, file, message, progress, startMs, isLive, endMs = isLive ? nowMs : undefined } = workflow;
  const [completedCount = 0, totalCount = 0] = progress?.split('/').map(Number) ?? [];
  return (
    <tr>
      <td>
        <a class="truncate" href={buildHref({ run: key })}>
          {name}
        </a>
        <div class="truncate muted">{[file, message].filter(Boolean).join(' · ')}</div>
      </td>
      <td>
        <PhaseBadge phase={getWorkflowDisplayPhase(workflow)} />
      </td>
      <td class="wide-only">
        {totalCount > 0 && (
          <span class="progress">
            <ProgressBar counts={{ Succeeded: completedCount }} total={totalCount} />
            {formatNumber(completedCount)}/{formatNumber(totalCount)}
          </span>
        )}
      </td>
      <td class="wide-only">{startMs && formatTime(startMs)}</td>
      <td class="duration">{startMs && endMs && formatDuration(endMs - startMs)}</td>
    </tr>
  );
}
