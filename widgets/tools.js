// The drawer under the panes: the investigations that explorer/investigations/registry.py lists.

import { button, h, keys, refill, tabList } from "./dom.js";

export class Tools {
  constructor(explorer) {
    this.explorer = explorer;
    this.tabs = h("div");
    this.status = h("div.tx-status");
    this.form = h("div.tx-tool-form");
    this.report = h("div.tx-report", { onclick: (event) => this.follow(event.target) });
    this.panel = h("div.tx-tool", { role: "tabpanel", hidden: true }, this.form, this.report);
    this.element = h("footer", {}, h("div.tx-strip", {}, this.tabs, this.status), this.panel);
  }

  open(id) {
    this.chosen = id;
    this.update();
  }

  /** Starts an investigation. Its `details` are, by default, what has been typed into its form. */
  start(tool, details = tool === this.chosen ? this.typed() : {}) {
    this.details = details;
    this.explorer.send("investigate", { tool, details });
    this.open(tool);
  }

  typed() {
    const details = {};
    for (const { value, dataset } of this.form.querySelectorAll("input")) {
      if (!value.trim()) continue;
      if (dataset.name) (details[dataset.field] ??= []).push(`${dataset.name}=${value}`);
      else details[dataset.field] = value;
    }
    return details;
  }

  update() {
    const { state, live } = this.explorer;
    const { variant, reports } = state;
    const tools = state.tools.filter(({ id }) => live || reports[id]);
    const tool = tools.find(({ id }) => id === this.chosen);
    const toggle = (id) => this.open(id === this.chosen ? null : id);
    refill(this.tabs, [tools, this.chosen], () => tabList("Tools", tools, this.chosen, toggle));
    this.panel.hidden = !tool;
    if (!tool) return;
    refill(this.form, [tool.id, tool.fields.length && variant.controls], () => [
      live && tool.action && tool.id !== "run" && button(tool.action, () => this.start(tool.id)),
      h("span.tx-muted", {}, tool.about),
      live && tool.fields.map((field) => this.field(tool, field, variant.controls)),
    ]);
    const report = reports[tool.id];
    this.panel.classList.toggle("tx-stale", Boolean(report?.stale));
    this.form.hidden = Boolean(report && (!live || !tool.action || tool.id === "run"));
    this.report.hidden = !report;
    // Reports are our own markup, with every text in them escaped where they are drawn.
    if (report?.html !== this.html) this.report.innerHTML = (this.html = report?.html) ?? "";
  }

  field(tool, { name, control, help }, controls) {
    const box = { "data-field": name, onkeydown: keys({ Enter: () => this.start(tool.id) }) };
    if (control === "settings") return h("div.tx-sweep", {}, this.settingBoxes(controls, box));
    return h("label.tx-field", { title: help }, h("span", {}, name), h("input.tx-input", box));
  }

  /** A box of values for each constexpr and main option. */
  settingBoxes(controls, box) {
    const numbers = controls.filter((control) => !control.fixed && (control.constexpr || control.first));
    const suggested = numbers.find((control) => control.constexpr && Number(control.value) >= 2);
    return numbers.map((control) => {
      const value =
        control === suggested
          ? [0.5, 1, 2].map((factor) => Math.ceil(control.value * factor)).join(", ")
          : "";
      const named = { "data-name": control.name, "aria-label": `Values of ${control.name}` };
      return h(
        "label.tx-field",
        {},
        h("span", {}, control.name),
        h("input.tx-input", { ...box, ...named, value, placeholder: control.value }),
      );
    });
  }

  /** A report may point at a step, a Python line, part of a tensor or another target. */
  follow(target) {
    const { step, place, offer, corner } =
      target.closest("[data-step], [data-place], [data-offer], [data-corner]")?.dataset ?? {};
    if (corner) this.start(this.chosen, { ...this.details, corner });
    if (step) this.explorer.showStep(step);
    if (place) this.explorer.showPlace(place);
    if (offer) this.explorer.send("target", { name: offer });
    if (offer) this.start("run");
  }
}
