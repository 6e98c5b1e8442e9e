// A profile's heat: each row's share of the time, and its mark in the gutter.

import { h } from "./dom.js";
import { allSteps } from "./variant.js";

/**
 * Resolves to a function from a text's key and row to that row's heat, or to null if there is no profile.
 * Only the text `key` is hot: the other side of a diff may be code that was never sampled.
 */
export async function heatOf(library, key, variant) {
  if (!variant?.heat || !isOwnText(variant, key)) return null;
  const { places, rows } = variant.heat;
  if (rows[key]) return (text, row) => ({ share: text === key ? rows[key][row] : 0 });
  const [{ origins, chains }, python] = await Promise.all([
    library.ask("origins", key),
    variant.python ? library.ask("origins", variant.python) : { chains: [] },
  ]);
  // As for a click: the innermost line of the Python on show, so that Triton's own files are skipped.
  const shown = new Set(python.chains.flat());
  const heats = chains.map((chain) => {
    const place = chain.find((place) => shown.has(place)) ?? chain.at(-1);
    return { share: places[place], via: key === variant.python ? null : place };
  });
  return (text, row) => (text === key ? heats[origins[row]] : {});
}

/** While another variant compiles, a pane still shows the last one's rows. */
function isOwnText(variant, key) {
  return [variant.python, ...allSteps(variant).map((step) => step.text)].includes(key.replace("+", ""));
}

/** A share that comes `via` a Python line belongs to all that line's rows together, so it has no figure. */
export function heatMark({ share, via }) {
  if (!share) return h("span.tx-heat");
  const percent = `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
  const title = via
    ? `From line ${via.split(":").at(-1)}, which takes ${percent} of the time in all`
    : `${percent} of the time`;
  const style = `--tx-heat: ${share}`;
  return h(`span.tx-heat.${via ? "tx-heat-shared" : "tx-heat-own"}`, { title, style }, via ? "" : percent);
}
