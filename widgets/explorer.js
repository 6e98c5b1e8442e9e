// One explorer on the page: lays out the parts, hands them each new state, and links the panes' lines.

import { Banners } from "./banners.js";
import { button, fill, h, keys } from "./dom.js";
import { Help } from "./help.js";
import { Library, unlessOutdated } from "./library.js";
import { highlighted, placeOf } from "./marks.js";
import { Pane } from "./pane.js";
import { PassList } from "./passes.js";
import { Toolbar } from "./toolbar.js";
import { Tools } from "./tools.js";
import { valueInputs } from "./values.js";
import { allSteps } from "./variant.js";

const HINT = "Click a line to follow it through the stages.";
const KEEP_THE_VARIANT = ["pin", "compare", "dismiss", "investigate", "cancel"]; // Commands.
const UNLOCATED = /^(?:-|input):(\d+)$/; // input:12, which a parser gives to a line with no location.
const COPY_PATIENCE = 500; // Milliseconds.

export class Explorer {
  /**
   * `source` has the `state`, the `layout` that was kept, and `ask(query)`, which resolves to an answer.
   * Unless it is a Connection, nothing can be changed.
   */
  constructor(source) {
    const { layout } = source;
    Object.assign(this, { source, state: source.state, selection: null, kept: JSON.stringify(layout) });
    this.id = `tx-${Math.random().toString(36).slice(2)}`;
    this.library = new Library(source);
    this.drafts = new Map(Object.entries(structuredClone(layout.drafts ?? {}))); // By step.
    this.element = h("div.tx.tx-explorer", { onkeydown: (event) => this.pressed(event) });
    this.element.classList.toggle("tx-no-passes", layout.passes === false);
    this.help = new Help(this.element, this.library);
    this.toolbar = new Toolbar(this, layout.options);
    this.passes = new PassList(this);
    this.panes = ["Left", "Right"].map((name, index) => new Pane(this, name, index, layout.panes?.[index]));
    [this.left, this.right] = this.panes;
    this.tools = new Tools(this, layout.tools);
    this.banners = new Banners(this);
    this.progress = h("div.tx-progress");
    this.row = h("div.tx-panes", {}, this.left.element, this.divider(), this.right.element);
    this.resize(layout.share ?? 0.48);
    const main = h("div.tx-main", {}, this.banners.element, this.row);
    const body = h("div.tx-body", {}, this.passes.element, main);
    fill(this.element, this.toolbar.element, this.progress, body, this.tools.element, this.help.element);
    this.update();
  }

  get live() {
    return Boolean(this.source.send) && !this.source.gone;
  }

  get busy() {
    return Boolean(this.state.busy) || this.source.pending.length > 0;
  }

  /** A change has been sent, so what is on show may no longer be true of the controls. */
  get changing() {
    return this.source.pending.some((command) => !KEEP_THE_VARIANT.includes(command));
  }

  get verdict() {
    return this.changing || this.source.gone ? null : this.state.verdict;
  }

  /** A notebook would take arrows and letters as its own commands. It still gets Ctrl+S and Shift+Enter. */
  pressed(event) {
    const [undo, redo] = [() => this.send("undo"), () => this.send("redo")];
    if (this.live && !event.target.matches("textarea, .tx-input"))
      keys({ "Ctrl+z": undo, "Ctrl+Shift+z": redo, "Ctrl+Shift+Z": redo, "Ctrl+y": redo })(event);
    if (!(event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter")))
      event.stopPropagation();
  }

  resize(share) {
    this.row.style.setProperty("--tx-share", (this.share = Math.max(0.15, Math.min(share, 0.85))));
  }

  divider() {
    const nudge = (by) => () => (this.resize(this.share + by), this.keepLayout());
    return h("div.tx-divider", {
      role: "separator",
      tabindex: 0,
      "aria-orientation": "vertical",
      "aria-label": "Resize the panes",
      onpointerdown: (event) => (event.preventDefault(), event.target.setPointerCapture(event.pointerId)),
      onpointermove: ({ target, pointerId, clientX }) => {
        const { left, width } = this.row.getBoundingClientRect();
        if (target.hasPointerCapture(pointerId)) this.resize((clientX - left) / width);
      },
      onpointerup: () => this.keepLayout(),
      onkeydown: keys({ ArrowLeft: nudge(-0.05), ArrowRight: nudge(0.05) }),
    });
  }

  /** Sends a command, and resolves to its reply. A caller that is `quiet` shows the refusal itself. */
  async send(command, details = {}, { quiet = false } = {}) {
    const replied = this.source.send(command, details);
    if (command !== "compare") this.banners.reply = {};
    this.update();
    const reply = await replied;
    if (reply.refusal || reply.remarks?.length)
      this.banners.answer(quiet ? { ...reply, refusal: null } : reply);
    return reply;
  }

  update() {
    const { state } = this.source;
    if (state.variant.python !== this.state.variant.python) this.selection = null;
    this.state = state;
    this.element.setAttribute("aria-busy", this.busy);
    this.element.classList.toggle("tx-live", this.live);
    for (const part of [this.toolbar, ...this.panes, this.passes, this.tools, this.banners]) part.update();
    const wide = this.panes.findLast((pane) => pane.wide);
    for (const pane of this.panes) pane.element.hidden = Boolean(wide) && pane !== wide;
    this.row.classList.toggle("tx-one-pane", Boolean(wide));
    this.drawStatus();
    this.keepLayout();
    const { others, compared = `${others}` } = this;
    this.compared = `${others}`;
    if (this.live && this.compared !== compared) this.send("compare", { others });
  }

  /** The kernel keeps it, for a reload of the page and for the cell's next run. */
  keepLayout() {
    const layout = {
      panes: this.panes.map((pane) => pane.layout),
      tools: this.tools.layout,
      drafts: Object.fromEntries(this.drafts),
      options: this.toolbar.isOpen,
      passes: !this.element.classList.contains("tx-no-passes"),
      share: this.share,
    };
    const text = JSON.stringify(layout);
    if (text !== this.kept) this.source.keep?.(JSON.parse(text));
    this.kept = text;
  }

  drawStatus() {
    const { busy } = this.state;
    this.progress.style.width = busy ? `${busy.total ? 5 + (95 * busy.done) / busy.total : 5}%` : "0";
    this.progress.classList.toggle("tx-active", Boolean(busy));
    this.cancel ??= button("Cancel", () => (this.send("cancel"), this.say("Cancelled.")));
    this.statusText ??= h("span.tx-status-text", { role: "status" });
    if (!this.statusText.parentNode) fill(this.tools.status, this.statusText, this.cancel);
    this.cancel.hidden = !busy;
    const working = busy && `${busy.label}${busy.total ? ` · ${busy.done} of ${busy.total}` : "…"}`;
    fill(this.statusText, this.flash ?? (working || (this.selection?.caption ?? HINT)));
  }

  /** Marks a row's Python line and whatever else came from it. Null clears the marks. */
  async select(choice) {
    const request = (this.selecting = {});
    const slow = setTimeout(() => this.say("Waiting for the kernel."), 1000);
    const selection = choice && { ...choice, value: choice.mention?.[2] };
    try {
      if (selection) {
        selection.place ??= await placeOf(this.library, choice.key, choice.row, this.state.variant.python);
        selection.caption = await this.caption(selection.place);
      }
    } finally {
      clearTimeout(slow);
    }
    if (request !== this.selecting) return;
    this.selection = selection;
    this.drawStatus();
    const marked = this.panes.map((pane) =>
      pane.code.mark({ reveal: Boolean(choice) && pane !== choice.pane }),
    );
    await Promise.all([...marked, selection && this.lookInto(selection)]).catch(unlessOutdated);
  }

  /** Opens what there is to see of a name: a TTGIR value's layout, or the numbers that it held. */
  async lookInto(selection) {
    const isInvestigating = this.state.running && !["layout", "values"].includes(this.state.running);
    if (!this.live || !selection.pane || isInvestigating) return; // A click must not end a long sweep.
    if (selection.mention && selection.pane.choice.stage === "ttgir") return this.showLayout(selection);
    const inputs = await valueInputs(this, selection);
    if (inputs) this.tools.start("values", inputs);
  }

  async caption(place) {
    if (!place) return "The compiler kept no Python line for this one.";
    const { python } = this.state.variant;
    const { origins, chains } = python ? await this.library.ask("origins", python) : { origins: [] };
    const row = origins.findIndex((chain) => chains[chain][0] === place);
    if (row < 0) return place.replace(UNLOCATED, "Line $1 of the IR that was read.");
    const { number, tokens } = await this.library.row(python, row);
    return [h("b", {}, `Python line ${number}`), " ", h("code", {}, highlighted(tokens, []))];
  }

  async showLayout({ pane, key, row, mention: [start, stop] }) {
    if (this.state.busy || pane.choice.target) return;
    const { number, tokens } = await this.library.row(key, row);
    const text = tokens.map((token) => token[1]).join("");
    if (text[start] !== "%" || (!/(?:tensor|memdesc)</.test(text) && this.tools.chosen !== "layout")) return;
    const step = this.state.variant.steps.find((step) => step.text === key.replace("+", "") && !step.fixed);
    if (!step) return this.say("Layouts are of the variant in the toolbar. Choose this target there.");
    this.tools.start("layout", { value: text.slice(start, stop), step: step.id, line: `${number}` });
  }

  showPlace(place) {
    if (this.state.variant.python) this.left.choose({ stage: "python", step: null });
    this.select({ place }).catch(unlessOutdated);
  }

  /** Shows a pass in the right pane: as a diff, unless the reader has asked for whole texts. */
  showStep(id) {
    const step = allSteps(this.state.variant).find((step) => step.id === id || step.name === id);
    if (!step) return;
    const { choice } = this.right;
    this.left.choice.widened = false;
    const mode = choice.step || this.right.comparesVariants ? choice.mode : "diff";
    this.right.choose({ target: null, step: step.id, mode });
  }

  /** Shows a line of a stage's final text, or of the text after a step, in the right pane. */
  showLine(stage, step, number) {
    this.left.choice.widened = false;
    this.right.loader.line = number;
    this.right.choose({ target: null, stage, step: step ?? null, mode: "text" });
  }

  /** What the panes need compiled besides the variant: other targets, and the previous run. */
  get others() {
    return this.panes.flatMap(
      ({ choice }) => choice.target ?? (choice.mode === "previous" ? "previous" : []),
    );
  }

  async pin(pinned) {
    await this.send("pin", { pinned });
    if (pinned) this.right.compareWith("pin");
  }

  async restore() {
    const { drafts = [] } = await this.send("restore");
    for (const { step, ...draft } of drafts) this.drafts.set(step, draft);
    this.update();
  }

  /** The code names a variable, which may have been assigned since the last state. */
  async copyCode(which = "code") {
    await Promise.race([this.source.refresh(), new Promise((resolve) => setTimeout(resolve, COPY_PATIENCE))]);
    await this.copy(this.state[which]);
  }

  /** A page served over plain HTTP has no clipboard, so there the text is shown instead. */
  async copy(text) {
    try {
      await navigator.clipboard.writeText(text);
      this.say("Copied.");
    } catch {
      this.banners.answer({ remarks: [text] });
    }
  }

  say(text) {
    this.flash = text;
    clearTimeout(this.flashTimer);
    this.flashTimer = setTimeout(() => ((this.flash = null), this.drawStatus()), 3000);
    this.drawStatus();
  }

  dispose() {
    for (const pane of this.panes) pane.code.scroller.dispose();
  }
}
