// One of the two panes: chooses a target, a stage or pass and a kind of view, and holds the tools for it.

import { Code } from "./code.js";
import { counted, fill, h, iconButton, keys, refill, select, tabList, tally } from "./dom.js";
import { Editor } from "./editor.js";
import { unlessOutdated } from "./library.js";
import { allSteps, fileName, locate, stagesOf, stageTitle } from "./variant.js";
import { DiffView, TextView } from "./views.js";

export class Pane {
  constructor(explorer, name, tabIndex) {
    Object.assign(this, { explorer, name, tabIndex, search: "" });
    // `mode` is "text", "diff" (against what came before) or "pin". A null `target` follows the toolbar's.
    this.choice = { target: null, stage: null, step: null, mode: "text", split: false, locations: false };
    this.wraps = { python: true, text: false, diff: true };
    this.code = new Code(explorer, this);
    this.editor = new Editor(explorer, () => this.update());
    this.tabs = h("div.tx-pane-tabs");
    this.bar = h("div.tx-pane-bar");
    this.searchBox = h("input.tx-input", {
      type: "search", placeholder: "Search", "aria-label": "Search text",
      oninput: () => this.find(this.searchBox.value),
      onkeydown: keys({ Enter: (event) => this.code.step(event.shiftKey ? -1 : 1), Escape: () => this.toggleSearch(false) }),
    });
    this.searchBar = h("div.tx-search", { hidden: true }, this.searchBox);
    this.message = h("div.tx-pane-message", { hidden: true });
    this.targetBox = h("span");
    this.status = h("span.tx-pane-status");
    const openSearch = () => this.toggleSearch(true);
    this.code.element.addEventListener("keydown", keys({ "/": openSearch, "Ctrl+f": openSearch }));
    this.footer = h("div.tx-pane-footer", {}, this.targetBox, this.status);
    const parts = [this.tabs, this.bar, this.searchBar, this.message, this.code.element, this.editor.element, this.footer];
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
    this.drawTarget();
    const { variant, choice, explorer } = this;
    if (!variant) return this.load((this.found = { pending: Boolean(explorer.state.busy || explorer.awaiting) }));
    const stages = this.settle(variant);
    const found = locate(variant, choice);
    const pinned = choice.mode === "pin" && choice.stage !== "python" && explorer.state.pin && locate(explorer.state.pin, choice);
    const against = { diff: found.before, pin: pinned?.text }[choice.mode];
    Object.assign(this, found.pending ? { found } : { found, against });
    const tabs = stages.map((id) => ({ id, label: stageTitle(id), note: this.tabNote(variant, id) }));
    const chooseStage = (stage) => this.choose({ stage, step: null, mode: choice.mode === "pin" ? "pin" : "text" });
    refill(this.tabs, [tabs, choice.stage], () => tabList(`${this.name} stage`, tabs, choice.stage, chooseStage));
    this.drawBar(variant);
    this.editor.update();
    this.element.classList.toggle("tx-editing", this.editor.isOpen);
    this.code.element.classList.toggle("tx-wrap", this.wrapped || Boolean(this.against && choice.split));
    this.load(found, against, pinned && !pinned.text && "The pinned variant has no such text to compare with.");
  }

  tabNote(variant, stage) {
    const statuses = variant.steps.filter((step) => step.stage === stage).map((step) => step.status);
    return ["failed", "pending", "skipped"].find((status) => statuses.includes(status));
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
    if (!key) return fill(this.status);
    try {
      const view = await (against ? DiffView.open(library, against, key, choice.split) : TextView.open(library, key));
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
      message = this.choice.mode === "pin" ? "The same as the pinned variant. Change anything to see a diff." : why;
    }
    fill(this.message, message).hidden = !message;
  }

  drawBar(variant) {
    const { choice, explorer, found, against } = this;
    const isIR = choice.stage !== "python";
    const steps = allSteps(variant).filter((step) => step.stage === choice.stage).map((step) => [step.id, `after ${step.title}`]);
    const modes = [["text", "IR"], ["diff", "Diff"], ...(explorer.state.pin ? [["pin", "vs pin"]] : [])];
    const editable = explorer.live && isIR && !choice.target && Boolean(found.step?.text) && !found.step.within && !found.step.fixed;
    const toggle = (glyph, label, pressed, onclick) => iconButton(glyph, label, onclick, { "aria-pressed": pressed });
    const mode = ([id, label]) =>
      h("button", { type: "button", "data-name": id, "aria-pressed": id === choice.mode, onclick: () => this.choose({ mode: id }) }, label);
    const facts = [choice, steps, modes, editable, Boolean(against), this.wrapped, this.searchBar.hidden, variant.file];
    refill(this.bar, facts, () => [
      isIR && select("Position", [[null, "end of stage"], ...steps], choice.step, (step) => this.choose({ step })),
      isIR && h("span.tx-segments", { role: "group", "aria-label": "View" }, modes.map(mode)),
      !isIR && h("span.tx-file", {}, variant.file),
      h("span.tx-spacer"),
      toggle("search", "Search", !this.searchBar.hidden, () => this.toggleSearch(this.searchBar.hidden)),
      against && toggle("split", "Split diff", choice.split, () => this.choose({ split: !choice.split })),
      toggle("wrap", "Wrap lines", this.wrapped, () => this.toggleWrap()),
      !against && isIR && explorer.live && toggle("locations", "Show locations", choice.locations, () => this.choose({ locations: !choice.locations })),
      editable && iconButton("edit", "Edit this IR", () => this.edit()),
    ]);
  }

  drawTarget() {
    const { explorer, choice } = this;
    const { target, targets } = explorer.state.variant;
    if (choice.target === target) choice.target = null;
    const others = (explorer.live ? targets : Object.keys(explorer.state.others)).filter((name) => name !== target);
    const choices = [[null, target], ...others.map((name) => [name, name])];
    refill(this.targetBox, [choices, choice.target, choice.widened], () => [
      select(`${this.name} target`, choices, choice.target, (name) => {
        this.choose({ target: name });
        explorer.compare();
      }),
      iconButton("copy", "Copy text", () => this.text().then((text) => explorer.copy(text))),
      iconButton("download", "Download", () => this.download()),
      iconButton("widen", "Widen this pane", () => this.choose({ widened: !choice.widened }), { "aria-pressed": Boolean(choice.widened) }),
    ]);
  }

  /** The footer: the view's size, and what Previous and Next walk through. */
  marked() {
    const { view, hits, kind, cursor } = this.code;
    const nouns = { found: ["match", "matches"], mentioned: ["mention"], linked: ["linked line"] };
    const position = hits.includes(cursor) && hits.length > 1 ? `${hits.indexOf(cursor) + 1} of ` : "";
    const walks = kind || hits.length > 0;
    const size = view.changes ? tally(view) : !walks && counted(view.count, "line");
    refill(this.status, [this.wanted, position, hits.length, kind], () => [
      size,
      walks && h("span.tx-hits", {}, position + counted(hits.length, ...(nouns[kind] ?? ["change"]))),
      walks && iconButton("up", "Previous", () => this.code.step(-1)),
      walks && iconButton("down", "Next", () => this.code.step(1)),
    ]);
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
    this.drawBar(this.variant);
    (open ? this.searchBox : this.code.scroller.element).focus();
    this.searchBox.select();
  }

  find(search) {
    this.search = search;
    this.code.mark({ reveal: Boolean(search) }).then(() => search && this.code.outline(), unlessOutdated);
  }

  /** What is on show: a unified diff, or the text with or without its locations. */
  async text() {
    const { view } = this.code;
    const { library } = this.explorer;
    return view.changes ? library.ask("patch", ...view.texts) : `${(await library.ask("lines", view.key)).join("\n")}\n`;
  }

  /** A download is the compiler's own text, whole, so that other tools can read it. */
  async download() {
    const { changes } = this.code.view;
    const text = await (changes ? this.text() : this.explorer.library.ask("text", this.found.text));
    const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
    h("a", { href, download: fileName(this.variant, this.choice) + (changes ? ".diff" : "") }).click();
    URL.revokeObjectURL(href);
  }

  async edit() {
    const { code, found } = this;
    const cell = code.view?.item(Math.max(code.cursor, code.scroller.top))?.cells.findLast(Boolean);
    const line = cell ? (await this.explorer.library.row(cell.key, cell.row)).number : 1;
    await this.editor.open(found.step, line);
  }
}
