// Preact hooks for the clock, keyboard shortcuts and scrolling.
import type { RefObject } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';

export function useClock(isTicking: boolean): number {
  const [nowMs, setNowMs] = useState(Date.now);
  useEffect(() => {
    const timer = isTicking ? setInterval(() => setNowMs(Date.now()), 1000) : undefined;
    return (): void => clearInterval(timer);
  }, [isTicking]);
  return nowMs;
}

export function useDebounced<Value>(value: Value, delayMs: number): Value {
  const [debouncedValue, setDebouncedValue] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setDebouncedValue(value), delayMs);
    return (): void => clearTimeout(timer);
  }, [value, delayMs]);
  return debouncedValue;
}

/** Registers page-wide shortcuts, which are disabled while a search box or select has focus. */
export function useShortcuts(actions: Record<string, () => void>): void {
  const actionsRef = useRef(actions);
  actionsRef.current = actions;
  useLayoutEffect(() => {
    function handleKeyDown(event: KeyboardEvent): void {
      const isTyping = event.target instanceof Element && event.target.matches('input[type=search], select');
      const runAction = actionsRef.current[event.key];
      if (!runAction || isTyping || event.metaKey || event.ctrlKey !== event.altKey) return;
      event.preventDefault();
      runAction();
    }
    addEventListener('keydown', handleKeyDown);
    return (): void => removeEventListener('keydown', handleKeyDown);
  }, []);
}

export interface Viewport {
  left: number;
  top: number;
  width: number;
  height: number;
}

/** Tracks the visible part of a scroll container, for virtualized rendering. */
export function useViewport(): [RefObject<HTMLDivElement | null>, Viewport] {
  const scrollerRef = useRef<HTMLDivElement>(null);
  const [viewport, setViewport] = useState({ left: 0, top: 0, width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = scrollerRef.current;
    if (!element) return;
    const updateViewport = (): void =>
      setViewport({
        left: element.scrollLeft,
        top: element.scrollTop,
        width: element.clientWidth,
        height: element.clientHeight,
      });
    const observer = new ResizeObserver(updateViewport);
    observer.observe(element);
    element.addEventListener('scroll', updateViewport);
    updateViewport();
    return (): void => observer.disconnect();
  }, []);
  return [scrollerRef, viewport];
}
