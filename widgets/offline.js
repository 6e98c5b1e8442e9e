// The entry point of the offline page, which carries its state and every answer as compressed JSON.

import { Explorer } from "./explorer.js";
import { Outdated } from "./library.js";

const packed = Uint8Array.from(atob(document.getElementById("tx-data").textContent), (letter) =>
  letter.charCodeAt(0),
);
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
const { state, answers } = await new Response(unpacked).json();

const ask = async (query) => answers[query] ?? Promise.reject(new Outdated(query));
document.body.replaceChildren(new Explorer({ ask, state, layout: {}, pending: [] }).element);
