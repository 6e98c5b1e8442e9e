// A sentence or two about a pass or an operation, shown while the pointer rests on it.

import { fill, h } from "./dom.js";
import { unlessOutdated } from "./library.js";

const DELAY = 350;

export class Help {
  constructor(root, library) {
    Object.assign(this, { root, library });
    this.element = h("div.tx-tooltip", { role: "tooltip", hidden: true });
    root.addEventListener("pointerover", ({ target }) => this.consider(target));
    for (const type of ["pointerleave", "pointerdown", "keydown", "wheel"]) {
      root.addEventListener(type, () => this.consider(null), {
        capture: type !== "pointerleave",
        passive: true,
      });
    }
  }

  async ofPass(name) {
    const { passes } = await this.library.ask("help");
    return Object.hasOwn(passes, name) ? passes[name] : null;
  }

  /** The longest known start of a name decides: `ld.global.v4.b32` is explained by `ld.global`. */
  async ofOperation(language, name) {
    const known = (await this.library.ask("help")).operations[language] ?? {};
    const starts = Object.keys(known).filter((start) =>
      start.endsWith("*") ? name.startsWith(start.slice(0, -1)) : `${name}.`.startsWith(`${start}.`),
    );
    return known[starts.sort((a, b) => b.length - a.length)[0]];
  }

  consider(target) {
    const subject = target?.closest("[aria-selected=false] > [data-pass], .tx-op");
    if (subject && subject === this.subject) return;
    clearTimeout(this.timer);
    this.element.hidden = true;
    this.subject = subject;
    if (subject) this.timer = setTimeout(() => this.show(subject).catch(unlessOutdated), DELAY);
  }

  async show(subject) {
    const name = subject.dataset.pass ?? subject.token?.replaceAll('"', "");
    const language = subject.closest(".tx-cell")?.facts?.language;
    const text =
      name && (await (subject.dataset.pass ? this.ofPass(name) : this.ofOperation(language, name)));
    if (!text || subject !== this.subject || !subject.isConnected) return;
    fill(this.element, h("b", {}, name), text).hidden = false;
    const [frame, box, tip] = [this.root, subject, this.element].map((element) =>
      element.getBoundingClientRect(),
    );
    // Help for a pass stands beside the list, so that it covers no switch.
    const row = subject.closest(".tx-pass")?.getBoundingClientRect();
    const [left, top] = row ? [row.right + 6, row.top] : [box.left, box.bottom + 4];
    const fits = top + tip.height + 4 < frame.bottom;
    this.element.style.left = `${Math.max(4, Math.min(left - frame.left, frame.width - tip.width - 8))}px`;
    this.element.style.top = `${(fits ? top : box.top - tip.height - 4) - frame.top}px`;
  }
}
