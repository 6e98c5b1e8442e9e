// The top row: which launch, the target, options and constexprs, and Run with its verdict.

import { button, h, iconButton, keys, refill, select } from "./dom.js";
import { pinTitle } from "./variant.js";

const VERDICT_SIGNS = { match: "✔", doubtful: "⚠", mismatch: "✖", error: "✖", unchecked: "?", cannot: "⊘" };

/** An icon that also spells out its name where there is room. */
const labelled = (control) => (control.classList.add("tx-labelled"), control);

const unquoted = (value) => value.replace(/^'(.*)'$/, "$1");

export class Toolbar {
  constructor(explorer, isOpen = false) {
    Object.assign(this, { explorer, isOpen, refusals: 0 });
    this.settings = h("div.tx-settings");
    this.actions = h("div.tx-actions");
    this.more = h("div.tx-more");
    this.element = h("header", {}, h("div.tx-toolbar", {}, this.settings, this.actions), this.more);
  }

  update() {
    const { live, state, verdict } = this.explorer;
    const { variant, launches, chosen, controls, pin } = state;
    const [prominent, rest] = [true, false].map((wanted) =>
      controls.filter((each) => each.prominent === wanted),
    );
    const changed = rest.filter(({ first }) => first !== null).length;
    const facts = [
      launches.length > 1 ? launches : variant.name,
      chosen,
      variant.target,
      prominent,
      rest.length,
    ];
    refill(this.settings, [facts, changed, this.isOpen, this.refusals, live], () => [
      this.launch(state),
      this.field(
        "target",
        select(
          "Target",
          variant.targets.map((name) => [name, name]),
          variant.target,
          (name) => this.change("target", { name }),
        ),
      ),
      prominent.map((control) => this.control(control)),
      rest.length > 0 &&
        button(
          "Options",
          () => ((this.isOpen = !this.isOpen), this.explorer.update()),
          { "aria-expanded": this.isOpen, "data-changed": changed || null },
          "down",
        ),
    ]);
    this.more.hidden = !this.isOpen;
    refill(this.more, [rest, this.refusals, live], () => rest.map((control) => this.control(control)));
    const pinned = pin && pinTitle(state);
    refill(this.actions, [pinned, verdict, live], () => this.drawActions(pinned, verdict));
  }

  /** A refused value gives way to the one that holds. */
  async change(command, details) {
    const { refusal } = await this.explorer.send(command, details);
    this.refusals += Boolean(refusal);
    this.update();
  }

  launch({ launches, chosen, variant }) {
    if (launches.length === 1) return h("b.tx-name", { title: variant.name }, variant.name);
    const choices = launches.map((label, index) => [index, `${index + 1}. ${label}`]);
    const chooser = select("Launch", choices, chosen, (index) => this.change("choose", { index }));
    return Object.assign(chooser, { disabled: !this.explorer.live });
  }

  drawActions(pinned, verdict) {
    const { explorer } = this;
    const { live, element } = explorer;
    const pin = {
      "aria-pressed": Boolean(pinned),
      "data-name": "pin",
      title: pinned ? `Unpin ${pinned}` : "Pin",
    };
    return [
      verdict &&
        h(
          "button.tx-verdict",
          {
            type: "button",
            "data-verdict": verdict.kind,
            title: [verdict.text, ...verdict.reasons].join("\n"),
            onclick: () => explorer.tools.open("run"),
          },
          `${VERDICT_SIGNS[verdict.kind]} ${verdict.text}`,
        ),
      live && [
        button("Run", () => explorer.tools.start("run"), { class: "tx-button tx-primary" }, "run"),
        labelled(iconButton("pin", pinned ? "Unpin" : "Pin", () => explorer.pin(!pinned), pin)),
      ],
      explorer.source.send && labelled(iconButton("code", "Copy as code", () => explorer.copyCode())),
      iconButton(
        "sidebar",
        "Show or hide the passes",
        () => (element.classList.toggle("tx-no-passes"), explorer.keepLayout()),
      ),
      iconButton("fullscreen", "Full screen", () =>
        document.fullscreenElement ? document.exitFullscreen() : element.requestFullscreen(),
      ),
    ];
  }

  field(name, input) {
    input.disabled ||= !this.explorer.live;
    return h("label.tx-field", {}, h("span", {}, name), input);
  }

  /** A changed value has its first beside it, which a click puts back. */
  control(control) {
    const { name, first, target } = control;
    const set = (value) => this.change("option", { name, value, target });
    const back = { class: "tx-plain", "aria-label": `Put back ${name}`, title: `Put back ${name}=${first}` };
    return h(
      "span.tx-control",
      {},
      this.field(target ? `${name} (${target})` : name, this.input(control, set)),
      first !== null && this.explorer.live && button(`↺ ${unquoted(first)}`, () => set(null), back),
    );
  }

  /** Values travel as Python source, so 128, None and 'fast' keep their types. */
  input({ name, value, choices, fixed }, set) {
    const named = { "aria-label": name, "data-name": name };
    if (value === "True" || value === "False") {
      const onchange = (event) => set(event.target.checked ? "True" : "False");
      return h("input", { type: "checkbox", ...named, checked: value === "True", onchange });
    }
    if (choices.length)
      return select(
        name,
        choices.map((choice) => [choice, unquoted(choice)]),
        value,
        set,
      );
    const style = `width: calc(${Math.min(Math.max(value.length, 3), 14)}ch + 16px)`;
    const onkeydown = keys({ Escape: (event) => (event.target.value = value) });
    const onchange = (event) => set(event.target.value);
    return h("input.tx-input", { ...named, value, style, disabled: fixed, onkeydown, onchange });
  }
}
