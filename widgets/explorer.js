// One explorer on the page: lays out the parts, hands them each new state, and links the panes' lines.

import { button, fill, h, iconButton, keys, refill } from "./dom.js";
import { Help } from "./help.js";
import { Library, unlessOutdated } from "./library.js";
import { highlighted, placeOf } from "./marks.js";
import { Pane } from "./pane.js";
import { PassList } from "./passes.js";
import { Toolbar } from "./toolbar.js";
import { Tools } from "./tools.js";
import { allSteps } from "./variant.js";

const NO_ANSWER = "Waiting for the kernel. If it was restarted, run the cell again.";
const HINT = "Click a line to follow it through the stages.";

/** A notebook would take arrows and letters as its own commands. It still gets Ctrl+S and Shift+Enter. */
function keepFromNotebook(event) {
  if (!(event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter"))) event.stopPropagation();
}

export class Explorer {
  /** `source.ask(query)` resolves to an answer. With no `source.send(message)`, nothing can be changed. */
  constructor(source, state) {
    Object.assign(this, { source, state, live: Boolean(source.send), selection: null, sent: 0 });
    this.id = `tx-${Math.random().toString(36).slice(2)}`;
    this.library = new Library(source);
    this.element = h("div.tx.tx-explorer", { onkeydown: keepFromNotebook });
    this.help = new Help(this.element, this.library);
    this.toolbar = new Toolbar(this);
    this.passes = new PassList(this);
    this.left = new Pane(this, "Left", 0);
    this.right = new Pane(this, "Right", 1);
    this.panes = [this.left, this.right];
    this.tools = new Tools(this);
    this.banners = h("div.tx-banners");
    this.progress = h("div.tx-progress");
    this.row = h("div.tx-panes", {}, this.left.element, this.divider(), this.right.element);
    const body = h("div.tx-body", {}, this.passes.element, h("div.tx-main", {}, this.banners, this.row));
    fill(this.element, this.toolbar.element, this.progress, body, this.tools.element, this.help.element);
    this.update(state);
  }

  divider() {
    let share = 0.47;
    const resize = (wanted) =>
      this.row.style.setProperty("--tx-share", (share = Math.max(0.15, Math.min(wanted, 0.85))));
    return h("div.tx-divider", {
      role: "separator",
      tabindex: 0,
      "aria-orientation": "vertical",
      "aria-label": "Resize the panes",
      onpointerdown: (event) => (event.preventDefault(), event.target.setPointerCapture(event.pointerId)),
      onpointermove: ({ target, pointerId, clientX }) => {
        const { left, width } = this.row.getBoundingClientRect();
        if (target.hasPointerCapture(pointerId)) resize((clientX - left) / width);
      },
      onkeydown: keys({ ArrowLeft: () => resize(share - 0.05), ArrowRight: () => resize(share + 0.05) }),
    });
  }

  /** Sends a command, and returns the ticket that `state.handled` will hold once it has been taken up. */
  send(command, details = {}) {
    const ticket = (this.awaiting = `${this.id}-${++this.sent}`);
    this.source.send({ command, ticket, details });
    this.element.setAttribute("aria-busy", true);
    setTimeout(() => this.awaiting === ticket && !this.state.busy && this.say(NO_ANSWER), 2000);
    return ticket;
  }

  update(state = this.state) {
    if (state.variant.python !== this.state.variant.python) this.selection = null;
    this.state = state;
    if (state.handled === this.awaiting) this.awaiting = null;
    this.element.setAttribute("aria-busy", Boolean(state.busy || this.awaiting));
    for (const part of [this.toolbar, ...this.panes, this.passes, this.tools]) part.update();
    const wide = this.panes.findLast((pane) => pane.wide);
    for (const pane of this.panes) pane.element.hidden = Boolean(wide) && pane !== wide;
    this.row.classList.toggle("tx-one-pane", Boolean(wide));
    this.drawBanners();
    this.drawStatus();
  }

  drawBanners() {
    const { variant, others, refusal, notes, handled } = this.state;
    const editing = this.panes.some((pane) => pane.editor.isOpen);
    const failures = [variant, ...Object.values(others)].filter(({ error }) => error && !editing);
    const remarks = [...notes, ...variant.notes, this.remark].filter(
      (text) => text && !this.dismissed?.includes(text),
    );
    const dismiss = (text) =>
      iconButton(
        "close",
        "Dismiss",
        () => ((this.dismissed = [...(this.dismissed ?? []), text]), this.drawBanners()),
      );
    refill(
      this.banners,
      [failures.map(({ error }) => error), refusal && !editing && handled, remarks],
      () => [
        failures.map((failed) => this.failure(failed)),
        refusal &&
          !editing &&
          h("div.tx-banner.tx-bad", { role: "alert" }, h("pre", {}, h("b", {}, "Not done. "), refusal)),
        remarks.map((text) => h("div.tx-banner", { role: "note" }, h("pre", {}, text), dismiss(text))),
      ],
    );
  }

  failure({ error, target }) {
    const here = target === this.state.variant.target;
    const title = `✖ ${error.step === "frontend" ? "The kernel does not compile" : `${error.step} failed`}${here ? "" : ` for ${target}`}`;
    const line =
      error.place &&
      button(`Python line ${error.line}`, () => this.showPlace(error.place), { class: "tx-link" });
    return h(
      "div.tx-banner.tx-bad",
      { role: "alert" },
      h("div", {}, h("b", {}, title), " ", line, h("pre", {}, error.message)),
    );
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
    const selection = choice && { ...choice, value: choice.mention?.[2] };
    if (selection) {
      selection.place ??= await placeOf(this.library, choice.key, choice.row, this.state.variant.python);
      selection.caption = await this.caption(selection.place);
    }
    if (request !== this.selecting) return;
    this.selection = selection;
    this.drawStatus();
    const marked = this.panes.map((pane) =>
      pane.code.mark({ reveal: Boolean(choice) && pane !== choice.pane }),
    );
    await Promise.all([...marked, selection?.mention && this.showLayout(selection)]).catch(unlessOutdated);
  }

  async caption(place) {
    if (!place) return "The compiler kept no Python line for this one.";
    const { python } = this.state.variant;
    const { origins, chains } = python ? await this.library.ask("origins", python) : { origins: [] };
    const row = origins.findIndex((chain) => chains[chain][0] === place);
    if (row < 0) return place.replace(/^-:(\d+)$/, "Line $1 of the IR that was read.");
    const { number, tokens } = await this.library.row(python, row);
    return [h("b", {}, `Python line ${number}`), " ", h("code", {}, highlighted(tokens, []))];
  }

  async showLayout({ pane, key, row, mention: [start, stop] }) {
    if (!this.live || this.state.busy || pane.choice.stage !== "ttgir" || pane.choice.target) return;
    const { number, tokens } = await this.library.row(key, row);
    const text = tokens.map((token) => token[1]).join("");
    if (text[start] !== "%" || (!/tensor</.test(text) && this.tools.chosen !== "layout")) return;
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
    if (choice.target) this.compare(this.right, null);
    this.left.choice.widened = false;
    this.right.choose({
      target: null,
      step: step.id,
      mode: choice.step || choice.mode === "pin" ? choice.mode : "diff",
    });
  }

  /** Tells the kernel which other targets are wanted, now that one pane is to show `target`. */
  compare(changed, target) {
    const targets = this.panes.map((pane) => (pane === changed ? target : pane.choice.target));
    if (this.live) this.send("compare", { targets: targets.filter(Boolean) });
  }

  pin(pinned) {
    this.send("pin", { pinned });
    if (pinned) this.right.choose({ mode: "pin" });
  }

  /** A page served over plain HTTP has no clipboard, so there the text is shown instead. */
  async copy(text) {
    try {
      await navigator.clipboard.writeText(text);
      this.say("Copied.");
    } catch {
      this.remark = text;
      this.drawBanners();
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
