import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { isTerminalPhase } from '../../../api/status/node-phase.ts';
import type { LogTail } from '../../api.ts';
import { formatNumber, toSentence } from '../format.ts';
import { getAncestry, type TreeItem } from '../model/tree.ts';
import { buildApiPath, HttpError, type QueryResult, useApi } from '../requests.ts';
import type { ViewModel } from '../view-model.ts';
import { Section } from './section.tsx';

const POLL_INTERVAL_MS = 1000;
const EXCERPT_LINES = 8;

interface Props {
  item: TreeItem;
  model: ViewModel;
}

function useLog({ item, model: { revision, frame, latestFrame } }: Props, container?: string): QueryResult<LogTail> {
  const pod = getAncestry(item).find(({ node }) => node?.type === 'Pod');
  const phase = latestFrame.states.get(item)?.phase;
  return useApi<LogTail>(buildApiPath(revision.summary.key, 'log'), {
    parameters: { pod: pod && frame.states.get(pod)?.id, container: pod === item ? container : item.label },
    revision: phase,
    pollIntervalMs: revision.summary.isLive && !isTerminalPhase(phase) ? POLL_INTERVAL_MS : undefined,
  });
}

/** For a Retry node, displays the log of the last attempt. */
export function ItemLog({ item, model }: Props): VNode | null {
  const { states } = model.frame;
  const source = item.kind === 'retry' ? item.members.findLast((attempt) => states.has(attempt)) : item;
  const type = source?.node?.type;
  if (!source || !states.has(source) || (type !== 'Pod' && type !== 'Container')) return null;
  return (
    <Section title={source === item ? 'Log' : `Log of ${source.label}`}>
      <LogView key={source.name} item={source} model={model} />
    </Section>
  );
}

function LogView(props: Props): VNode {
  const { item, model } = props;
  const [container, setContainer] = useState<string>();
  const { data: log, error } = useLog(props, container);
  const containers = log?.containers ?? [];
  const isNewerThanEvent = model.eventIndex !== undefined && !isTerminalPhase(model.frame.states.get(item)?.phase);
  return (
    <>
      {item.node?.type === 'Pod' && containers.length > 1 && (
        <select aria-label="Container" onChange={(event): void => setContainer(event.currentTarget.value)}>
          {containers.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
      {log?.lines.length && !(error instanceof HttpError) ? (
        <LogLines lines={log.lines} />
      ) : (
        <p class="muted">{getEmptyLogMessage(log, error)}</p>
      )}
      {log?.isTruncated && (
        <p class="muted">
          Showing the last {formatNumber(log.lines.length)} lines. <code>tiphys logs</code> prints all.
        </p>
      )}
      {log && isNewerThanEvent && <p class="muted">This is the current log, not the log at the selected event.</p>}
    </>
  );
}

function getEmptyLogMessage(log: LogTail | undefined, error: Error | undefined): string {
  if (error) return error instanceof HttpError ? toSentence(error.message) : 'The server is unreachable.';
  return log ? 'No output.' : 'Loading…';
}

export function LogExcerpt(props: Props): VNode | null {
  const lines = useLog(props).data?.lines.slice(-EXCERPT_LINES) ?? [];
  return lines.length > 0 ? <LogLines lines={lines} /> : null;
}

function LogLines({ lines }: { lines: string[] }): VNode {
  return (
    <div class="log">
      <pre>{lines.join('\n')}</pre>
    </div>
  );
}
