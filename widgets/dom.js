// Builds elements. Text always goes in as text, never as markup.

/** `h("button.tx-tab", {title, onclick}, ...children)`. Null and false children and attributes are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

/** Replaces an element's children. The focus returns to the new child with the same `data-name`. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.name;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  if (focused) element.querySelector(`[data-name="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  return element;
}

const drawnFrom = new WeakMap();

/** Like `fill`, but only if `facts` differ from last time, so that typing and open menus survive an update. */
export function refill(element, facts, children) {
  const signature = JSON.stringify(facts);
  if (drawnFrom.get(element) !== signature) fill(element, children());
  drawnFrom.set(element, signature);
}

const ICONS = {
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.3 10.3L14 14",
  copy: "M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1",
  code: "M5 4.5L1.5 8L5 11.5M11 4.5L14.5 8L11 11.5M9.2 3l-2.4 10",
  download: "M8 2v8.5M4.5 7L8 10.5L11.5 7M2.5 13.5h11",
  edit: "M2.5 13.5l.8-3.2L11 2.6L13.4 5l-7.7 7.7zM9.5 4.1l2.4 2.4",
  wrap: "M2 3.5h12M2 8h9.5a2.25 2.25 0 0 1 0 4.5H8M9.8 10.7L8 12.5l1.8 1.8M2 12.5h3",
  locations: "M8 14.3S3.5 10 3.5 6.5a4.5 4.5 0 0 1 9 0C12.5 10 8 14.3 8 14.3M8 5.2a1.3 1.3 0 1 0 .01 0",
  split: "M2 3h12v10H2zM8 3v10",
  widen: "M1.5 8h13M4.5 5l-3 3l3 3M11.5 5l3 3l-3 3",
  fullscreen: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  sidebar: "M2 3h12v10H2zM6 3v10",
  pin: "M5 2.5h6M6 2.5V7l-2 3h8l-2-3V2.5M8 10v4.5",
  up: "M4 10l4-4l4 4",
  down: "M4 6l4 4l4-4",
  close: "M4 4l8 8M12 4l-8 8",
  run: "M4.5 3v10L13 8z",
  undo: "M5.5 3L2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H6.5",
  redo: "M10.5 3l3 3l-3 3M13.5 6H6a3.5 3.5 0 0 0 0 7h3.5",
  lock: "M4 7.5h8v6H4zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
};

export function icon(name) {
  const element = h(`span.tx-icon.tx-icon-${name}`, { "aria-hidden": true });
  element.innerHTML = `<svg viewBox="0 0 16 16"><path d="${ICONS[name]}"/></svg>`;
  return element;
}

export function button(label, onclick, attributes = {}, glyph = null) {
  return h(
    "button.tx-button",
    { type: "button", "data-name": label, onclick, ...attributes },
    glyph && icon(glyph),
    label,
  );
}

export const link = (label, onclick) => button(label, onclick, { class: "tx-link" });

export function iconButton(glyph, label, onclick, attributes = {}) {
  const named = { title: label, "aria-label": label, "data-name": label };
  return h("button.tx-icon-button", { type: "button", ...named, onclick, ...attributes }, icon(glyph));
}

/** `choices` are [value, label] pairs. */
export function select(label, choices, chosen, onchoose) {
  const onchange = (event) => onchoose(choices[event.target.selectedIndex][0]);
  const options = choices.map(([value, text]) => h("option", { selected: value === chosen }, text));
  return h("select.tx-select", { "aria-label": label, "data-name": label, onchange }, options);
}

/** A row of tabs that the arrow keys walk. `tabs` are {id, label, note}. */
export function tabList(label, tabs, chosen, onchoose) {
  const stop = tabs.some((tab) => tab.id === chosen) ? chosen : tabs[0]?.id;
  const onkeydown = (event) => {
    const neighbour = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[event.key];
    event.target[neighbour]?.focus();
    event.target[neighbour]?.click();
  };
  const tab = ({ id, label, note }) => {
    const state = { "aria-selected": id === chosen, tabindex: id === stop ? 0 : -1, "data-note": note };
    return h(
      "button.tx-tab",
      { type: "button", role: "tab", "data-name": id, onclick: () => onchoose(id), ...state },
      label,
    );
  };
  return h("div.tx-tabs", { role: "tablist", "aria-label": label, onkeydown }, tabs.map(tab));
}

/** A key handler from a table such as {ArrowUp: …, "Ctrl+Enter": …}. Cmd counts as Ctrl. Shift is optional. */
export function keys(table) {
  return (event) => {
    const held = (event.ctrlKey || event.metaKey ? "Ctrl+" : "") + (event.altKey ? "Alt+" : "");
    const action = (event.shiftKey && table[`${held}Shift+${event.key}`]) || table[held + event.key];
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action(event);
  };
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

export function tally({ added, removed }) {
  return h(
    "span.tx-tally",
    {},
    h("span.tx-plus", {}, `+${added}`),
    " ",
    h("span.tx-minus", {}, `−${removed}`),
  );
}
