// Go's sort is not stable, but its order of equal items is deterministic, and visible to users through `sortBy`.
// This is the same algorithm, pattern-defeating quicksort (Orson Peters, 2021), with the thresholds that Go chose.
import { chargeSteps } from '../budget.ts';

const INSERTION_SORT_LENGTH = 12;
const LONG_RANGE_LENGTH = 50;
const MAX_INSERTIONS = 5;
const NINTHER_COMPARISONS = 12;

export function sortPdq<Item>(items: Item[], isLess: (left: Item, right: Item) => boolean): void {
  new Sorter(items, isLess).sortRange(0, items.length, getBitLength(items.length));
}

function getBitLength(value: number): number {
  return 32 - Math.clz32(value);
}

/** Ranges include `start` and exclude `end`. */
class Sorter<Item> {
  private readonly items: Item[];
  private readonly isLess: (left: Item, right: Item) => boolean;

  constructor(items: Item[], isLess: (left: Item, right: Item) => boolean) {
    this.items = items;
    this.isLess = (left: Item, right: Item): boolean => {
      chargeSteps(4);
      return isLess(left, right);
    };
  }

  /** `retryLimit` bounds the unbalanced partitions. `wasStable`: the last one was balanced and swapped nothing. */
  sortRange(start: number, end: number, retryLimit: number, wasUnbalanced = false, wasStable = true): void {
    if (end - start <= INSERTION_SORT_LENGTH || retryLimit === 0) return this.sortStably(start, end);
    if (wasUnbalanced) this.breakPatterns(start, end);
    const nextLimit = retryLimit - Number(wasUnbalanced);
    const { pivot, isLikelySorted } = this.choosePivot(start, end);
    if (wasStable && isLikelySorted && this.tryInsertionSort(start, end)) return;

    const isRepeatedPivot = start > 0 && !this.isLessAt(start - 1, pivot);
    this.swapItems(start, pivot);
    const { boundary, hasSwapped } = this.partitionRange(start, end, isRepeatedPivot);
    if (isRepeatedPivot) return this.sortRange(boundary, end, nextLimit, wasUnbalanced, wasStable);
    this.swapItems(start, boundary - 1);
    const lowerRange: [number, number] = [start, boundary - 1];
    const upperRange: [number, number] = [boundary, end];
    const [lengthBelow, lengthFromPivot] = [boundary - 1 - start, end - boundary + 1];
    const [shorterRange, longerRange] =
      lengthBelow < lengthFromPivot ? [lowerRange, upperRange] : [upperRange, lowerRange];
    const isBalanced = Math.min(lengthBelow, lengthFromPivot) >= (end - start) >> 3;
    this.sortRange(...shorterRange, nextLimit);
    this.sortRange(...longerRange, nextLimit, !isBalanced, isBalanced && !hasSwapped);
  }

  private isLessAt(left: number, right: number): boolean {
    return this.isLess(this.items[left] as Item, this.items[right] as Item);
  }

  private swapItems(left: number, right: number): void {
    const item = this.items[left] as Item;
    this.items[left] = this.items[right] as Item;
    this.items[right] = item;
  }

  private sortStably(start: number, end: number): void {
    const compareItems = (left: Item, right: Item): number => (this.isLess(left, right) ? -1 : 1);
    const sortedItems = this.items.slice(start, end).sort(compareItems);
    for (const [offset, item] of sortedItems.entries()) this.items[start + offset] = item;
  }

  /** Moves the items below the pivot, or equal to it if `isInclusive`, between the pivot and `boundary`. */
  private partitionRange(pivot: number, end: number, isInclusive: boolean): { boundary: number; hasSwapped: boolean } {
    const isLow = (index: number): boolean =>
      isInclusive ? !this.isLessAt(pivot, index) : this.isLessAt(index, pivot);
    for (let [low, high, hasSwapped] = [pivot + 1, end - 1, false]; ; hasSwapped = true) {
      while (low <= high && isLow(low)) low++;
      while (low <= high && !isLow(high)) high--;
      if (low > high) return { boundary: low, hasSwapped };
      this.swapItems(low++, high--);
    }
  }

  /** Chooses a median of samples. A range whose samples all descend is reversed. */
  private choosePivot(start: number, end: number): { pivot: number; isLikelySorted: boolean } {
    let inversionCount = 0;
    const orderPair = (first: number, second: number): [number, number] => {
      if (!this.isLessAt(second, first)) return [first, second];
      inversionCount++;
      return [second, first];
    };
    const findMedian = (first: number, second: number, third: number): number => {
      const [low, high] = orderPair(first, second);
      return orderPair(low, orderPair(high, third)[0])[1];
    };
    const sampleQuartile = (quartile: number): number => {
      const index = start + ((end - start) >> 2) * quartile;
      return end - start < LONG_RANGE_LENGTH ? index : findMedian(index - 1, index, index + 1);
    };
    const pivot = findMedian(sampleQuartile(1), sampleQuartile(2), sampleQuartile(3));
    if (inversionCount < NINTHER_COMPARISONS) return { pivot, isLikelySorted: inversionCount === 0 };
    for (let low = start, high = end - 1; low < high; low++, high--) this.swapItems(low, high);
    return { pivot: start + end - 1 - pivot, isLikelySorted: true };
  }

  /** Returns true if at most MAX_INSERTIONS insertions sorted the range. */
  private tryInsertionSort(start: number, end: number): boolean {
    const isInverted = (index: number): boolean => this.isLessAt(index, index - 1);
    let scanIndex = start + 1;
    for (let insertionCount = 0; insertionCount < MAX_INSERTIONS; insertionCount++) {
      while (scanIndex < end && !isInverted(scanIndex)) scanIndex++;
      if (scanIndex === end) return true;
      if (end - start < LONG_RANGE_LENGTH) break;
      for (let index = scanIndex; index > start && isInverted(index); index--) this.swapItems(index, index - 1);
      for (let index = scanIndex + 1; index < end && isInverted(index); index++) this.swapItems(index, index - 1);
    }
    return false;
  }

  /** Swaps the three middle items with items chosen by a xorshift generator that is seeded with the length. */
  private breakPatterns(start: number, end: number): void {
    const length = end - start;
    let state = BigInt(length);
    for (const offset of [-1, 0, 1]) {
      state = BigInt.asUintN(64, state ^ (state << 13n));
      state ^= state >> 7n;
      state = BigInt.asUintN(64, state ^ (state << 17n));
      const randomOffset = Number(BigInt.asUintN(getBitLength(length), state)) % length;
      this.swapItems(start + (length >> 2) * 2 + offset, start + randomOffset);
    }
  }
}
