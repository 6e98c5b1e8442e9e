// Works out what to mark in a text: rows from one Python line, a value's mentions, and search hits.

/** The line of the Python on show that a row came from, as "file.py:LINE". Triton's own files are skipped. */
export async function placeOf(library, key, row, pythonKey) {
  const { origins, chains } = await library.ask("origins", key);
  const chain = chains[origins[row]];
  const shown = pythonKey ? (await library.ask("origins", pythonKey)).chains.flat() : [];
  return chain.find((place) => shown.includes(place)) ?? chain.at(-1) ?? null;
}

/** Each mention is [start, stop, value, defines]. */
export async function mentionsIn(library, key, row) {
  return (await library.ask("names", key))[row] ?? [];
}

/** For one text: `linked` rows, `found` rows, and `spans` of [start, stop, class] by row. */
export async function marksOf(library, key, selection, search) {
  const marks = { linked: new Set(), mentioned: new Set(), found: new Set(), spans: new Map() };
  const mark = (row, span) => marks.spans.set(row, [...(marks.spans.get(row) ?? []), span]);
  if (selection?.place) {
    const { origins, chains } = await library.ask("origins", key);
    const hit = chains.map((chain) => chain.includes(selection.place));
    origins.forEach((chain, row) => hit[chain] && marks.linked.add(row));
  }
  if (selection?.value && selection.key === key) {
    (await library.ask("names", key)).forEach((mentions, row) => {
      for (const [start, stop, value, defines] of mentions) {
        if (value !== selection.value) continue;
        mark(row, [start, stop, defines ? "tx-definition" : "tx-use"]);
        marks.mentioned.add(row);
      }
    });
  }
  if (search) {
    const pattern = new RegExp(search.replace(/[^\w\s]/g, "\\$&"), "gi");
    (await library.ask("lines", key)).forEach((line, row) => {
      for (const found of line.matchAll(pattern)) {
        mark(row, [found.index, found.index + found[0].length, "tx-found"]);
        marks.found.add(row);
      }
    });
  }
  return marks;
}

/** Tokens as elements, cut where a span starts or stops. Each knows its column, for clicks. */
export function highlighted(tokens, spans) {
  const pieces = [];
  let column = 0;
  for (const [kind, text, at = column] of tokens) {
    column = at; // A line that has been abridged says where each token was.
    const end = column + text.length;
    const cuts = spans.flatMap((span) => span.slice(0, 2)).filter((cut) => cut > column && cut < end);
    let start = column;
    for (const stop of [...new Set(cuts), end].sort((a, b) => a - b)) {
      const classes = spans.filter((span) => span[0] <= start && stop <= span[1]).map((span) => span[2]);
      if (kind) classes.push(`tx-${kind}`);
      const part = text.slice(start - column, stop - column);
      const piece = classes.length ? document.createElement("span") : part;
      if (classes.length)
        Object.assign(piece, { className: classes.join(" "), textContent: part, column: start, token: text });
      pieces.push(piece);
      start = stop;
    }
    column = end;
  }
  return pieces;
}
