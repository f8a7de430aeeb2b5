import type { VNode } from 'preact';
import { ItemList } from '../components/items.tsx';
import { isSearchMatch } from '../components/search-box.tsx';
import { formatCount } from '../format.ts';
import type { Frame } from '../model/frame.ts';
import type { TreeItem, WorkflowTree } from '../model/tree.ts';
import { getDisplayPhase, type ViewModel } from '../view-model.ts';

export function findItems({ byName }: WorkflowTree, frame: Frame, query: string): TreeItem[] {
  if (!query) return [];
  return [...byName.values()].filter((item) =>
    isSearchMatch(query, item.label, item.node?.template, getDisplayPhase(item, frame)),
  );
}

export function SearchResults({ model, results }: { model: ViewModel; results: TreeItem[] }): VNode {
  return (
    <aside class="panel" aria-label="Search results">
      <section>
        <h3>{formatCount(results.length, 'node')} found</h3>
        {results.length === 0 && <p class="muted">Search by a node's name, its template or its phase.</p>}
        <ItemList items={results} model={model} />
      </section>
    </aside>
  );
}
