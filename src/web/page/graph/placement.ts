// Positions the members of one group in rows, and routes the edges between them.
import { Graph, layout } from '@dagrejs/dagre';
import type { TreeItem } from '../model/tree.ts';

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

export interface Link {
  from: TreeItem;
  to: TreeItem;
}

/** A box is top-aligned in its row. `rowHeight` is the height of the row's tallest box. */
interface Slot extends Point, Size {
  rowHeight: number;
}

export interface Placement extends Size {
  slots: Map<TreeItem, Slot>;
  /** The points where an edge crosses the rows between its endpoints. */
  waypoints?: Map<Link, Point[]>;
}

export function layOutLayers(links: Link[], sizes: Map<TreeItem, Size>, gap: Point): Placement {
  const graph = new Graph().setGraph({ nodesep: gap.x, edgesep: gap.x, ranksep: gap.y });
  // Item names are user input, and dagre uses its keys as properties of plain objects.
  const keys = new Map([...sizes.keys()].map((item, index) => [item, `node${index}`]));
  const getKey = (item: TreeItem): string => keys.get(item) ?? '';
  for (const [item, { width, height }] of sizes) graph.setNode(getKey(item), { width, height });
  for (const { from, to } of links) graph.setEdge(getKey(from), getKey(to), {});
  layout(graph);

  // The bounds that dagre reports exclude edges routed outside the nodes.
  const edgeXs = graph.edges().flatMap((edge) => graph.edge(edge).points.map(({ x }: Point) => x));
  const { width = 0, height = 0 } = graph.graph();
  const [left, right] = [Math.min(0, ...edgeXs), Math.max(width, ...edgeXs)];

  const centers = [...sizes.keys()].map((item): [TreeItem, Point & Size] => [item, graph.node(getKey(item))]);
  const rowHeights = new Map<number, number>();
  for (const [, { y, height }] of centers) rowHeights.set(y, Math.max(rowHeights.get(y) ?? 0, height));
  const slots = centers.map(([item, { x, y, width, height }]): [TreeItem, Slot] => {
    const rowHeight = rowHeights.get(y) ?? height;
    return [item, { x: x - left - width / 2, y: y - rowHeight / 2, width, height, rowHeight }];
  });

  function getRowCrossing({ x, y }: Point): Point[] {
    const rowHeight = rowHeights.get(y);
    return rowHeight ? [-0.5, 0.5].map((side) => ({ x: x - left, y: y + side * rowHeight })) : [];
  }
  const waypoints = links.map((link): [Link, Point[]] => {
    const { points } = graph.edge(getKey(link.from), getKey(link.to));
    return [link, points.slice(1, -1).flatMap(getRowCrossing)];
  });
  return { width: right - left, height, slots: new Map(slots), waypoints: new Map(waypoints) };
}

/** Centers each row. */
export function layOutRows(rows: TreeItem[][], sizes: Map<TreeItem, Size>, gap: Point): Placement {
  const getSize = (item: TreeItem): Size => sizes.get(item) ?? { width: 0, height: 0 };
  const getRowWidth = (row: TreeItem[]): number => row.reduce((sum, item) => sum + getSize(item).width + gap.x, -gap.x);
  const totalWidth = rows.reduce((maxWidth, row) => Math.max(maxWidth, getRowWidth(row)), 0);
  const slots = new Map<TreeItem, Slot>();
  let y = 0;
  for (const row of rows) {
    const rowHeight = Math.max(...row.map((item) => getSize(item).height));
    let x = (totalWidth - getRowWidth(row)) / 2;
    for (const item of row) {
      const { width, height } = getSize(item);
      slots.set(item, { x, y, width, height, rowHeight });
      x += width + gap.x;
    }
    y += rowHeight + gap.y;
  }
  return { width: totalWidth, height: y - gap.y, slots };
}

/** An edge moves horizontally only between rows, so that it crosses no box next to its endpoints. */
export function routeEdge(link: Link, { slots, waypoints }: Placement): Point[] {
  const [from, to] = [slots.get(link.from), slots.get(link.to)];
  if (!from || !to) return [];
  const exitPoints = [...new Set([from.height, from.rowHeight])].map((dy) => ({
    x: from.x + from.width / 2,
    y: from.y + dy,
  }));
  return [...exitPoints, ...(waypoints?.get(link) ?? []), { x: to.x + to.width / 2, y: to.y }];
}
