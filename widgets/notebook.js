// The entry point in a notebook: connects an explorer to its kernel, through anywidget's model.

import { Connection } from "./connection.js";
import { h } from "./dom.js";
import { Explorer } from "./explorer.js";
import { unlessOutdated } from "./library.js";

function render({ model, el }) {
  const connection = new Connection(model);
  const explorer = new Explorer(connection);
  // The cell's next output is a static copy, for when there is no kernel. It is hidden while there is one.
  const cover = h(
    "style",
    {},
    `.tx-static[data-copy-of="${CSS.escape(model.get("_name"))}"] { display: none }`,
  );
  connection.onchange = () => {
    if (connection.gone) cover.remove();
    explorer.update();
  };
  const check = () => {
    // A widget that was saved with its notebook has no line to a kernel, and sending does nothing.
    if (el.closest(".jupyter-widgets-disconnected")) connection.end();
    else connection.refresh();
  };
  const timer = setTimeout(check, 100);
  explorer.element.addEventListener("pointerenter", check);
  el.classList.add("tx-host");
  el.append(explorer.element, cover);
  explorer.library.ask("help").catch(unlessOutdated); // Now, since the kernel may be busy later.
  return () => {
    clearTimeout(timer);
    connection.dispose();
    explorer.dispose();
  };
}

export default { render };
