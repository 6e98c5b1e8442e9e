// Edits the IR after a step. The text stays in the editor until it has been accepted.

import { button, fill, h, keys } from "./dom.js";

export class Editor {
  constructor(explorer, onchange) {
    Object.assign(this, { explorer, onchange });
    this.numbers = h("pre.tx-editor-numbers", { "aria-hidden": true });
    this.box = h("textarea", {
      "aria-label": "IR to edit",
      spellcheck: "false",
      wrap: "off",
      oninput: () => this.number(),
      onscroll: () => (this.numbers.scrollTop = this.box.scrollTop),
      onkeydown: keys({ "Ctrl+Enter": () => this.apply() }),
    });
    this.title = h("span.tx-file");
    this.problem = h("div.tx-editor-problem", { role: "alert", hidden: true });
    const apply = button("Apply", () => this.apply(), { class: "tx-button tx-primary", title: "Ctrl+Enter" });
    const discard = button("Discard", () => this.discard());
    const bar = h("div.tx-pane-bar", {}, this.title, h("span.tx-spacer"), discard, apply);
    this.element = h(
      "div.tx-editor",
      { hidden: true },
      bar,
      h("div.tx-editor-text", {}, this.numbers, this.box),
      this.problem,
    );
  }

  get isOpen() {
    return !this.element.hidden;
  }

  async open(step, line) {
    this.box.value = await this.explorer.library.ask("text", step.text);
    this.step = step.id;
    this.earlier = step.edited ? this.box.value : null;
    this.applied = false;
    fill(this.title, `Editing after ${step.title}`);
    this.element.hidden = false;
    this.problem.hidden = true;
    this.number();
    this.onchange();
    this.goTo(line, false);
  }

  close() {
    this.element.hidden = true;
    this.awaited = null;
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

  /** Also takes back an edit that was applied and could not be read. */
  discard() {
    if (this.applied) this.explorer.send("edit", { step: this.step, text: this.earlier });
    this.close();
    this.onchange();
  }

  apply() {
    this.applied = true;
    this.awaited = this.explorer.send("edit", { step: this.step, text: this.box.value });
  }

  /** Once the edit has been compiled: closes, or points at the line that could not be read. */
  update() {
    const { state } = this.explorer;
    if (!this.awaited || state.handled !== this.awaited || state.busy) return;
    this.awaited = null;
    const { error } = state.variant;
    const problem = state.refusal ?? (error?.irLine || error?.step === this.step ? error.message : null);
    if (!problem) return this.close();
    fill(this.problem, problem).hidden = false;
    if (error?.irLine) this.goTo(error.irLine, true);
  }
}
