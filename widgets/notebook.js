// The entry point in a notebook: connects an explorer to its kernel, through anywidget's model.

import { h } from "./dom.js";
import { Explorer } from "./explorer.js";
import { Outdated } from "./library.js";

const PATIENCE = 8000; // Milliseconds without an answer, after which the static copy is shown too.

function render({ model, el }) {
  const waiting = new Map();
  // The cell's next output is a static copy, for when there is no kernel. It is hidden while we are here.
  const cover = h(
    "style",
    {},
    `.tx-static[data-copy-of="${CSS.escape(model.get("_name"))}"] { display: none }`,
  );
  const timer = setTimeout(() => cover.remove(), PATIENCE);

  const source = {
    send: (message) => model.send(message),
    ask(query) {
      const known = model.get("_opening")[query];
      if (known) return Promise.resolve(known);
      if (!waiting.has(query)) {
        const answer = {};
        answer.promise = new Promise((resolve, reject) => Object.assign(answer, { resolve, reject }));
        waiting.set(query, answer);
        model.send({ query });
      }
      return waiting.get(query).promise;
    },
  };
  const settle = (query, answer) => {
    if (answer === null) waiting.get(query)?.reject(new Outdated(query));
    else waiting.get(query)?.resolve(answer);
    waiting.delete(query);
  };
  const explorer = new Explorer(source, model.get("_state"));
  const listeners = Object.entries({
    "msg:custom": ({ query, answer }) => {
      clearTimeout(timer);
      if (!cover.parentNode) el.append(cover);
      settle(query, answer);
    },
    "change:_opening": () => Object.entries(model.get("_opening")).forEach((entry) => settle(...entry)),
    "change:_state": () => explorer.update(model.get("_state")),
  });
  for (const [event, listener] of listeners) model.on(event, listener);
  el.classList.add("tx-host");
  el.append(explorer.element, cover);
  explorer.library.ask("help"); // Also shows whether a kernel is there.
  return () => {
    clearTimeout(timer);
    for (const [event, listener] of listeners) model.off(event, listener);
    explorer.dispose();
  };
}

export default { render };
