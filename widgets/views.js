// What a pane lists: one text, or a diff of two. An item is a fold, or a row of one or two cells.

import { PAGE } from "./library.js";

const CONTEXT = 3;

export class TextView {
  static async open(library, key) {
    const { count } = await library.ask("page", key, 0);
    return Object.assign(new TextView(), { key, texts: [key], count });
  }

  item(row) {
    return { cells: [{ key: this.key, row }] };
  }
}

export class DiffView {
  static async open(library, before, after, split) {
    const { pairs, added, removed } = await library.ask("diff", before, after);
    const view = Object.assign(new DiffView(), { library, before, key: after, pairs, added, removed, split });
    view.texts = [before, after];
    view.unfolded = new Set();
    view.arrange();
    return view;
  }

  get count() {
    return this.items.length;
  }

  item(index) {
    return this.items[index];
  }

  /** A cell's changed words, as `spans` of [start, stop]. A long line also has shorter `tokens`. */
  async words({ pair, sign }) {
    const page = await this.library.ask("words", this.before, this.key, Math.floor(pair / PAGE));
    return page[pair]?.[sign === "-" ? 0 : 1] ?? {};
  }

  unfold(folds) {
    for (const fold of folds) this.unfolded.add(fold.start);
    this.arrange();
  }

  /** The cells that a fold hides. */
  hidden({ start, stop }) {
    return this.pairs.slice(start, stop).map(([, row]) => ({ key: this.key, row }));
  }

  arrange() {
    this.items = [];
    this.changes = []; // Where each run of changes starts.
    for (let start = 0, stop; start < this.pairs.length; start = stop) {
      const same = this.pairs[start][2];
      for (stop = start; stop < this.pairs.length && this.pairs[stop][2] === same; stop++);
      if (same) this.addUnchanged(start, stop);
      else this.addChanged(start, stop);
    }
  }

  cells(pair) {
    const [old, row, same] = this.pairs[pair];
    return [
      old === null ? null : { key: this.before, row: old, pair, sign: same ? " " : "-" },
      row === null ? null : { key: this.key, row, pair, sign: same ? " " : "+" },
    ];
  }

  addUnchanged(start, stop) {
    const fold = {
      start: start && start + CONTEXT,
      stop: stop === this.pairs.length ? stop : stop - CONTEXT,
    };
    const folds =
      fold.stop - fold.start > 2 && !this.unfolded.has(fold.start) && this.added + this.removed > 0;
    for (let pair = start; pair < stop; pair++) {
      if (folds && pair === fold.start) {
        this.items.push({ fold, cells: [] });
        pair = fold.stop - 1;
      } else {
        this.items.push({ cells: this.cells(pair).slice(this.split ? 0 : 1) });
      }
    }
  }

  addChanged(start, stop) {
    this.changes.push(this.items.length);
    const rows = Array.from({ length: stop - start }, (_, offset) => this.cells(start + offset));
    const sides = () =>
      [0, 1].flatMap((side) => rows.filter((cells) => cells[side]).map((cells) => [cells[side]]));
    for (const cells of this.split ? rows : sides()) this.items.push({ cells });
  }
}
