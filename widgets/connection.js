// The line to the kernel: questions, commands and their replies, and whether anybody is there to answer.

import { Outdated } from "./library.js";

const POLL_EVERY = 250; // Milliseconds.
const SLOW_ANSWER = 1000;

/** Like an outdated question, this one is no error of the page's. */
export class KernelGone extends Outdated {}

function deferred() {
  const outcome = {};
  outcome.promise = new Promise((resolve, reject) => Object.assign(outcome, { resolve, reject }));
  return outcome;
}

/**
 * The kernel sends each new state unasked, but from another thread, and Colab drops those. So while there is
 * work and nothing arrives, the page asks. An idle page sends nothing, and an idle kernel can be culled.
 */
export class Connection {
  constructor(model) {
    Object.assign(this, { model, state: model.get("_state"), layout: model.get("_layout") });
    this.id = Math.random().toString(36).slice(2);
    this.sent = 0;
    this.questions = new Map();
    this.commands = new Map(); // By ticket, until the state holds the reply.
    this.gone = this.waiting = false;
    this.onchange = () => {};
    this.listeners = Object.entries({
      "msg:custom": (message) => this.hear(message),
      "change:_state": () => this.take(model.get("_state")),
      "change:_opening": () => {
        for (const [query, answer] of Object.entries(model.get("_opening"))) this.settle({ query, answer });
      },
    });
    for (const [event, listener] of this.listeners) model.on(event, listener);
    // JupyterLab tells us at once. Elsewhere we learn it when a message cannot be sent.
    this.watch = (_, status) => /restarting|dead|terminating/.test(status) && this.end();
    this.kernel = model.widget_manager?.kernel;
    this.kernel?.statusChanged?.connect(this.watch);
    this.timer = setInterval(() => this.tick(), POLL_EVERY);
  }

  /** The names of the commands that have not been taken up. */
  get pending() {
    return [...this.commands.values()].map(({ command }) => command);
  }

  post(message) {
    try {
      if (!this.gone) this.model.send(message);
    } catch {
      this.end();
    }
  }

  ask(query) {
    const known = this.model.get("_opening")[query];
    if (known) return Promise.resolve(known);
    if (this.gone) return Promise.reject(new KernelGone(query));
    if (this.questions.has(query)) return this.questions.get(query).promise;
    const question = Object.assign(deferred(), { at: performance.now() });
    this.questions.set(query, question);
    this.post({ query });
    return question.promise;
  }

  /** Resolves to the command's reply, which is `{lost: true}` if there will be none. */
  send(command, details) {
    if (this.gone) return Promise.resolve({ lost: true });
    const [ticket, reply] = [`${this.id}-${++this.sent}`, deferred()];
    this.commands.set(ticket, { ...reply, command });
    this.post({ command, ticket, details });
    return reply.promise;
  }

  keep(layout) {
    this.post({ layout });
  }

  refresh() {
    return this.ask("state").catch(() => {});
  }

  tick() {
    if (this.commands.size || (this.state.busy && !this.wasPushed)) this.refresh();
    this.wasPushed = false;
    const waiting =
      this.commands.size > 0 && performance.now() - this.questions.get("state")?.at > SLOW_ANSWER;
    if (waiting === this.waiting) return;
    this.waiting = waiting;
    this.onchange();
  }

  hear(message) {
    if (message.query === "state" && message.answer) this.take(message.answer, false);
    this.settle(message);
  }

  settle({ query, answer, error }) {
    const question = this.questions.get(query);
    this.questions.delete(query);
    if (error) question?.reject(new Error(error));
    else if (answer === null) question?.reject(new Outdated(query));
    else question?.resolve(answer);
  }

  take(state, pushed = true) {
    this.wasPushed ||= pushed;
    if (state.version <= this.state.version || this.gone) return;
    this.state = state;
    // Commands are taken up in order, and only the latest replies are kept.
    const tickets = [...this.commands.keys()];
    for (const ticket of tickets.slice(0, tickets.findLastIndex((ticket) => state.replies[ticket]) + 1)) {
      this.commands.get(ticket).resolve(state.replies[ticket] ?? {});
      this.commands.delete(ticket);
    }
    this.waiting &&= this.commands.size > 0;
    this.onchange();
  }

  end() {
    if (this.gone) return;
    Object.assign(this, { gone: true, waiting: false, state: { ...this.state, busy: null, running: null } });
    for (const [query, { reject }] of this.questions) reject(new KernelGone(query));
    for (const { resolve } of this.commands.values()) resolve({ lost: true });
    this.questions.clear();
    this.commands.clear();
    queueMicrotask(() => this.onchange()); // This may have been called in the middle of an update.
  }

  dispose() {
    clearInterval(this.timer);
    this.kernel?.statusChanged?.disconnect(this.watch);
    for (const [event, listener] of this.listeners) this.model.off(event, listener);
  }
}
