// A list of any length that draws only the blocks of rows near the viewport. Rows may differ in height.

import { h } from "./dom.js";
import { PAGE, unlessOutdated } from "./library.js";

const MARGIN = 300; // Pixels drawn beyond each edge.
const GUTTER = 48;

export class Scroller {
  constructor(attributes) {
    this.element = h("div.tx-scroller", { ...attributes, onscroll: () => this.update() });
    this.blocks = [];
    this.drawn = new Map(); // Block number to the promise of its rows.
    this.resizes = new ResizeObserver(() => this.update());
    this.resizes.observe(this.element);
  }

  /** Shows `count` items from item `top`. The old rows stay until the new ones are ready, so nothing flashes. */
  async show(count, drawItem, top = 0, onready = null) {
    const request = (this.request = { count, drawItem });
    top = Math.max(0, Math.min(top, count - 1));
    const first = Math.floor(top / PAGE);
    const rows = await this.rowsOf(first, request);
    if (request !== this.request) return;
    onready?.();
    this.shown = request;
    this.blocks = Array.from({ length: Math.ceil(count / PAGE) }, (_, block) => {
      const element = document.createElement("div");
      element.style.height = `calc(${Math.min(PAGE, count - block * PAGE)} * var(--tx-row))`;
      return element;
    });
    this.element.replaceChildren(h("div.tx-rows", {}, this.blocks));
    this.drawn = new Map(count ? [[first, Promise.resolve(this.place(first, rows))]] : []);
    this.element.scrollTop = top && this.row(top).offsetTop;
    this.update();
  }

  rowsOf(block, { count, drawItem }) {
    const length = Math.min(PAGE, count - block * PAGE);
    return Promise.all(Array.from({ length }, (_, offset) => drawItem(block * PAGE + offset)));
  }

  place(block, rows) {
    this.blocks[block].replaceChildren(...rows);
    this.blocks[block].style.height = "";
  }

  draw(block) {
    const drawn = this.drawn;
    if (!drawn.has(block)) {
      const placed = this.rowsOf(block, this.shown).then((rows) => {
        if (this.drawn.get(block) === placed) this.place(block, rows);
      }, unlessOutdated);
      drawn.set(block, placed);
    }
    return drawn.get(block);
  }

  blockAt(y) {
    let [low, high] = [0, this.blocks.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.blocks[middle].offsetTop <= y) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  update() {
    const { scrollTop, clientHeight } = this.element;
    if (!this.blocks.length || !clientHeight) return;
    const [first, last] = [this.blockAt(scrollTop - MARGIN), this.blockAt(scrollTop + clientHeight + MARGIN)];
    for (const block of this.drawn.keys()) {
      if ((block >= first - 1 && block <= last + 1) || block === this.wanted) continue;
      this.blocks[block].style.height = `${this.blocks[block].offsetHeight}px`;
      this.blocks[block].replaceChildren();
      this.drawn.delete(block);
    }
    for (let block = first; block <= last; block++) this.draw(block);
  }

  row(index) {
    return this.blocks[Math.floor(index / PAGE)]?.children[index % PAGE];
  }

  /** The first item in view. */
  get top() {
    const y = this.element.scrollTop;
    const block = this.blockAt(y);
    const offset = [...(this.blocks[block]?.children ?? [])].findIndex((row) => row.offsetTop >= y);
    return block * PAGE + Math.max(offset, 0);
  }

  /** Scrolls an item into view, without moving the page round it. */
  async reveal(index, { nearest = false } = {}) {
    const block = (this.wanted = Math.floor(index / PAGE));
    if (!this.blocks[block]) return;
    await this.draw(block);
    const row = this.row(index);
    if (!row) return;
    const { scrollTop, clientHeight } = this.element;
    const [above, below] = [
      scrollTop - row.offsetTop,
      row.offsetTop + row.offsetHeight - scrollTop - clientHeight,
    ];
    if (above <= 0 && below <= 0) return;
    const justInView = above > 0 ? row.offsetTop : scrollTop + below;
    this.element.scrollTop = nearest ? justInView : row.offsetTop - clientHeight / 4;
  }

  /** Scrolls to a part of a row that is out of view, along the line or within a row that wraps. */
  revealPart(part) {
    if (!part) return;
    const [frame, box] = [this.element, part].map((element) => element.getBoundingClientRect());
    if (box.left < frame.left + GUTTER || box.right > frame.right)
      this.element.scrollLeft += box.left - frame.left - frame.width / 2;
    if (box.bottom > frame.bottom) this.element.scrollTop += box.top - frame.top - frame.height / 2;
  }

  dispose() {
    this.resizes.disconnect();
  }
}
