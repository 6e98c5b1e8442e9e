// Fetches the rows that a pane has chosen, and says so when they are not there.

import { GONE } from "./banners.js";
import { KernelGone } from "./connection.js";
import { h, link, refill } from "./dom.js";
import { Outdated, unlessOutdated } from "./library.js";
import { DiffView, TextView } from "./views.js";

const SLOW_LOAD = 300; // Milliseconds, after which the text that is being replaced is taken away.

export class Loader {
  constructor(pane, top = 0) {
    Object.assign(this, { pane, top }); // The first row in view.
    this.line = null; // The line to go to, once the text is there.
    this.message = h("div.tx-pane-message", { hidden: true });
    const { code, explorer } = pane;
    code.scroller.element.addEventListener("scrollend", () => {
      if (!this.loading && !code.element.hidden) this.top = code.scroller.top;
      explorer.keepLayout();
    });
  }

  /** What the rows on show must be of, if they are to stay while newer ones are made. */
  get subject() {
    const { choice, explorer } = this.pane;
    return JSON.stringify([explorer.state.chosen, choice.target, choice.stage, choice.step, choice.mode]);
  }

  /** A `remark` has the `text` to say, or says `what` the pane is compared with. */
  load({ text, pending, failed, step }, against, remark) {
    const { choice, explorer } = this.pane;
    if (failed) remark = { text: `${step.name} failed. This is the text that it was given.` };
    if (!text) remark = { text: explorer.busy ? "" : "Not reached: the compile stopped before this." };
    this.remark = remark;
    if (!pending) {
      const key = text && choice.locations && !against && choice.stage !== "python" ? `${text}+` : text;
      const wanted = JSON.stringify([key, against, against && choice.split]);
      if (wanted !== this.wanted) this.open(wanted, key, against);
      else if (!this.loading && !this.trouble) this.arrive().catch(unlessOutdated);
    }
    this.drawMessage();
  }

  async open(wanted, key, against) {
    const { choice, code } = this.pane;
    const { library } = this.pane.explorer;
    Object.assign(this, { wanted, loading: Boolean(key), trouble: null });
    if (!key) return;
    const slow = setTimeout(() => {
      if (wanted === this.wanted && this.loading) this.trouble = "Waiting for the kernel…";
      this.drawMessage();
    }, SLOW_LOAD);
    try {
      const view = await (against
        ? DiffView.open(library, against, key, choice.split)
        : TextView.open(library, key));
      if (wanted !== this.wanted) return;
      const place = JSON.stringify([choice.target, choice.stage, Boolean(against)]);
      // A toggle, the next pass, a reload or the cell's next run keeps the reader's place.
      const stays = place === (this.place ?? place) && !against;
      await code.show(view, stays ? this.top : 0, () => {
        if (wanted !== this.wanted) return;
        Object.assign(this, { place, loading: false, trouble: null, shown: this.subject });
        if (!stays) this.top = code.scroller.element.scrollLeft = 0;
        this.drawMessage();
      });
      if (wanted === this.wanted) await this.arrive({ reveal: !stays && !against });
    } catch (error) {
      if (wanted !== this.wanted) return;
      this.loading = false;
      if (error instanceof KernelGone) this.trouble = GONE;
      else if (error instanceof Outdated) this.wanted = null;
      else this.trouble = `This text cannot be shown. ${error.message}`;
      this.drawMessage();
    } finally {
      clearTimeout(slow);
    }
  }

  /** Marks the rows on show, and goes to the line that a report has asked for. */
  async arrive(options) {
    const { line } = this;
    Object.assign(this, { shown: this.subject, line: null });
    await this.pane.code.mark(options);
    if (line) await this.pane.code.goToLine(line);
  }

  /** Says why there are no rows, or what they are. Rows are never left under another text's name. */
  drawMessage() {
    const { pane, remark } = this;
    const { found, code, explorer } = pane;
    const isElsewhere = found.pending && this.shown !== this.subject;
    const absent = found.pending ? isElsewhere && (explorer.source.gone ? GONE : "Compiling…") : this.trouble;
    let text = absent || (found.pending ? "" : remark?.text);
    if (!text && !found.pending && !this.loading) {
      const isSame = code.view?.changes?.length === 0;
      if (remark?.what) text = `${isSame ? "The same as" : "Compared with"} ${remark.what}.`;
      else if (isSame)
        text =
          found.step.enabled === false && pane.choice.step ? `${found.step.name} is off.` : "No changes.";
    }
    const anyway = !absent && remark?.pair;
    refill(this.message, [text, anyway], () => [
      h("span", {}, text),
      anyway && link("Compare anyway", () => ((pane.allowedPair = anyway), explorer.update())),
    ]);
    Object.assign(this.message, { hidden: !text, title: text || "" });
    code.element.hidden = Boolean(absent) || !(found.text || found.pending);
    pane.element.setAttribute("aria-busy", Boolean((found.pending && !explorer.source.gone) || this.loading));
    pane.bars.drawStatus();
  }
}
