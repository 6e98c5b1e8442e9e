// The controls round a pane's code: its tabs, the bar under them, and the footer.

import { counted, h, iconButton, refill, select, tabList, tally } from "./dom.js";
import { unlessOutdated } from "./library.js";
import { allSteps, fileName, stageTitle } from "./variant.js";

const HIT_NOUNS = { found: ["match", "matches"], mentioned: ["mention"], linked: ["linked line"] };

const MODE_HELP = { previous: "Compare with the cell's previous run, under the target and switches on show" };

const toggleButton = (glyph, label, pressed, onclick) =>
  iconButton(glyph, label, onclick, { "aria-pressed": Boolean(pressed) });

export class PaneBars {
  constructor(explorer, pane) {
    Object.assign(this, { explorer, pane });
    this.tabs = h("div.tx-pane-tabs");
    this.bar = h("div.tx-pane-bar");
    this.actions = h("span");
    this.status = h("span.tx-pane-status");
    this.footer = h("div.tx-pane-footer", {}, this.actions, this.status);
  }

  update(variant, stages) {
    const { pane } = this;
    const { choice } = pane;
    const note = (stage) =>
      ["failed", "pending", "skipped"].find((status) =>
        variant.steps.some((step) => step.stage === stage && step.status === status),
      );
    const tabs = stages.map((id) => ({ id, label: stageTitle(id), note: note(id) }));
    const choose = (stage) =>
      pane.choose({ stage, step: null, mode: pane.comparesVariants ? choice.mode : "text" });
    refill(this.tabs, [tabs, choice.stage], () => tabList(`${pane.name} stage`, tabs, choice.stage, choose));
    this.drawBar(variant);
  }

  drawBar(variant) {
    const { explorer, pane } = this;
    const { choice, against, wrapped } = pane;
    const { step } = pane.found;
    const isIR = choice.stage !== "python";
    const searching = !pane.searchBar.hidden;
    const editable = explorer.live && !choice.target && Boolean(step?.text) && !step.within && !step.fixed;
    const steps = allSteps(variant).filter(({ stage }) => stage === choice.stage);
    const end = steps.some(({ edited }) => edited) ? "end of stage (edited)" : "end of stage";
    const positions = [[null, end], ...steps.map(({ id, title }) => [id, `after ${title}`])];
    const modes = Object.entries({
      text: "IR",
      diff: "Diff",
      ...(explorer.state.pin && { pin: "vs pin" }),
      ...(explorer.state.history.hasPrevious && !choice.target && { previous: "vs last run" }),
    });
    const modeButton = ([mode, label]) => {
      const state = { "data-name": mode, title: MODE_HELP[mode], "aria-pressed": mode === choice.mode };
      return h("button", { type: "button", ...state, onclick: () => pane.choose({ mode }) }, label);
    };
    const flip = (name) => () => pane.choose({ [name]: !choice[name] });
    const hasLocations = explorer.live && isIR && !against;
    refill(
      this.bar,
      [choice, positions, modes, editable, Boolean(against), wrapped, searching, variant.label],
      () => [
        isIR && select("Position", positions, choice.step, (step) => pane.choose({ step })),
        isIR && h("span.tx-segments", { role: "group", "aria-label": "View" }, modes.map(modeButton)),
        !isIR && h("span.tx-file", { title: variant.label }, variant.label),
        h("span.tx-spacer"),
        toggleButton("search", "Search", searching, () => pane.toggleSearch(!searching)),
        against && toggleButton("split", "Split diff", choice.split, flip("split")),
        toggleButton("wrap", "Wrap lines", wrapped, () => pane.toggleWrap()),
        hasLocations && toggleButton("locations", "Show locations", choice.locations, flip("locations")),
        editable && iconButton("edit", "Edit this IR", () => pane.edit().catch(unlessOutdated)),
      ],
    );
  }

  drawFooter() {
    const { explorer, pane } = this;
    const { choice } = pane;
    const { target, targets, triton } = explorer.state.variant;
    const others = targets.filter((name) => name !== target && (explorer.live || name === choice.target));
    const choices = [[null, target], ...others.map((name) => [name, name])];
    const ifShown = (action) => () =>
      pane.code.view && !pane.code.element.hidden && action().catch(unlessOutdated);
    refill(this.actions, [choices, choice.target, choice.widened, triton], () => [
      select(`${pane.name} target`, choices, choice.target, (name) => pane.choose({ target: name })),
      triton && h("span.tx-triton", { title: triton }, triton),
      iconButton(
        "copy",
        "Copy text",
        ifShown(async () => explorer.copy(await this.shownText())),
      ),
      iconButton(
        "download",
        "Download",
        ifShown(() => this.download()),
      ),
      toggleButton("widen", "Widen this pane", choice.widened, () =>
        pane.choose({ widened: !choice.widened }),
      ),
    ]);
  }

  /** The view's size, and what Previous and Next walk through. */
  drawStatus() {
    const { code, loader } = this.pane;
    const { view, hits, kind, cursor } = code;
    const position = hits.includes(cursor) && hits.length > 1 ? `${hits.indexOf(cursor) + 1} of ` : "";
    const walks = Boolean(kind) || hits.length > 0;
    const parts = () => [
      view.changes ? tally(view) : !walks && counted(view.count, "line"),
      walks && h("span.tx-hits", {}, position + counted(hits.length, ...(HIT_NOUNS[kind] ?? ["change"]))),
      walks && iconButton("up", "Previous", () => code.step(-1)),
      walks && iconButton("down", "Next", () => code.step(1)),
    ];
    refill(this.status, [loader.wanted, view?.texts, position, hits.length, kind, code.element.hidden], () =>
      view && !code.element.hidden ? parts() : [],
    );
  }

  /** A unified diff, or the text with or without its locations. */
  async shownText() {
    const { view } = this.pane.code;
    const { library } = this.explorer;
    return view.changes
      ? library.ask("patch", ...view.texts)
      : `${(await library.ask("lines", view.key)).join("\n")}\n`;
  }

  /** A download is the compiler's own text, whole, so that other tools can read it. */
  async download() {
    const { code, variant, choice } = this.pane;
    const { changes, key } = code.view;
    const text = await (changes ? this.shownText() : this.explorer.library.ask("text", key));
    const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
    h("a", { href, download: fileName(variant, choice) + (changes ? ".diff" : "") }).click();
    URL.revokeObjectURL(href);
  }
}
