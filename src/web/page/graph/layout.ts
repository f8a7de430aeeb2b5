// Computes the graph's boxes and edges. Each expanded group is laid out separately, and is one box in its parent.
import { groupByRank } from '../model/ordering.ts';
import type { TreeItem } from '../model/tree.ts';
import { type Link, layOutLayers, layOutRows, type Placement, type Point, routeEdge, type Size } from './placement.ts';

export interface Box extends Point, Size {
  item: TreeItem;
  isExpanded: boolean;
  /** The number of members that do not fit in the grid. */
  omittedCount: number;
}

export interface Edge extends Link {
  points: Point[];
}

export interface Layout extends Size {
  /** A group precedes its members. */
  boxes: Box[];
  edges: Edge[];
}

export interface LayoutOptions {
  expanded: Set<string>;
  /** If a loop's items do not all fit, those with the lowest value are displayed. */
  getPriority(item: TreeItem): number;
}

const CARD_SIZE: Size = { width: 200, height: 54 };
const GAP = { x: 24, y: 46 };
const PADDING = { side: 16, header: 48, footer: 30 };
const GRID = { columns: 3, cells: 12, gap: { x: 12, y: 14 } };
/** The maximum number of members plus edges. Above it, dagre is too slow for interactive use. */
const MAX_DAGRE_ELEMENTS = 250;

/** If `root` has a single template, its enclosing box is omitted. */
export function computeLayout(root: TreeItem, options: LayoutOptions): Layout {
  const [firstMember, ...siblings] = root.members;
  const isSingleTemplate = firstMember?.kind === 'template' && firstMember.members.length > 0 && siblings.length === 0;
  return layOutGraph(isSingleTemplate ? firstMember : root, options);
}

function layOutItem(item: TreeItem, options: LayoutOptions): Layout {
  if (item.members.length === 0 || !options.expanded.has(item.name)) {
    return { ...CARD_SIZE, boxes: [{ item, x: 0, y: 0, ...CARD_SIZE, isExpanded: false, omittedCount: 0 }], edges: [] };
  }
  const innerLayout = isFanOut(item) ? layOutGrid(item, options) : layOutGraph(item, options);
  const omittedCount = isFanOut(item) ? Math.max(item.members.length - GRID.cells, 0) : 0;
  const width = innerLayout.width + 2 * PADDING.side;
  const height = innerLayout.height + PADDING.header + PADDING.side + (omittedCount > 0 ? PADDING.footer : 0);
  const { boxes, edges } = translateLayout(innerLayout, { x: PADDING.side, y: PADDING.header });
  const groupBox = { item, x: 0, y: 0, width, height, isExpanded: true, omittedCount };
  return { width, height, boxes: [groupBox, ...boxes], edges };
}

export function isFanOut({ kind }: TreeItem): boolean {
  return kind === 'loop' || kind === 'parallel';
}

function layOutGrid({ members }: TreeItem, options: LayoutOptions): Layout {
  const rankedEntries = members.map((item, index) => ({ item, index, priority: options.getPriority(item) }));
  const visibleEntries = rankedEntries.sort((a, b) => a.priority - b.priority).slice(0, GRID.cells);
  const cells = visibleEntries.sort((a, b) => a.index - b.index).map(({ item }) => item);
  const rows = Array.from({ length: Math.ceil(cells.length / GRID.columns) }, (_, row) =>
    cells.slice(row * GRID.columns, (row + 1) * GRID.columns),
  );
  const layouts = layOutItems(cells, options);
  return mergeLayouts(layouts, layOutRows(rows, layouts, GRID.gap), []);
}

function layOutGraph({ members }: TreeItem, options: LayoutOptions): Layout {
  const getEdgeSource = (item: TreeItem): TreeItem => (item.parent?.kind === 'parallel' ? item.parent : item);
  const layouts = layOutItems(members, options);
  const links = members.flatMap((to) => [...new Set(to.dependencies.map(getEdgeSource))].map((from) => ({ from, to })));
  const isSmall = members.length + links.length <= MAX_DAGRE_ELEMENTS;
  const placement = isSmall ? layOutLayers(links, layouts, GAP) : layOutRows(groupByRank(members), layouts, GAP);
  return mergeLayouts(layouts, placement, links);
}

function layOutItems(items: TreeItem[], options: LayoutOptions): Map<TreeItem, Layout> {
  return new Map(items.map((item) => [item, layOutItem(item, options)]));
}

function mergeLayouts(layouts: Map<TreeItem, Layout>, placement: Placement, links: Link[]): Layout {
  const { width, height, slots } = placement;
  const translatedLayouts = [...layouts].map(([item, layout]) =>
    translateLayout(layout, slots.get(item) ?? { x: 0, y: 0 }),
  );
  const edges = links.map((link) => ({ ...link, points: routeEdge(link, placement) }));
  const boxes = translatedLayouts.flatMap((layout) => layout.boxes);
  return { width, height, boxes, edges: [...edges, ...translatedLayouts.flatMap((layout) => layout.edges)] };
}

function translateLayout(layout: Layout, offset: Point): Layout {
  const translatePoint = <T extends Point>(point: T): T => ({ ...point, x: point.x + offset.x, y: point.y + offset.y });
  const edges = layout.edges.map((edge) => ({ ...edge, points: edge.points.map(translatePoint) }));
  return { ...layout, boxes: layout.boxes.map(translatePoint), edges };
}
