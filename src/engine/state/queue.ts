// A FIFO queue as plain data. `Array.shift` would copy a long array on each call.

export interface Queue<Item> {
  items: Item[];
  /** The index of the next item to dequeue. */
  head: number;
}

export function createQueue<Item>(): Queue<Item> {
  return { items: [], head: 0 };
}

export function getQueueLength({ items, head }: Queue<unknown>): number {
  return items.length - head;
}

export function enqueueItem<Item>(queue: Queue<Item>, item: Item): void {
  queue.items.push(item);
}

export function dequeueItem<Item>(queue: Queue<Item>): Item | undefined {
  const item = queue.items[queue.head++];
  if (queue.head * 2 >= queue.items.length) {
    queue.items = queue.items.slice(queue.head);
    queue.head = 0;
  }
  return item;
}
