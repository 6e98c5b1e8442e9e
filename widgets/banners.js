// The notices above the panes: the kernel's absence, failures, doubts, offers and remarks.

import { h, iconButton, link, refill } from "./dom.js";

export const GONE = "The kernel is gone: run the cell again.";
const WAITING =
  "Waiting for the kernel, which may be running a cell. If it was restarted, run this cell again.";

const sentence = (...parts) => h("pre", {}, parts);
const alarm = (...parts) => h("div.tx-banner.tx-bad", { role: "alert" }, parts);
const caution = (...parts) => h("div.tx-banner.tx-caution", { role: "alert" }, sentence(parts));

export class Banners {
  constructor(explorer) {
    this.explorer = explorer;
    this.dismissed = new Set();
    this.reply = {}; // To the latest command.
    this.element = h("div.tx-banners");
  }

  /** Shows a reply's refusal and remarks, until the next command. */
  answer(reply) {
    this.reply = reply;
    for (const remark of reply.remarks ?? []) this.dismissed.delete(remark);
    this.update();
  }

  update() {
    const { state, source, live, panes, tools, verdict } = this.explorer;
    const { variant, others, problem, history } = state;
    const { refusal, remarks: said = [] } = this.reply;
    const elsewhere = panes.map(({ choice }) => choice.target && others[choice.target]).filter(Boolean);
    const failures = [variant, ...new Set(elsewhere)].filter(({ error }) => error);
    const doubts = verdict && !tools.isShowing("run") ? verdict.reasons : [];
    const drafts = [...this.explorer.drafts.keys()].filter(
      (id) => !panes.some((pane) => pane.editor.step === id),
    );
    const differs = history.differs && !panes.some(({ choice }) => choice.mode === "previous");
    const offers = live && variant.error?.step !== "frontend" && { differs, offered: history.offered };
    const remarks = [...state.notes, ...variant.notes, ...said].filter((text) => !this.dismissed.has(text));
    const errors = failures.map(({ error }) => error);
    const unfit = [...new Set([variant, ...elsewhere])].flatMap(({ cannotLaunch }) => cannotLaunch);
    const facts = [source.gone, source.waiting, errors, refusal, problem, doubts, drafts, offers, remarks];
    refill(this.element, [...facts, unfit], () => [
      source.gone && caution(h("b", {}, GONE), " Copy as code still has your changes."),
      source.waiting && caution(WAITING),
      failures.map((failed) => this.failure(failed)),
      unfit.map((text) => alarm(sentence(h("b", {}, "✖ Does not fit."), " ", text))),
      refusal && alarm(sentence(h("b", {}, "Not done."), " ", refusal)),
      problem && alarm(sentence(problem)),
      doubts.map((text) => caution(text)),
      drafts.map((step) => this.draft(step)),
      offers && this.offer(offers),
      remarks.map((text) => this.note(text, () => (this.dismissed.add(text), this.update()))),
    ]);
  }

  note(content, dismiss) {
    return h(
      `${content}`.startsWith("⚠") ? "div.tx-banner.tx-caution" : "div.tx-banner",
      { role: "note" },
      sentence(content),
      dismiss && iconButton("close", "Dismiss", dismiss),
    );
  }

  failure({ error, target }) {
    const { explorer } = this;
    const what = error.step === "frontend" ? "The kernel does not compile" : `${error.step} failed`;
    const title = `✖ ${what}${target === explorer.state.variant.target ? "" : ` for ${target}`}`;
    const line = error.place && link(`Python line ${error.line}`, () => explorer.showPlace(error.place));
    return alarm(h("div", {}, h("b", {}, title), " ", line, sentence(error.message)));
  }

  draft(step) {
    const { explorer } = this;
    const discard = () => (explorer.drafts.delete(step), explorer.update());
    return this.note([
      `Your edit after ${step} has not been applied.`,
      link("Resume", () => explorer.right.resume(step)),
      link("Discard it", discard),
    ]);
  }

  offer({ differs, offered }) {
    const { explorer } = this;
    const diff = differs && link("Show the diff", () => explorer.right.compareWith("previous"));
    const work = offered.length > 0 && [
      `Earlier you had ${offered.join(", ")}.`,
      link("Restore", () => explorer.restore()),
    ];
    return (
      (diff || work) &&
      this.note([diff && ["This differs from the previous run.", diff, work && "\n"], work], () =>
        explorer.send("dismiss"),
      )
    );
  }
}
