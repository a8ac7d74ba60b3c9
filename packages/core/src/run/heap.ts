/** A priority queue: the highest priority first, and equal ones in the order they came. */
export class Heap<T> {
  readonly #items: { value: T; priority: number; order: number }[] = [];
  #pushed = 0;

  get size(): number {
    return this.#items.length;
  }

  peek(): T | undefined {
    return this.#items[0]?.value;
  }

  push(value: T, priority: number): void {
    let index = this.#items.push({ value, priority, order: this.#pushed++ }) - 1;
    while (index > 0 && this.#raise(index)) index = (index - 1) >> 1;
  }

  pop(): T | undefined {
    const top = this.#items[0];
    const last = this.#items.pop();
    if (last && last !== top) {
      this.#items[0] = last;
      for (let child = 1; child < this.#items.length; child = 2 * child + 1) {
        if (this.#precedes(child + 1, child)) child++;
        if (!this.#raise(child)) break;
      }
    }
    return top?.value;
  }

  #precedes(first: number, second: number): boolean {
    const [a, b] = [this.#items[first], this.#items[second]];
    return !!a && !!b && (a.priority === b.priority ? a.order < b.order : a.priority > b.priority);
  }

  /** Swaps an item with its parent if it should come first. */
  #raise(index: number): boolean {
    const parent = (index - 1) >> 1;
    const [item, above] = [this.#items[index], this.#items[parent]];
    if (!item || !above || !this.#precedes(index, parent)) return false;
    this.#items[parent] = item;
    this.#items[index] = above;
    return true;
  }
}
