// Edits the IR after a step. The text is a draft, which the explorer keeps until it is applied or discarded.

import { button, fill, h, keys, link } from "./dom.js";
import { allSteps } from "./variant.js";

const KEEP_AFTER = 500; // Milliseconds of no typing.

export class Editor {
  constructor(explorer, step) {
    this.explorer = explorer;
    this.numbers = h("pre.tx-editor-numbers", { "aria-hidden": true });
    this.box = h("textarea", {
      "aria-label": "IR to edit",
      spellcheck: "false",
      wrap: "off",
      "data-lm-suppress-shortcuts": "true", // Or an older JupyterLab takes Shift+Enter first.
      oninput: () => this.typed(),
      onblur: () => explorer.keepLayout(),
      onscroll: () => (this.numbers.scrollTop = this.box.scrollTop),
      onkeydown: keys({ "Ctrl+Enter": () => this.apply(), "Shift+Enter": () => this.apply() }),
    });
    this.title = h("span.tx-file");
    this.problem = h("div.tx-editor-problem", { role: "alert", hidden: true });
    const primary = { class: "tx-button tx-primary", title: "Shift+Enter" };
    this.applyButton = button("Apply", () => this.apply(), primary);
    const discard = button("Discard", () => this.finish(this.step));
    const bar = h("div.tx-pane-bar", {}, this.title, h("span.tx-spacer"), discard, this.applyButton);
    this.element = h(
      "div.tx-editor",
      { hidden: true },
      bar,
      h("div.tx-editor-text", {}, this.numbers, this.box),
      this.problem,
    );
    this.step = null; // The id of the step whose draft is open.
    if (explorer.drafts.has(step)) this.resume(step);
  }

  get draft() {
    return this.explorer.drafts.get(this.step);
  }

  async open({ id, text: key }, line) {
    const { explorer } = this;
    if (!explorer.drafts.has(id)) {
      const text = await explorer.library.ask("text", key);
      explorer.drafts.set(id, { text, original: text });
    }
    this.resume(id);
    explorer.update();
    this.goTo(line, false);
  }

  resume(step) {
    for (const { editor } of this.explorer.panes ?? []) if (editor.step === step) editor.step = null;
    this.step = step;
    this.box.value = this.draft.text;
    this.problem.hidden = true;
    this.number();
  }

  /** Closes, and keeps the draft if anything was typed. */
  leave() {
    if (this.draft?.text === this.draft?.original) this.explorer.drafts.delete(this.step);
    this.step = null;
  }

  finish(step) {
    this.explorer.drafts.delete(step);
    this.explorer.update();
  }

  update() {
    if (!this.draft) this.step = null;
    const step = allSteps(this.explorer.state.variant).find(({ id }) => id === this.step);
    this.title.textContent = `Editing after ${step?.title ?? this.step}`;
    this.applyButton.disabled = !this.explorer.live;
    this.element.hidden = !this.step;
  }

  typed() {
    this.draft.text = this.box.value;
    this.number();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.explorer.keepLayout(), KEEP_AFTER);
  }

  number() {
    this.numbers.textContent = this.box.value
      .split("\n")
      .map((_, index) => index + 1)
      .join("\n");
  }

  goTo(line, selected) {
    const lines = this.box.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
    this.box.setSelectionRange(start, start + (selected ? (lines[line - 1]?.length ?? 0) : 0));
    this.box.focus({ preventScroll: true });
    this.box.scrollTo(0, (line - 4) * parseFloat(getComputedStyle(this.box).lineHeight));
  }

  /** Closes if the edit is taken, or else says why not, at its line. */
  async apply(redo = false) {
    const { explorer, step, draft } = this;
    const sent = { step, ...draft, redo };
    const { refusal, line, outdated, lost } = await explorer.send("edit", sent, { quiet: true });
    if (lost) return;
    if (!refusal) {
      draft.original = redo ? draft.original : sent.text;
      if (draft.text === sent.text) this.finish(step); // Or else more has been typed since.
    } else if (step !== this.step) {
      explorer.banners.answer({ refusal });
    } else {
      fill(this.problem, refusal, outdated && link("Redo it there", () => this.apply(true))).hidden = false;
      if (line) this.goTo(line, true);
    }
  }
}
