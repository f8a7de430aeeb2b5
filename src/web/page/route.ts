// Stores the navigation state in the URL fragment, so that it can be shared as a link.
import { useEffect, useState } from 'preact/hooks';
import { storeToken, toSearchParams } from './requests.ts';

/** Browsers rate-limit `replaceState`, and a slider changes faster than the limit. */
const WRITE_DELAY_MS = 100;

export interface Route {
  /** The workflow's key. */
  run?: string;
  node?: string;
  /** An event index. If undefined, the current state is displayed. */
  at?: number;
  view?: 'timeline';
}

export type Navigate = (change: Route) => void;

export function buildHref(route: Route): string {
  return `#${toSearchParams({ ...route })}`;
}

/** Also removes the token from the URL, so that a copied link does not contain it. */
function readRoute(): Route {
  const { token, run, node, at = '', view } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const eventIndex = /^\d+$/.test(at) ? Number(at) : undefined;
  const route: Route = { run, node, at: eventIndex, view: view === 'timeline' ? view : undefined };
  if (token) storeToken(token);
  history.replaceState(null, '', buildHref(route));
  return route;
}

export function useRoute(): [Route, Navigate] {
  const [route, setRoute] = useState(readRoute);
  useEffect(() => {
    const handleHashChange = (): void => setRoute(readRoute());
    addEventListener('hashchange', handleHashChange);
    return (): void => removeEventListener('hashchange', handleHashChange);
  }, []);
  useEffect(() => {
    const timer = setTimeout(() => history.replaceState(null, '', buildHref(route)), WRITE_DELAY_MS);
    return (): void => clearTimeout(timer);
  }, [route]);
  return [route, (change): void => setRoute((currentRoute) => ({ ...currentRoute, ...change }))];
}
