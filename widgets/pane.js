// One of the two panes: chooses a target, a stage or pass and a kind of view, and loads it.

import { Code } from "./code.js";
import { fill, h, keys } from "./dom.js";
import { Editor } from "./editor.js";
import { unlessOutdated } from "./library.js";
import { PaneBars } from "./pane_bars.js";
import { allSteps, locate, stagesOf } from "./variant.js";
import { DiffView, TextView } from "./views.js";

export class Pane {
  constructor(explorer, name, tabIndex) {
    Object.assign(this, { explorer, name, tabIndex, search: "" });
    // `mode` is "text", "diff" (against what came before) or "pin". A null `target` follows the toolbar's.
    this.choice = { target: null, stage: null, step: null, mode: "text", split: false, locations: false };
    this.wraps = { python: true, text: false, diff: true };
    this.code = new Code(explorer, this);
    this.editor = new Editor(explorer, () => this.update());
    this.bars = new PaneBars(explorer, this);
    this.searchBox = h("input.tx-input", {
      type: "search",
      placeholder: "Search",
      "aria-label": "Search text",
      oninput: () => this.find(this.searchBox.value),
      onkeydown: keys({
        Enter: (event) => this.code.step(event.shiftKey ? -1 : 1),
        Escape: () => this.toggleSearch(false),
      }),
    });
    this.searchBar = h("div.tx-search", { hidden: true }, this.searchBox);
    this.message = h("div.tx-pane-message", { hidden: true });
    const openSearch = () => this.toggleSearch(true);
    this.code.element.addEventListener("keydown", keys({ "/": openSearch, "Ctrl+f": openSearch }));
    const { tabs, bar, footer } = this.bars;
    const parts = [tabs, bar, this.searchBar, this.message, this.code.element, this.editor.element, footer];
    this.element = h("section.tx-pane", { "aria-label": `${name} pane` }, parts);
  }

  get variant() {
    const { state } = this.explorer;
    return this.choice.target ? state.others[this.choice.target] : state.variant;
  }

  choose(change) {
    Object.assign(this.choice, change);
    this.editor.close();
    this.explorer.update();
  }

  /** Moves a choice that no longer exists, as after a change of target, to the nearest that does. */
  settle(variant) {
    const { choice } = this;
    const stages = [...(variant.python ? ["python"] : []), ...stagesOf(variant)];
    if (!variant.steps.length && this.tabIndex >= stages.length) return stages;
    if (!stages.includes(choice.stage)) choice.stage = stages[this.tabIndex] ?? stages.at(-1);
    const step = allSteps(variant).find((step) => step.id === choice.step);
    Object.assign(choice, step ? { stage: step.stage } : { step: null });
    if (choice.mode === "pin" && !this.explorer.state.pin && !this.explorer.awaiting) choice.mode = "text";
    this.tabIndex = stages.indexOf(choice.stage);
    return stages;
  }

  update() {
    if (this.choice.target === this.explorer.state.variant.target) this.choice.target = null;
    this.bars.drawFooter();
    const { variant, choice, explorer } = this;
    if (!variant)
      return this.load((this.found = { pending: Boolean(explorer.state.busy || explorer.awaiting) }));
    const stages = this.settle(variant);
    const found = locate(variant, choice);
    const pinned =
      choice.mode === "pin" &&
      choice.stage !== "python" &&
      explorer.state.pin &&
      locate(explorer.state.pin, choice);
    const against = { diff: found.before, pin: pinned?.text }[choice.mode];
    Object.assign(this, found.pending ? { found } : { found, against });
    this.bars.update(variant, stages);
    this.editor.update();
    this.element.classList.toggle("tx-editing", this.editor.isOpen);
    this.code.element.classList.toggle("tx-wrap", this.wrapped || Boolean(this.against && choice.split));
    this.load(
      found,
      against,
      pinned && !pinned.text && "The pinned variant has no such text to compare with.",
    );
  }

  get kind() {
    return this.choice.stage === "python" ? "python" : this.against ? "diff" : "text";
  }

  get wrapped() {
    return this.wraps[this.kind];
  }

  /** Whether it takes the other pane's room too, as a split diff needs. */
  get wide() {
    return Boolean(this.choice.widened || (this.choice.split && this.against));
  }

  load({ text, pending, failed, step }, against, remark) {
    const { choice, explorer } = this;
    this.element.setAttribute("aria-busy", Boolean(pending || this.loading));
    if (pending) return;
    if (failed) remark = `${step.name} failed. This is the text that it was given.`;
    if (!text) remark = explorer.state.busy ? "" : "Not reached: the compile stopped before this.";
    this.remark = remark;
    const key = text && choice.locations && !against && choice.stage !== "python" ? `${text}+` : text;
    const wanted = JSON.stringify([key, against, against && choice.split]);
    if (wanted !== this.wanted) this.open(wanted, key, against).catch(unlessOutdated);
    else if (!this.loading) this.code.mark().catch(unlessOutdated);
    this.code.element.hidden = !text;
    this.drawMessage();
  }

  async open(wanted, key, against) {
    const { choice, code } = this;
    const { library } = this.explorer;
    Object.assign(this, { wanted, loading: Boolean(key) });
    this.element.setAttribute("aria-busy", this.loading);
    if (!key) return this.bars.drawStatus();
    try {
      const view = await (against
        ? DiffView.open(library, against, key, choice.split)
        : TextView.open(library, key));
      if (wanted !== this.wanted) return;
      const place = JSON.stringify([choice.target, choice.stage, Boolean(against)]);
      const stays = place === this.place && !against; // A toggle or the next pass keeps the reader's place.
      await code.show(view, stays ? code.scroller.top : 0);
      if (wanted !== this.wanted) return;
      if (!stays) code.scroller.element.scrollLeft = 0;
      Object.assign(this, { place, loading: false });
      this.element.setAttribute("aria-busy", Boolean(this.found.pending));
      this.drawMessage();
      await code.mark({ reveal: !stays && !against });
    } catch (error) {
      if (wanted === this.wanted) Object.assign(this, { wanted: null, loading: false });
      throw error;
    }
  }

  drawMessage() {
    const { view } = this.code;
    const { step } = this.found;
    let message = this.remark;
    if (!message && !this.loading && view?.changes?.length === 0) {
      const why = step.enabled === false && this.choice.step ? `${step.name} is off.` : "No changes.";
      message =
        this.choice.mode === "pin" ? "The same as the pinned variant. Change anything to see a diff." : why;
    }
    fill(this.message, message).hidden = !message;
  }

  /** Remarks shown under a line, such as the compile's error. */
  notes(key, number) {
    return this.variant?.annotations[key.replace("+", "")]?.[number] ?? [];
  }

  toggleWrap() {
    this.wraps[this.kind] = !this.wrapped;
    this.update();
  }

  toggleSearch(open) {
    this.searchBar.hidden = !open;
    this.find(open ? this.searchBox.value : "");
    this.update();
    (open ? this.searchBox : this.code.scroller.element).focus();
    this.searchBox.select();
  }

  find(search) {
    this.search = search;
    this.code.mark({ reveal: Boolean(search) }).then(() => search && this.code.outline(), unlessOutdated);
  }

  async edit() {
    const { code, found } = this;
    const cell = code.view?.item(Math.max(code.cursor, code.scroller.top))?.cells.findLast(Boolean);
    const line = cell ? (await this.explorer.library.row(cell.key, cell.row)).number : 1;
    await this.editor.open(found.step, line);
  }
}
