import { Maximize, ZoomIn, ZoomOut } from 'lucide-preact';
import type { TargetedPointerEvent, VNode } from 'preact';
import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { DISPLAY_PHASES } from '../components/phase.tsx';
import { ToolButton } from '../components/tool-button.tsx';
import { useShortcuts, useViewport } from '../hooks.ts';
import { getAncestry, type TreeItem } from '../model/tree.ts';
import { getDisplayPhase, type ViewModel } from '../view-model.ts';
import { Card, Group } from './cards.tsx';
import { computeLayout, type Edge } from './layout.ts';
import type { Point, Size } from './placement.ts';

const MARGIN = 28;
/** Boxes within this distance of the viewport are also rendered, for smooth scrolling and Tab navigation. */
const OVERSCAN = 400;
const ZOOM = { min: 0.15, minLegible: 0.8, max: 2, step: 1.25 };

export function GraphView({ model }: { model: ViewModel }): VNode {
  const { tree, expanded, selected, latestFrame } = model;
  // Depends on `latestFrame.states`, not on `latestFrame`, so that a clock tick does not recompute the layout.
  const layout = useMemo(() => {
    const selectedPath = new Set(getAncestry(selected));
    const getPriority = (item: TreeItem): number =>
      selectedPath.has(item) ? -1 : DISPLAY_PHASES.indexOf(getDisplayPhase(item, latestFrame));
    return computeLayout(tree.root, { expanded, getPriority });
  }, [tree, expanded, selected, latestFrame.states]);

  const [scrollerRef, viewport] = useViewport();
  const [manualZoom, setZoom] = useState<number>();
  const widthFitZoom = Math.min((viewport.width - 2 * MARGIN) / layout.width, 1);
  const fitZoom = Math.min((viewport.height - 2 * MARGIN) / layout.height, widthFitZoom);
  // A graph that would be illegible if scaled to its full height is scrolled instead.
  const zoom = manualZoom ?? Math.max(fitZoom < ZOOM.minLegible ? widthFitZoom : fitZoom, ZOOM.minLegible);
  const applyZoom = (value: number): void => setZoom(Math.min(Math.max(value, ZOOM.min), ZOOM.max));
  const zoomIn = (): void => applyZoom(zoom * ZOOM.step);
  const zoomOut = (): void => applyZoom(zoom / ZOOM.step);
  const zoomToFit = (): void => applyZoom(fitZoom);
  useShortcuts({ '+': zoomIn, '=': zoomIn, '-': zoomOut, '0': zoomToFit });

  const origin = {
    x: Math.max(Math.round((viewport.width - layout.width * zoom) / 2), MARGIN),
    y: Math.max(Math.round((viewport.height - layout.height * zoom) / 2), MARGIN),
  };
  function isInViewport({ x, y, width, height }: Point & Size, margin: number): boolean {
    const [left, top] = [origin.x + x * zoom - viewport.left, origin.y + y * zoom - viewport.top];
    return (
      left < viewport.width + margin &&
      left + width * zoom > -margin &&
      top < viewport.height + margin &&
      top + height * zoom > -margin
    );
  }

  // Scroll only when the selection or zoom changes: a live update must not reset the user's scroll position.
  useLayoutEffect(() => {
    const box = layout.boxes.find(({ item }) => item === selected) ?? layout.boxes[0];
    if (!box || viewport.width === 0) return;
    const anchor = { x: box.x + box.width / 2, y: box.y + MARGIN, width: 0, height: 0 };
    if (isInViewport(anchor, -MARGIN)) return;
    scrollerRef.current?.scrollTo(
      origin.x + anchor.x * zoom - viewport.width / 2,
      origin.y + anchor.y * zoom - viewport.height / 2,
    );
  }, [selected?.name, zoom, viewport.width === 0]);

  const boxes = layout.boxes.filter((box) => isInViewport(box, OVERSCAN));
  const edges = layout.edges.filter(({ points }) => isInViewport(computeBounds(points), OVERSCAN));
  const canvasWidth = origin.x + layout.width * zoom + MARGIN;
  const canvasHeight = origin.y + layout.height * zoom + MARGIN;
  return (
    <div class="graph">
      <div class="scroller" ref={scrollerRef} onPointerMove={handleDrag}>
        <div class="canvas" style={{ width: `${canvasWidth}px`, height: `${canvasHeight}px` }}>
          <div class="content" style={{ transform: `translate(${origin.x}px, ${origin.y}px) scale(${zoom})` }}>
            {boxes.map((box) => {
              const BoxView = box.isExpanded ? Group : Card;
              return <BoxView key={box.item.name} box={box} model={model} />;
            })}
            <Edges edges={edges} model={model} />
          </div>
        </div>
      </div>
      <div class="zoom-controls">
        <ToolButton icon={ZoomIn} label="Zoom in" shortcut="+" onClick={zoomIn} />
        <ToolButton icon={ZoomOut} label="Zoom out" shortcut="-" onClick={zoomOut} />
        <ToolButton icon={Maximize} label="Zoom to fit" shortcut="0" onClick={zoomToFit} />
      </div>
    </div>
  );
}

function handleDrag(event: TargetedPointerEvent<HTMLElement>): void {
  const { buttons, pointerType, currentTarget, movementX, movementY } = event;
  if (buttons === 1 && pointerType === 'mouse') currentTarget.scrollBy(-movementX, -movementY);
}

function Edges({ edges, model: { frame, selected } }: { edges: Edge[]; model: ViewModel }): VNode {
  return (
    <svg class="edges" aria-hidden="true">
      {edges.map(({ from, to, points }) => (
        <path
          key={`${from.name} ${to.name}`}
          d={buildSvgPath(points)}
          data-reached={frame.states.has(to)}
          data-selected={from === selected || to === selected}
        />
      ))}
    </svg>
  );
}

function computeBounds(points: Point[]): Point & Size {
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

/** Returns curves that are vertical at each of `points`, followed by an arrowhead. */
function buildSvgPath(points: Point[]): string {
  const curves = points.map(({ x, y }, index) => {
    const previousPoint = points[index - 1];
    if (!previousPoint) return `M${x},${y}`;
    const endY = index === points.length - 1 ? y - 7 : y;
    const middleY = (previousPoint.y + endY) / 2;
    return `C${previousPoint.x},${middleY + 6} ${x},${middleY - 6} ${x},${endY}`;
  });
  return `${curves.join('')}v6m-3.5,-4l3.5,4l3.5,-4`;
}
