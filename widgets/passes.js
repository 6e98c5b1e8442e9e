// The pass list: a switch, a tally and a time for each pass, and a card of things to do with the chosen one.

import { button, counted, h, icon, iconButton, keys, refill, tally } from "./dom.js";
import { unlessOutdated } from "./library.js";
import { allSteps, stagesOf, stageTitle } from "./variant.js";

// Many names start alike. A narrow list leaves that part out, so that the rest can be read.
const FAMILY = /^(?:triton-?(?:amd)?gpu|triton-nvidia(?:-gpu)?|convert)-(?=.{14})/;
// A browser would wrap double_by_adding or LoopVectorizePass in the middle of a word.
const WORD_ENDS = /(?<=_)|(?<=[a-z])(?=[A-Z])/;

const changes = (step) => step.changed && step.added + step.removed !== 0; // Not counted yet is a change.

const milliseconds = (seconds) => (seconds < 0.00095 ? "<1" : (seconds * 1000).toFixed(0));

export class PassList {
  constructor(explorer) {
    this.explorer = explorer;
    this.kept = new Set(); // Passes that stay in view though they changed nothing.
    this.quiet = new Set(); // Passes that changed nothing when they last ran.
    this.closed = new Set();
    this.switched = new Map(); // Clicks that the kernel has not answered yet.
    this.filter = h("input.tx-input", {
      type: "search",
      placeholder: "Filter passes",
      "aria-label": "Filter passes",
      oninput: () => this.update(),
    });
    this.list = h("div.tx-pass-list", {
      role: "tree",
      onpointerenter: () => (this.touched = true),
      tabindex: 0,
      "aria-label": "Passes",
      onkeydown: keys({
        ArrowUp: () => this.walk(-1),
        ArrowDown: () => this.walk(1),
        ArrowRight: () => this.keep(explorer.state.variant.steps.map((step) => step.id)),
        ArrowLeft: () => (this.kept.clear(), this.update()),
        " ": () => this.chosen && this.toggle(this.chosen),
        "Alt+ArrowUp": () => this.move(-1),
        "Alt+ArrowDown": () => this.move(1),
      }),
    });
    this.travel = h("span.tx-travel");
    this.card = h("div.tx-card");
    this.element = h(
      "nav.tx-passes",
      { "aria-label": "Pipeline" },
      h("div.tx-passes-bar", {}, this.filter, this.travel),
      this.list,
      this.card,
    );
  }

  get chosen() {
    const { step, target } = this.explorer.right.choice;
    return target ? undefined : allSteps(this.explorer.state.variant).find(({ id }) => id === step);
  }

  update() {
    const { state, source, live } = this.explorer;
    const { variant } = state;
    if (!source.pending.includes("switch")) this.switched.clear();
    for (const step of variant.steps.filter(({ status }) => status === "done" || status === "failed")) {
      const idle = step.status === "done" && step.enabled && !changes(step) && !step.required;
      const marked = step.edited || step.inserted || step.moved || step.diagnostics;
      this.quiet[idle && !marked ? "add" : "delete"](step.id);
    }
    refill(this.travel, [state.history, live], () => live && this.drawTravel(state.history));
    const { chosen } = this;
    const facts = [
      variant.steps,
      chosen?.id,
      [...this.kept],
      [...this.closed],
      [...this.switched],
      this.filter.value,
      live,
    ];
    refill(this.list, facts, () => {
      this.visible = [];
      return stagesOf(variant).map((stage) =>
        this.drawStage(
          stage,
          variant.steps.filter((step) => step.stage === stage),
        ),
      );
    });
    this.list.setAttribute(
      "aria-activedescendant",
      this.list.querySelector("[aria-selected=true]")?.id ?? "",
    );
    refill(
      this.card,
      [chosen && [chosen.id, chosen.edited, chosen.diagnostics, chosen.inner?.length, chosen.inserted], live],
      () => chosen && this.drawCard(chosen),
    );
    this.card.hidden = !chosen;
    // A pass that was chosen in an earlier run moves as the list fills in, until the reader takes over.
    if (chosen?.id !== this.revealed || !this.touched) this.reveal((this.revealed = chosen?.id));
  }

  drawTravel({ undo, redo, resettable }) {
    const { explorer } = this;
    const state = (possible, title) => ({ "aria-disabled": !possible, title });
    const reset = "Put back every option, switch, edit, inserted pass and move";
    return [
      iconButton("undo", "Undo", () => explorer.send("undo"), state(undo, `Undo ${undo ?? ""}`)),
      iconButton("redo", "Redo", () => explorer.send("redo"), state(redo, `Redo ${redo ?? ""}`)),
      button("Reset", () => resettable && explorer.send("reset"), {
        class: "tx-plain",
        ...state(resettable, reset),
      }),
    ];
  }

  reveal(id) {
    const row = this.list.querySelector(`[data-step="${CSS.escape(id)}"]`);
    if (!row) return;
    const { scrollTop, clientHeight } = this.list;
    this.list.scrollTop = Math.max(
      Math.min(scrollTop, row.offsetTop - 50),
      row.offsetTop + 2 * row.offsetHeight - clientHeight,
    );
  }

  drawStage(stage, steps) {
    const filter = this.filter.value.trim().toLowerCase();
    const shown = steps.filter((step) => step.id.toLowerCase().includes(filter));
    const open = Boolean(filter) || !this.closed.has(stage);
    const onclick = () => (this.closed.delete(stage) || this.closed.add(stage), this.update());
    const heading = h(
      "div.tx-stage",
      { onclick },
      icon("down"),
      stageTitle(stage),
      h("span.tx-spacer"),
      h("span.tx-time", {}, "ms"),
    );
    const folded = shown.filter(
      (step) => !filter && this.quiet.has(step.id) && !this.kept.has(step.id) && step.id !== this.chosen?.id,
    );
    const rows = open
      ? shown
          .filter((step) => !folded.includes(step))
          .flatMap((step) => [step, ...(step.inner ?? []).filter(changes)])
      : [];
    const unfolded = shown.filter((step) => this.quiet.has(step.id) && this.kept.has(step.id));
    this.visible.push(...rows);
    const fold = folded.length
      ? h(
          "div.tx-quiet",
          { role: "treeitem", onclick: () => this.keep(folded.map((step) => step.id)) },
          `${counted(folded.length, "pass", "passes")} changed nothing`,
        )
      : unfolded.length > 1 &&
        !filter &&
        h(
          "div.tx-quiet.tx-open",
          { role: "treeitem", onclick: () => this.forget(unfolded) },
          "Fold those that changed nothing",
        );
    const group = h(
      "div",
      { role: "group" },
      rows.map((step) => this.drawStep(step)),
      open && fold,
    );
    return (
      shown.length > 0 &&
      h("div", { role: "treeitem", "aria-label": stageTitle(stage), "aria-expanded": open }, heading, group)
    );
  }

  drawStep(step) {
    const enabled = this.switched.get(step.id) ?? step.enabled;
    const onclick = (event) => (event.stopPropagation(), this.toggle(step));
    const box = h("input", {
      type: "checkbox",
      checked: enabled,
      tabindex: -1,
      disabled: !this.explorer.live,
      "aria-label": step.id,
      onclick,
    });
    const family = FAMILY.exec(step.title)?.[0] ?? "";
    const words = step.title.slice(family.length).split(WORD_ENDS);
    const state = {
      "aria-selected": step.id === this.chosen?.id,
      "data-step": step.id,
      "data-status": enabled ? step.status : "off",
    };
    return h(
      step.within ? "div.tx-pass.tx-inner" : "div.tx-pass",
      {
        role: "treeitem",
        id: `${this.explorer.id}-${step.id}`,
        ...state,
        onclick: () => this.explorer.showStep(step.id),
      },
      step.within ? null : step.required ? icon("lock") : box,
      h(
        "span.tx-pass-name",
        { "data-pass": step.name },
        family && h("span.tx-family", {}, h("span", {}, family)),
        words.map((word) => [word, h("wbr")]),
      ),
      step.edited && h("span.tx-badge", {}, "edited"),
      step.inserted && h("span.tx-badge", {}, "new"),
      step.moved && h("span.tx-badge", {}, "moved"),
      step.diagnostics && h("span.tx-warning", { title: step.diagnostics }, "⚠"),
      this.outcome(step, enabled),
      h(
        "span.tx-time",
        {},
        step.status === "done" && enabled && step.seconds != null && milliseconds(step.seconds),
      ),
    );
  }

  outcome(step, enabled) {
    if (step.status === "failed") return h("span.tx-tally.tx-minus", {}, "✖ failed");
    if (!enabled) return h("span.tx-tally", {}, "off");
    if (step.status === "done" && changes(step) && step.added != null) return tally(step);
    if (step.translates || step.fixed) return null;
    return h(
      "span.tx-tally",
      {},
      step.status === "skipped" ? "" : step.status === "pending" || changes(step) ? "…" : "–",
    );
  }

  drawCard(step) {
    const { explorer } = this;
    const help = h("p.tx-card-help");
    explorer.help.ofPass(step.name).then((text) => {
      help.textContent = text ?? "";
      this.reveal(this.chosen?.id); // The card has grown over the list.
    }, unlessOutdated);
    const problem = h("p.tx-card-problem", { role: "alert", hidden: true });
    const insert = async () => {
      if (!pass.value.trim()) return;
      const reply = await explorer.send(
        "insert",
        { text: pass.value.trim(), after: step.id },
        { quiet: true },
      );
      Object.assign(problem, { textContent: reply.refusal ?? "", hidden: !reply.refusal });
      if (reply.refusal) problem.scrollIntoView({ block: "nearest" });
      else explorer.showStep(reply.step);
    };
    const pass = h("input.tx-input", {
      placeholder: "A pass, such as canonicalize",
      "aria-label": "Pass to insert",
      onkeydown: keys({ Enter: insert }),
    });
    const form = h("div.tx-card-actions", { hidden: true }, pass, button("Add", insert));
    const actions =
      explorer.live &&
      !step.within &&
      !step.fixed &&
      h(
        "div.tx-card-actions",
        {},
        button(
          "Insert after",
          () => ((form.hidden = !form.hidden), (help.hidden = !form.hidden), pass.focus()),
        ),
        step.inserted && button("Remove", () => explorer.send("remove", { step: step.id })),
        step.name === "llvm-O3" &&
          !step.inner &&
          button("Open", () => explorer.tools.start("inside_llvm"), { title: "List LLVM's own passes" }),
        step.edited && button("Drop edit", () => explorer.send("edit", { step: step.id, text: null })),
        h("span.tx-spacer"),
        !step.required && iconButton("up", "Move earlier", () => this.move(-1)),
        !step.required && iconButton("down", "Move later", () => this.move(1)),
      );
    return [
      h("b", {}, step.title),
      help,
      step.diagnostics && h("pre.tx-diagnostics", {}, step.diagnostics),
      actions,
      form,
      problem,
    ];
  }

  keep(ids) {
    for (const id of ids) this.kept.add(id);
    this.update();
  }

  forget(steps) {
    for (const step of steps) this.kept.delete(step.id);
    this.update();
  }

  walk(direction) {
    const index = this.visible.findIndex((step) => step.id === this.chosen?.id);
    const step = this.visible[index < 0 ? 0 : index + direction];
    if (step) this.explorer.showStep(step.id);
  }

  toggle(step) {
    if (step.required || step.within || !this.explorer.live) return;
    const enabled = !(this.switched.get(step.id) ?? step.enabled);
    this.explorer.send("switch", { step: step.id, enabled });
    this.switched.set(step.id, enabled);
    this.list.focus({ preventScroll: true });
    this.keep([step.id]);
  }

  /** One at a time, since a move can renumber the chosen pass. */
  move(by) {
    const { explorer } = this;
    this.moving = Promise.resolve(this.moving).then(async () => {
      const { chosen } = this;
      if (!explorer.live || !chosen || chosen.required || chosen.within) return;
      const { step } = await explorer.send("move", { step: chosen.id, by });
      explorer.showStep(step);
    });
  }
}
