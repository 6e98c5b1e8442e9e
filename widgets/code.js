// The rows of a pane: draws a view, keeps its marks up to date, and turns clicks and keys into selections.

import { counted, fill, h, keys } from "./dom.js";
import { heatMark, heatOf } from "./heat.js";
import { unlessOutdated } from "./library.js";
import { highlighted, marksOf, mentionsIn } from "./marks.js";
import { Scroller } from "./scroller.js";

const SIGNS = { "+": ["+", "tx-added"], "-": ["−", "tx-removed"], " ": [" ", "tx-same"] };
const TICKS = 150; // Places on the ruler beside the scroll bar.

export class Code {
  constructor(explorer, pane) {
    Object.assign(this, { explorer, pane, library: explorer.library });
    this.marks = new Map();
    this.hits = []; // The items that Previous and Next walk through.
    this.cursor = -1;
    this.scroller = new Scroller({
      tabindex: 0,
      role: "region",
      "aria-label": `${pane.name} code`,
      onclick: (event) => this.clicked(event),
      onkeydown: keys({
        ArrowUp: () => this.moveCursor(-1),
        ArrowDown: () => this.moveCursor(1),
        Enter: () => this.enter(),
        n: () => this.step(1),
        N: () => this.step(-1),
        Escape: () => explorer.select(null),
      }),
    });
    this.ruler = h("div.tx-ruler", { "aria-hidden": true });
    this.element = h("div.tx-code", {}, this.scroller.element, this.ruler);
  }

  /** `onready` is called when the rows are about to replace the old ones. */
  async show(view, top, onready) {
    this.view = view;
    this.cursor = -1;
    this.marks = new Map();
    this.earlierSelection = this.explorer.selection;
    const digits = Math.max(3, `${(view.pairs?.length ?? view.count) * 2}`.length);
    this.element.style.setProperty("--tx-digits", digits);
    await this.scroller.show(view.count, (index) => this.drawItem(view, index), top, onready);
    // Wrapped lines of context can push the first change far down.
    const change = this.scroller.row(view.changes?.[0]);
    if (change?.offsetTop > this.element.clientHeight / 3)
      this.scroller.element.scrollTop = change.offsetTop - 48;
    this.revealChange();
  }

  /** Brings the changed words of the change at the cursor, or of the first, into view. */
  revealChange() {
    const row = this.scroller.row(this.cursor < 0 ? this.view?.changes?.[0] : this.cursor);
    this.scroller.revealPart(row?.querySelector(".tx-word") ?? row?.nextSibling?.querySelector(".tx-word"));
  }

  /** Chooses the row with this line number, or the next that is shown. */
  async goToLine(number) {
    const { view } = this;
    let [low, high] = [0, view.count - 1];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if ((await this.library.row(view.key, middle)).number < number) low = middle + 1;
      else high = middle;
    }
    this.cursor = low;
    await this.choose({ key: view.key, row: low });
    await this.scroller.reveal(low);
  }

  async drawItem(view, index) {
    const { fold, cells } = view.item(index);
    if (fold) {
      const label = `Show ${counted(fold.stop - fold.start, "unchanged line")}`;
      return h("button.tx-fold", { type: "button", tabindex: -1, "data-item": index }, label);
    }
    const drawn = await Promise.all(
      cells.map((cell) => (cell ? this.drawCell(view, cell) : h("div.tx-cell.tx-absent"))),
    );
    return h("div.tx-row", { "data-item": index }, drawn);
  }

  async drawCell(view, cell) {
    const changed = cell.sign && cell.sign !== " ";
    const [row, { spans = [], ...abridged }] = await Promise.all([
      this.library.row(cell.key, cell.row),
      changed ? view.words(cell) : {},
    ]);
    const [sign, kind] = SIGNS[cell.sign] ?? [];
    const element = h(kind ? `div.tx-cell.${kind}` : "div.tx-cell");
    element.facts = { ...cell, ...row, ...abridged, sign, words: spans.map((span) => [...span, "tx-word"]) };
    this.paint(element);
    return element;
  }

  /** Redraws a cell only if its marks changed, which keeps the text that the user has selected. */
  paint(element) {
    const { key, row, number, tokens, sign, words } = element.facts;
    const { selection } = this.explorer;
    const marks = this.marks.get(key);
    element.classList.toggle("tx-linked", Boolean(marks?.linked.has(row)));
    element.classList.toggle("tx-current", selection?.key === key && selection.row === row);
    const spans = [...words, ...(marks?.spans.get(row) ?? [])];
    const notes = this.pane.notes(key, number);
    const heat = this.heat?.(key, row);
    const signature = JSON.stringify([spans, notes, heat]);
    if (element.signature === signature) return;
    element.signature = signature;
    const code = document.createElement("code");
    code.append(...highlighted(tokens, spans));
    code.style.setProperty("--tx-hang", `${Math.min(code.textContent.search(/\S|$/), 12) + 2}ch`);
    const [ends, below] = [true, false].map((atEnd) =>
      notes.filter(({ kind }) => (kind === "end") === atEnd),
    );
    code.append(...ends.map(({ text }) => h("span.tx-line-end", {}, text)));
    const gutter = h("span.tx-gutter", { "data-number": number, "data-sign": sign }, heat && heatMark(heat));
    fill(
      element,
      gutter,
      code,
      below.map(({ kind, text }) => h(`div.tx-note.tx-note-${kind}`, {}, h("span", {}, text))),
    );
  }

  /** Recomputes the marks. With `reveal`, scrolls to the first of them. */
  async mark({ reveal = false } = {}) {
    const { view } = this;
    if (!view) return;
    const request = (this.marking = {});
    const { selection } = this.explorer;
    const [heat, ...marks] = await Promise.all([
      heatOf(this.library, view.key, this.pane.variant),
      ...view.texts.map((key) => marksOf(this.library, key, selection, this.pane.search)),
    ]);
    if (request !== this.marking || view !== this.view) return;
    this.heat = heat;
    this.marks = new Map(view.texts.map((key, side) => [key, marks[side]]));
    // A diff that was opened after the last click walks through its changes, not that click's lines.
    const kinds = view.changes && selection === this.earlierSelection ? [] : ["mentioned", "linked"];
    this.kind = this.pane.search ? "found" : kinds.find((kind) => marks.some((side) => side[kind].size));
    if (this.kind && view.changes && (reveal || this.pane.search)) await this.unfoldMarked();
    this.hits = this.kind ? this.itemsWhere((cell) => this.isMarked(cell)) : (view.changes ?? []);
    for (const cell of this.scroller.element.querySelectorAll(".tx-cell:not(.tx-absent)")) this.paint(cell);
    const ticks = new Set(this.hits.map((index) => Math.floor((index / view.count) * TICKS)));
    fill(
      this.ruler,
      [...ticks].map((tick) => h("i", { style: `top: ${(100 * tick) / TICKS}%` })),
    );
    const moves = reveal && this.kind && this.hits.length > 0;
    if (moves) this.cursor = this.hits[0];
    this.pane.bars.drawStatus();
    if (moves) await this.scroller.reveal(this.cursor);
  }

  isMarked(cell) {
    return Boolean(cell && this.marks.get(cell.key)?.[this.kind].has(cell.row));
  }

  itemsWhere(test) {
    const items = [];
    for (let index = 0; index < this.view.count; index++)
      if (this.view.item(index).cells.some(test)) items.push(index);
    return items;
  }

  async unfoldMarked() {
    const { view } = this;
    const folds = view.items.filter(
      ({ fold }) => fold && view.hidden(fold).some((cell) => this.isMarked(cell)),
    );
    if (folds.length) await this.unfold(folds);
  }

  unfold(items) {
    const { view } = this;
    view.unfold(items.map((item) => item.fold));
    return this.scroller.show(view.count, (index) => this.drawItem(view, index), this.scroller.top);
  }

  /** Goes to the next or previous hit, round and round. */
  async step(direction) {
    const { hits, cursor } = this;
    if (!hits.length) return;
    const next =
      direction > 0 ? hits.find((index) => index > cursor) : hits.findLast((index) => index < cursor);
    this.cursor = next ?? hits.at(direction > 0 ? 0 : -1);
    this.pane.bars.drawStatus();
    await this.scroller.reveal(this.cursor);
    this.outline();
  }

  outline() {
    this.scroller.element.querySelector(".tx-cursor")?.classList.remove("tx-cursor");
    this.scroller.row(this.cursor)?.classList.add("tx-cursor");
    if (this.kind) this.scroller.revealPart(this.scroller.row(this.cursor)?.querySelector(".tx-found"));
    else this.revealChange();
  }

  clicked({ target }) {
    const item = target.closest("[data-item]");
    if (!item || !getSelection().isCollapsed) return;
    this.cursor = Number(item.dataset.item);
    const cell = target.closest(".tx-cell")?.facts;
    if (cell) this.choose(cell, target.column).catch(unlessOutdated);
    else this.enter();
  }

  async choose({ key, row }, column) {
    const mentions = column === undefined ? [] : await mentionsIn(this.library, key, row);
    const mention = mentions.find(([start, stop]) => start <= column && column < stop);
    this.scroller.element.querySelector(".tx-cursor")?.classList.remove("tx-cursor");
    await this.explorer.select({ pane: this.pane, key, row, mention });
  }

  async moveCursor(direction) {
    if (!this.view?.count) return;
    this.cursor =
      this.cursor < 0
        ? this.scroller.top
        : Math.max(0, Math.min(this.cursor + direction, this.view.count - 1));
    const cell = this.view.item(this.cursor).cells.findLast(Boolean);
    if (cell) this.choose(cell).catch(unlessOutdated);
    await this.scroller.reveal(this.cursor, { nearest: true });
    if (!cell) this.outline();
  }

  /** Opens the fold at the cursor, or chooses the row's next value. */
  async enter() {
    if (this.cursor < 0) return;
    const item = this.view.item(this.cursor);
    if (item.fold)
      return this.unfold([item])
        .then(() => this.mark())
        .catch(unlessOutdated);
    const cell = item.cells.findLast(Boolean);
    const mentions = await mentionsIn(this.library, cell.key, cell.row);
    const after = this.explorer.selection?.mention?.[0] ?? -1;
    await this.choose(cell, mentions.find(([start]) => start > after)?.[0]);
  }
}
