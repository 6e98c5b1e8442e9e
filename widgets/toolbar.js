// The top row: which launch, the target, options and constexprs, and Run with its verdict.

import { button, h, iconButton, keys, refill, select } from "./dom.js";

const VERDICT_SIGNS = { match: "✔", mismatch: "✖", error: "✖", unchecked: "?" };

/** An icon that also spells out its name where there is room. */
const labelled = (control) => (control.classList.add("tx-labelled"), control);

export class Toolbar {
  constructor(explorer) {
    this.explorer = explorer;
    this.settings = h("div.tx-settings");
    this.actions = h("div.tx-actions");
    this.more = h("div.tx-more", { hidden: true });
    this.element = h("header", {}, h("div.tx-toolbar", {}, this.settings, this.actions), this.more);
  }

  update() {
    const { explorer } = this;
    const { variant, launches, chosen, pin, verdict, refusal, handled } = explorer.state;
    const [first, rest] = [true, false].map((first) =>
      variant.controls.filter((control) => control.first === first),
    );
    const undone = refusal && handled; // A refused value gives way to the one that holds.
    refill(
      this.settings,
      [launches, chosen, variant.target, first, rest.length, this.more.hidden, undone],
      () => [
        launches.length > 1
          ? select(
              "Launch",
              launches.map((label, index) => [index, `${index + 1}. ${label}`]),
              chosen,
              (index) => explorer.send("choose", { index }),
            )
          : h("b.tx-name", { title: launches[0] }, variant.name),
        this.field(
          "target",
          select(
            "Target",
            variant.targets.map((name) => [name, name]),
            variant.target,
            (name) => explorer.send("target", { name }),
          ),
        ),
        first.map((control) => this.control(control)),
        rest.length > 0 &&
          button(
            "Options",
            () => ((this.more.hidden = !this.more.hidden), this.update()),
            { "aria-expanded": !this.more.hidden },
            "down",
          ),
      ],
    );
    refill(this.more, [rest, undone], () => rest.map((control) => this.control(control)));
    refill(this.actions, [Boolean(pin), verdict], () => [
      verdict &&
        h(
          "button.tx-verdict",
          {
            type: "button",
            "data-verdict": verdict.kind,
            title: verdict.text,
            onclick: () => explorer.tools.open("run"),
          },
          `${VERDICT_SIGNS[verdict.kind]} ${verdict.text}`,
        ),
      explorer.live &&
        button("Run", () => explorer.tools.start("run"), { class: "tx-button tx-primary" }, "run"),
      explorer.live &&
        labelled(
          iconButton("pin", pin ? "Unpin" : "Pin", () => explorer.pin(!pin), {
            "aria-pressed": Boolean(pin),
            "data-name": "pin",
          }),
        ),
      explorer.live &&
        labelled(iconButton("code", "Copy as code", () => explorer.copy(explorer.state.variant.code))),
      iconButton("sidebar", "Show or hide the passes", () =>
        explorer.element.classList.toggle("tx-no-passes"),
      ),
      iconButton("fullscreen", "Full screen", () =>
        document.fullscreenElement ? document.exitFullscreen() : explorer.element.requestFullscreen(),
      ),
    ]);
  }

  field(name, input) {
    input.disabled ||= !this.explorer.live;
    return h("label.tx-field", {}, h("span", {}, name), input);
  }

  /** Values travel as Python source, so 128, None and 'fast' keep their types. */
  control({ name, value, choices, fixed }) {
    const set = (value) => this.explorer.send("option", { name, value });
    const named = { "aria-label": name, "data-name": name };
    if (value === "True" || value === "False") {
      const onchange = (event) => set(event.target.checked ? "True" : "False");
      return this.field(
        name,
        h("input", { type: "checkbox", ...named, checked: value === "True", onchange }),
      );
    }
    if (choices.length)
      return this.field(
        name,
        select(
          name,
          choices.map((choice) => [choice, choice.replace(/^'(.*)'$/, "$1")]),
          value,
          set,
        ),
      );
    const style = `width: calc(${Math.min(Math.max(value.length, 3), 14)}ch + 16px)`;
    const onkeydown = keys({ Escape: (event) => (event.target.value = value) });
    return this.field(
      name,
      h("input.tx-input", {
        ...named,
        value,
        style,
        disabled: fixed,
        onkeydown,
        onchange: (event) => set(event.target.value),
      }),
    );
  }
}
