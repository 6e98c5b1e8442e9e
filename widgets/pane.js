// One of the two panes: chooses a target, a stage or pass and a kind of view.

import { Code } from "./code.js";
import { h, keys } from "./dom.js";
import { Editor } from "./editor.js";
import { unlessOutdated } from "./library.js";
import { Loader } from "./loader.js";
import { PaneBars } from "./pane_bars.js";
import { allSteps, locate, pinTitle, stagesOf } from "./variant.js";

export class Pane {
  constructor(explorer, name, tabIndex, layout = {}) {
    Object.assign(this, { explorer, name, tabIndex: layout.tabIndex ?? tabIndex, search: "" });
    // `mode` is "text", "diff" (against what came before), "pin" or "previous" (run of the cell).
    // A null `target` follows the toolbar's.
    this.choice = { target: null, stage: null, step: null, mode: "text", split: false, locations: false };
    Object.assign(this.choice, layout.choice);
    this.wraps = { python: true, text: false, diff: true, ...layout.wraps };
    this.code = new Code(explorer, this);
    this.loader = new Loader(this, layout.top);
    this.editor = new Editor(explorer, layout.editing);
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
    const openSearch = () => this.toggleSearch(true);
    this.code.element.addEventListener("keydown", keys({ "/": openSearch, "Ctrl+f": openSearch }));
    const { tabs, bar, footer } = this.bars;
    const parts = [
      tabs,
      bar,
      this.searchBar,
      this.loader.message,
      this.code.element,
      this.editor.element,
      footer,
    ];
    this.element = h("section.tx-pane", { "aria-label": `${name} pane` }, parts);
  }

  get variant() {
    const { state } = this.explorer;
    return this.choice.target ? state.others[this.choice.target] : state.variant;
  }

  get layout() {
    const { choice, wraps, tabIndex, loader } = this;
    return { choice, wraps, tabIndex, top: loader.top, editing: this.editor.step };
  }

  get comparesVariants() {
    return this.choice.mode === "pin" || this.choice.mode === "previous";
  }

  /** A draft stays with its step, and is there again on coming back. */
  choose(change) {
    Object.assign(this.choice, change);
    this.editor.leave();
    const step = this.variant && !this.choice.target && locate(this.variant, this.choice).step?.id;
    if (this.choice.stage !== "python" && !this.comparesVariants && this.explorer.drafts.has(step))
      this.editor.resume(step);
    this.explorer.update();
  }

  resume(step) {
    this.explorer.showStep(step);
    this.editor.resume(step);
    this.explorer.update();
  }

  compareWith(mode) {
    const stage =
      this.choice.stage === "python" ? stagesOf(this.explorer.state.variant)[0] : this.choice.stage;
    this.choose({ mode, stage, ...(mode === "previous" && { target: null }) });
  }

  /** Moves a choice that no longer exists, as after a change of target, to the nearest that does. */
  settle(variant) {
    const { choice } = this;
    const { pin, history } = this.explorer.state;
    const stages = [...(variant.python ? ["python"] : []), ...stagesOf(variant)];
    // With no steps yet, or none because of a typo in the Python, the choice waits for them.
    if (!variant.steps.length && (choice.stage || this.tabIndex >= stages.length)) return stages;
    if (!stages.includes(choice.stage)) choice.stage = stages[this.tabIndex] ?? stages.at(-1);
    const step = allSteps(variant).find((step) => step.id === choice.step);
    Object.assign(choice, step ? { stage: step.stage } : { step: null });
    if ({ pin: !pin, previous: !history.hasPrevious || choice.target }[choice.mode]) choice.mode = "text";
    this.tabIndex = stages.indexOf(choice.stage);
    return stages;
  }

  update() {
    const { choice, explorer } = this;
    if (choice.target === explorer.state.variant.target) choice.target = null;
    this.bars.drawFooter();
    this.editor.update();
    this.element.classList.toggle("tx-editing", Boolean(this.editor.step));
    const { variant } = this;
    // A target that has just been chosen is asked for at the end of this update.
    const asking = explorer.busy || `${explorer.others}` !== explorer.compared;
    if (!variant) return this.loader.load((this.found = { pending: asking }));
    const stages = this.settle(variant);
    let found =
      variant.steps.length || choice.stage === "python"
        ? locate(variant, choice)
        : { pending: explorer.busy };
    let [against, remark] = [choice.mode === "diff" ? found.before : undefined, null];
    if (this.comparesVariants && choice.stage !== "python") {
      const other = choice.mode === "pin" ? explorer.state.pin : explorer.state.others.previous;
      const there = other ? locate(other, choice) : { pending: asking };
      if (there.pending) found = { ...found, pending: true };
      [against, remark] = this.comparison(variant, other, there.text);
    }
    Object.assign(this, found.pending ? { found } : { found, against });
    this.bars.update(variant, stages);
    this.code.element.classList.toggle("tx-wrap", this.wrapped || Boolean(this.against && choice.split));
    this.loader.load(found, against, remark);
  }

  /** The text to compare with, if there is one that makes sense, and the words that say what it is. */
  comparison(variant, other, text) {
    const what =
      this.choice.mode === "pin" ? `the pinned ${pinTitle(this.explorer.state)}` : "the previous run";
    const pair = `${other?.name} ${variant.name}`;
    if (other && other.name !== variant.name && pair !== this.allowedPair)
      return [undefined, { text: `The pin is another kernel: ${pinTitle(this.explorer.state)}.`, pair }];
    return text ? [text, { what }] : [undefined, { text: `Not compared: there is no such text in ${what}.` }];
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

  /** Remarks shown under a line, such as the compile's error. */
  notes(key, number) {
    const notes = this.variant?.annotations[key.replace("+", "")]?.[number] ?? [];
    return notes.filter(({ tool }) => !tool || this.explorer.tools.chosen === tool);
  }

  toggleWrap() {
    this.wraps[this.kind] = !this.wrapped;
    this.explorer.update();
    this.code.revealChange();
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
