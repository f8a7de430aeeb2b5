// Empty states, loading states and banners.
import { Info, LoaderCircle, TriangleAlert } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { toSentence } from '../format.ts';
import { HttpError } from '../requests.ts';

export function Placeholder({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="placeholder" role="status">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

/** Replaces a page whose data has not loaded. */
export function LoadingState({ subject, error }: { subject: string; error?: Error }): VNode {
  if (error) {
    const { title, hint } = describeError(error);
    return <Placeholder title={title}>{hint}</Placeholder>;
  }
  return (
    <div class="placeholder loading" role="status">
      <LoaderCircle class="spinning" size={22} />
      <p>Loading {subject}…</p>
    </div>
  );
}

/** Displayed above data that can no longer be refreshed. */
export function ErrorBanner({ error }: { error: Error }): VNode {
  const { title, hint } = describeError(error);
  return (
    <p class="banner error" role="alert">
      <TriangleAlert size={16} />
      <span>
        <strong>{title}.</strong> {hint}
      </span>
    </p>
  );
}

export function Notice({ children }: { children: ComponentChildren }): VNode {
  return (
    <p class="banner" role="status">
      <Info size={16} />
      <span>{children}</span>
    </p>
  );
}

function describeError(error: Error): { title: string; hint: ComponentChildren } {
  const command = <code>tiphys ui</code>;
  if (!(error instanceof HttpError)) {
    const hint = <>This page is not being updated. If {command} has stopped, restart it and open the new link.</>;
    return { title: 'Disconnected', hint };
  }
  if (error.status !== 401) return { title: 'Request failed', hint: toSentence(error.message) };
  return { title: 'Unauthorized', hint: <>Open the link that {command} printed. Its token changes at every start.</> };
}
