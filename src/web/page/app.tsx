import { ChevronRight, Keyboard, Server } from 'lucide-preact';
import type { VNode } from 'preact';
import { useErrorBoundary } from 'preact/hooks';
import type { SourceInfo } from '../api.ts';
import { Placeholder } from './components/messages.tsx';
import { SHORTCUTS_ID, ShortcutHelp } from './components/shortcut-help.tsx';
import { ToolButton } from './components/tool-button.tsx';
import { useApi } from './requests.ts';
import { useRoute } from './route.ts';
import { WorkflowList } from './workflow-list.tsx';
import { WorkflowPage } from './workflow-page.tsx';

export function App(): VNode {
  const [route, navigate] = useRoute();
  const [error] = useErrorBoundary();
  const source = useApi<SourceInfo>('source').data;
  if (error) return <Placeholder title="Unexpected error">{String(error)}</Placeholder>;
  return (
    <>
      <header class="top-bar">
        <span class="brand">
          <img src="icon.svg" alt="" width="22" height="22" />
          Tiphys
        </span>
        <nav aria-label="Pages">
          <ChevronRight size={14} />
          <a href="#workflows">Workflows</a>
        </nav>
        {source && (
          <span class="source" title="Workflow source">
            <Server size={14} />
            <span class="truncate">{source.description}</span>
          </span>
        )}
        <ToolButton icon={Keyboard} label="Keyboard shortcuts" shortcut="?" popovertarget={SHORTCUTS_ID} />
      </header>
      {route.run ? <WorkflowPage key={route.run} route={route} navigate={navigate} /> : <WorkflowList />}
      <ShortcutHelp />
    </>
  );
}
