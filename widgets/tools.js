// The drawer under the panes: the investigations that explorer/investigations/registry.py lists, by question.

import { button, h, keys, refill, tabList } from "./dom.js";
import { inputsAfter } from "./values.js";

const LINKS =
  "[data-step], [data-place], [data-line], [data-tool], [data-adopt], [data-offer], [data-corner]";

export class Tools {
  constructor(explorer, layout = {}) {
    this.explorer = explorer;
    this.chosen = layout.chosen ?? null;
    this.typed = structuredClone(layout.typed ?? {}); // What is in each tool's boxes.
    this.latest = {}; // By question, the tool that was open last.
    this.questions = h("div");
    this.tabs = h("div.tx-tool-tabs");
    this.status = h("div.tx-status");
    this.form = h("div.tx-tool-form");
    this.notice = h("p.tx-notice", { role: "status" });
    this.report = h("div.tx-report", {
      onclick: ({ target }) => target.matches("input") || this.follow(target),
      onchange: ({ target }) =>
        target.checkValidity() && target.value && this.start(this.chosen, inputsAfter(target)),
    });
    this.panel = h("div.tx-tool", { role: "tabpanel" }, this.form, this.notice, this.report);
    this.drawer = h("div", { hidden: true }, this.tabs, this.panel);
    this.element = h("footer", {}, h("div.tx-strip", {}, this.questions, this.status), this.drawer);
  }

  get layout() {
    return { chosen: this.chosen, typed: this.typed };
  }

  isShowing(id) {
    return this.chosen === id && !this.drawer.hidden;
  }

  /** The inputs that lead to the report on show, if it is of this variant and has controls. */
  get shownInputs() {
    const control = !this.drawer.hidden && this.report.querySelector("[data-input]");
    return control && !this.explorer.state.reports[this.chosen]?.stale
      ? JSON.parse(control.dataset.inputs)
      : {};
  }

  open(id) {
    this.chosen = id;
    this.explorer.update();
  }

  /** Starts an investigation. Its `details` are, by default, what has been typed into its form. */
  start(tool, details = tool === this.chosen ? this.read() : {}) {
    Object.assign(this, { chosen: tool, details, isFollowing: false });
    this.explorer.send("investigate", { tool, details });
  }

  read() {
    const details = {};
    for (const { value, dataset } of this.form.querySelectorAll("input")) {
      if (!value.trim()) continue;
      if (dataset.setting) (details[dataset.field] ??= []).push(`${dataset.setting}=${value}`);
      else details[dataset.field] = value;
    }
    return details;
  }

  update() {
    const { state, live } = this.explorer;
    const tools = state.tools.filter(({ id }) => live || state.reports[id]);
    const tool = tools.find(({ id }) => id === this.chosen);
    const questions = [...new Set(tools.map(({ question }) => question))].map((id) => ({ id, label: id }));
    const under = (question) => tools.filter((each) => each.question === question);
    const toggle = (question) => {
      const again = under(question).find(({ id }) => id === this.latest[question]) ?? under(question)[0];
      this.open(question === tool?.question ? null : again.id);
    };
    refill(this.questions, [tools, tool?.question], () =>
      tabList("Questions", questions, tool?.question, toggle),
    );
    this.drawer.hidden = !tool;
    if (!tool) return;
    this.latest[tool.question] = tool.id;
    refill(this.tabs, [tools, tool.id], () =>
      tabList("Tools", under(tool.question), tool.id, (id) => this.open(id)),
    );
    this.drawForm(tool);
    this.drawReport(tool);
  }

  drawForm(tool) {
    const { state, live } = this.explorer;
    const hasButton = live && tool.action && tool.id !== "run"; // That one is in the toolbar.
    const controls = tool.fields.length && state.controls;
    refill(this.form, [tool.id, controls, state.variant.configs, live, this.followed], () => [
      hasButton && button(tool.action, () => this.startAndFollow(tool.id)),
      h("span.tx-muted", {}, tool.about, live && tool.id === "run" && " Press Run, above."),
      live && tool.fields.map((field) => this.field(tool, field)),
    ]);
    this.form.hidden = Boolean(state.reports[tool.id]?.html) && !hasButton && !(live && tool.fields.length);
  }

  drawReport(tool) {
    const { state, source, changing } = this.explorer;
    const { html = "", stale, stopped, adopted, place } = state.reports[tool.id] ?? {};
    const earlier = source.gone ? "From before the kernel went." : stale && "From before your last change.";
    const notice = stopped ? `${stopped}${html ? " This is the report from before." : ""}` : earlier;
    Object.assign(this.notice, { textContent: notice || "", hidden: !notice });
    this.panel.classList.toggle("tx-stale", Boolean(notice) || changing || state.running === tool.id);
    this.report.hidden = !html;
    if (html !== this.html) this.replaceReport(html);
    if (this.isFollowing && !this.explorer.busy) {
      this.isFollowing = false;
      if (place && !stale) this.explorer.showPlace(place);
    }
    for (const each of this.report.querySelectorAll("[data-adopt]"))
      each.setAttribute("aria-pressed", each.dataset.adopt === adopted);
  }

  /** A control keeps the focus, and a list scrolls only to show its chosen row. */
  replaceReport(html) {
    const { report } = this;
    const focused = report.contains(document.activeElement) && document.activeElement.ariaLabel;
    const scrolled = report.querySelector(".tx-values-list")?.scrollTop;
    // Reports are our own markup, with every text in them escaped where they are drawn.
    report.innerHTML = this.html = html;
    const list = report.querySelector(".tx-values-list");
    const chosen = list?.querySelector(".tx-chosen");
    list?.scrollTo(0, scrolled);
    const below = chosen && chosen.getBoundingClientRect().top - list.getBoundingClientRect().top;
    if (below < 0 || below > list?.clientHeight - 20) list.scrollBy(0, below - list.clientHeight / 2);
    if (focused)
      report.querySelector(`[aria-label="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }

  field(tool, { name, control, help }) {
    if (control === "settings") return h("div.tx-sweep", {}, this.settingBoxes(tool, name));
    return h(
      "label.tx-field",
      { title: help },
      h("span", {}, name),
      this.box(tool, name, { "data-field": name }),
    );
  }

  box(tool, name, attributes, suggested = "") {
    const typed = (this.typed[tool.id] ??= {});
    return h("input.tx-input", {
      ...attributes,
      "data-name": name,
      value: (typed[name] ??= suggested),
      oninput: (event) => (typed[name] = event.target.value),
      onchange: () => this.explorer.keepLayout(),
      onkeydown: keys({ Enter: () => this.start(tool.id) }),
    });
  }

  /** A box of values for each constexpr and main option. */
  settingBoxes(tool, field) {
    const { controls, variant } = this.explorer.state;
    const numbers = controls.filter(
      (each) => !each.fixed && !each.target && (each.constexpr || each.prominent),
    );
    const size = !variant.configs && numbers.find((each) => each.constexpr && Number(each.value) >= 2);
    const box = ({ name, value }) => {
      const named = { "data-field": field, "data-setting": name, "aria-label": `Values of ${name}` };
      const around = name === size?.name ? [0.5, 1, 2].map((factor) => Math.ceil(value * factor)) : [];
      return this.box(tool, name, { ...named, placeholder: value }, around.join(", "));
    };
    return [
      numbers.map((control) => h("label.tx-field", {}, h("span", {}, control.name), box(control))),
      variant.configs > 0 &&
        h("span.tx-muted", {}, `Empty boxes try the autotuner's ${variant.configs} configs.`),
    ];
  }

  /** The links of explorer/render/markup.py, a part of a tensor, or the offer of another target. */
  follow(target) {
    const { explorer } = this;
    const inRow = getSelection().isCollapsed && target.closest("tr")?.querySelector("[data-adopt]");
    const found = target.closest(LINKS) ?? inRow;
    const { step, place, stage, line, after, tool, inputs, adopt, copy, offer, corner } = found?.dataset ?? {};
    if (step) explorer.showStep(step);
    if (place) explorer.showPlace(place);
    if (line) explorer.showLine(stage, after, Number(line));
    if (!explorer.live) return;
    if (adopt)
      explorer
        .send("adopt", { tool: this.chosen, key: adopt })
        .then(({ refusal }) => copy && !refusal && explorer.copyCode("useCode"));
    if (corner) this.start(this.chosen, { ...this.details, corner });
    if (tool) this.startWith(tool, JSON.parse(inputs));
    if (offer) explorer.send("target", { name: offer });
    if (offer) this.start("run");
  }

  /** Starts an investigation with its boxes filled in as for these inputs. */
  startWith(tool, inputs) {
    const settings = (list) => list.map((each) => each.split(/=(.*)/s, 2));
    const boxes = Object.entries(inputs).flatMap(([name, value]) =>
      value.map ? settings(value) : [[name, value]],
    );
    this.typed[tool] = Object.fromEntries(boxes);
    this.followed = inputs;
    this.startAndFollow(tool, inputs);
  }

  /** The Python then goes to the report's chief line, which may be out of sight. */
  startAndFollow(tool, details) {
    this.start(tool, details);
    this.isFollowing = true;
  }
}
