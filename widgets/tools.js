// The drawer under the panes: Run and the investigations. Their reports are drawn by explorer/render/reports.py.

import { button, h, keys, refill, tabList } from "./dom.js";

const TOOLS = [
  {
    id: "run",
    label: "Result",
    action: "Run",
    about: "Runs the code on show, on copies of the arrays, and checks what it writes.",
  },
  { id: "resources", label: "Resources", about: "What this variant's code uses." },
  {
    id: "bisect",
    label: "Bisect",
    action: "Find the step",
    about: "Why is it wrong? Finds the first step that makes the result wrong.",
  },
  {
    id: "ablate",
    label: "Ablate",
    action: "Measure each pass",
    about: "Why is it slow? Switches off each pass in turn, to see what it is worth.",
  },
  { id: "bench", label: "Bench", action: "Time it", about: "Times this variant beside its reference." },
  {
    id: "sweep",
    label: "Sweep",
    action: "Try them all",
    about: "Checks and times every combination. Separate values with commas.",
  },
  {
    id: "llvm",
    label: "LLVM",
    action: "Look inside",
    about: "Lists LLVM's own passes under its step, and shows its remarks at their Python lines.",
  },
  {
    id: "layout",
    label: "Layout",
    needs: "ttgir",
    about: "Click a tensor value in TTGIR to see which thread holds each element.",
  },
  {
    id: "accesses",
    label: "Accesses",
    needs: "ttgir",
    action: "Show widths",
    about: "The vector width of each global load and store, and why it is no wider.",
  },
];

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

  start(tool, details = {}) {
    if (tool === "sweep") {
      const boxes = [...this.form.querySelectorAll("input")].filter((box) => box.value.trim());
      details = { values: Object.fromEntries(boxes.map((box) => [box.dataset.name, box.value])) };
    }
    if (tool === "layout") this.value = details;
    this.explorer.send("investigate", { tool, details });
    this.open(tool);
  }

  update() {
    const { state, live } = this.explorer;
    const { variant, reports } = state;
    const applies = ({ id, needs }) =>
      live ? !needs || variant.steps.some((step) => step.stage === needs) : reports[id];
    const tools = TOOLS.filter(applies);
    const tool = tools.find(({ id }) => id === this.chosen);
    const toggle = (id) => this.open(id === this.chosen ? null : id);
    refill(this.tabs, [tools, this.chosen], () => tabList("Tools", tools, this.chosen, toggle));
    this.panel.hidden = !tool;
    if (!tool) return;
    refill(this.form, [tool.id, tool.id === "sweep" && variant.controls], () => [
      live && tool.action && tool.id !== "run" && button(tool.action, () => this.start(tool.id)),
      h("span.tx-muted", {}, tool.about),
      tool.id === "sweep" && h("div.tx-sweep", {}, this.sweepFields(variant.controls)),
    ]);
    const report = reports[tool.id];
    this.panel.classList.toggle("tx-stale", Boolean(report?.stale));
    this.form.hidden = Boolean(report && (!tool.action || tool.id === "run"));
    this.report.hidden = !report;
    // Reports are our own markup, with every text in them escaped where they are drawn.
    if (report?.html !== this.html) this.report.innerHTML = (this.html = report?.html) ?? "";
  }

  sweepFields(controls) {
    const numbers = controls.filter((control) => !control.fixed && (control.constexpr || control.first));
    const suggested = numbers.find((control) => control.constexpr && Number(control.value) >= 2);
    const onkeydown = keys({ Enter: () => this.start("sweep") });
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
        h("input.tx-input", { ...named, value, placeholder: control.value, onkeydown }),
      );
    });
  }

  /** A report may point at a step, a Python line, part of a tensor or another target. */
  follow(target) {
    const { step, place, offer, corner } =
      target.closest("[data-step], [data-place], [data-offer], [data-corner]")?.dataset ?? {};
    if (corner) this.start("layout", { ...this.value, corner: corner.split(",").map(Number) });
    if (step) this.explorer.showStep(step);
    if (place) this.explorer.showPlace(place);
    if (offer) this.explorer.send("target", { name: offer });
    if (offer) this.start("run");
  }
}
