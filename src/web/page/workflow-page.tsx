import { ChartGantt, Workflow } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Recording, WorkflowRevision } from '../api.ts';
import { ErrorBanner, LoadingState, Notice, Placeholder } from './components/messages.tsx';
import { getWorkflowDisplayPhase, PhaseBadge, PhaseCounts } from './components/phase.tsx';
import { SearchBox } from './components/search-box.tsx';
import { formatDuration, formatTime, toSentence } from './format.ts';
import { GraphView } from './graph/graph-view.tsx';
import { HistoryBar } from './history-bar.tsx';
import { useShortcuts } from './hooks.ts';
import { listSteps } from './model/frame.ts';
import type { TreeItem } from './model/tree.ts';
import { useNodeShortcuts } from './node-shortcuts.ts';
import { Panel } from './panel/panel.tsx';
import { findItems, SearchResults } from './panel/search-results.tsx';
import { buildApiPath, useApi } from './requests.ts';
import type { Navigate, Route } from './route.ts';
import { TimelineView } from './timeline/timeline-view.tsx';
import { countByPhase, useViewModel, type ViewModel, type WorkflowData } from './view-model.ts';

const POLL_INTERVAL_MS = 500;

interface Navigation {
  route: Route;
  navigate: Navigate;
}

export function WorkflowPage(navigation: Navigation): VNode {
  const { run: key = '' } = navigation.route;
  const revisionQuery = useApi<WorkflowRevision>(buildApiPath(key, 'revision'), { pollIntervalMs: POLL_INTERVAL_MS });
  const currentQuery = useApi<Recording>(buildApiPath(key, 'current'), {
    revision: revisionQuery.data?.currentRevision,
    enabled: revisionQuery.data !== undefined,
  });
  // Replaying the history blocks the server, so the current state is fetched first.
  const historyQuery = useApi<Recording>(buildApiPath(key, 'history'), {
    revision: revisionQuery.data?.historyRevision,
    enabled: currentQuery.data !== undefined,
  });
  const error = revisionQuery.error ?? currentQuery.error;
  if (!revisionQuery.data || !currentQuery.data) return <LoadingState subject="the workflow" error={error} />;
  const data = {
    revision: revisionQuery.data,
    current: currentQuery.data,
    history: historyQuery.data,
    isConnected: !revisionQuery.error,
  };
  return (
    <>
      {revisionQuery.error && <ErrorBanner error={revisionQuery.error} />}
      <WorkflowView data={data} historyError={historyQuery.error} {...navigation} />
    </>
  );
}

function WorkflowView(props: Navigation & { data: WorkflowData; historyError?: Error }): VNode {
  const { data, historyError, route, navigate } = props;
  const model = useViewModel(data, route, navigate);
  const [query, setQuery] = useState('');
  const results = useMemo(() => findItems(model.tree, model.frame, query), [model.tree, model.frame, query]);
  function selectItem(item: TreeItem | undefined = results[0]): void {
    setQuery('');
    model.selectItem(item);
  }
  useNodeShortcuts(model);
  const View = route.view === 'timeline' ? TimelineView : GraphView;
  return (
    <main class="workflow-page">
      <WorkflowHeader model={model} />
      <WorkflowNotices model={model} />
      <div class="workspace">
        <section class="view-pane" aria-label="Nodes">
          <div class="toolbar">
            <ViewSwitch route={route} navigate={navigate} />
            <SearchBox label="Search nodes" text={query} onChange={setQuery} onEnter={selectItem} />
          </div>
          {model.tree.root.members.length > 0 ? (
            <View model={model} />
          ) : (
            <Placeholder title="No step has started">{model.frame.workflow?.message}</Placeholder>
          )}
        </section>
        {query ? (
          <SearchResults model={{ ...model, selectItem }} results={results} />
        ) : (
          <Panel key={model.selected?.name} model={model} />
        )}
      </div>
      <HistoryBar model={model} error={historyError} />
    </main>
  );
}

function WorkflowHeader({ model: { revision, tree, frame, eventIndex } }: { model: ViewModel }): VNode {
  const { name, namespace, file } = revision.summary;
  const currentPhase = getWorkflowDisplayPhase(revision.summary);
  const phase = eventIndex === undefined ? currentPhase : (frame.workflow?.phase ?? 'Pending');
  const { startMs, endMs = frame.nowMs } = frame.workflow ?? {};
  const steps = useMemo(() => listSteps(tree.root), [tree]);
  useEffect(() => {
    document.title = `${name} · ${phase} · Tiphys`;
  }, [name, phase]);
  const timeLabels = startMs === undefined ? [] : [formatTime(startMs), formatDuration(endMs - startMs)];
  return (
    <header class="workflow-header">
      <div>
        <div class="title">
          <h1 class="truncate" title={name}>
            {name}
          </h1>
          <PhaseBadge phase={phase} />
        </div>
        <p class="muted">{[file ?? namespace, ...timeLabels].join('  ·  ')}</p>
      </div>
      <PhaseCounts counts={countByPhase(steps, frame)} hasLabels />
    </header>
  );
}

function WorkflowNotices({ model: { revision, history } }: { model: ViewModel }): VNode {
  return (
    <>
      {getWorkflowDisplayPhase(revision.summary) === 'Interrupted' && (
        <Notice>
          The process of this run exited. Continue it with <code>tiphys attach {revision.summary.name}</code>.
        </Notice>
      )}
      {[revision.watchError, ...(history?.warnings ?? [])].map(
        (text) => text && <Notice key={text}>{toSentence(text)}</Notice>,
      )}
    </>
  );
}

function ViewSwitch({ route, navigate }: Navigation): VNode {
  const showGraph = (): void => navigate({ view: undefined });
  const showTimeline = (): void => navigate({ view: 'timeline' });
  useShortcuts({ g: showGraph, t: showTimeline });
  return (
    <div class="view-switch">
      <button type="button" aria-pressed={!route.view} onClick={showGraph}>
        <Workflow size={15} /> Graph
      </button>
      <button type="button" aria-pressed={route.view === 'timeline'} onClick={showTimeline}>
        <ChartGantt size={15} /> Timeline
      </button>
    </div>
  );
}
