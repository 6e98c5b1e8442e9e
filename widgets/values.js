// Turns a click on a variable or an IR value into a look at what it held, and works the report's controls.

const RECORDED_STAGES = ["ttir", "linalg"];
const ACCESS = /^(?:load|store|atomic_\w+)$/;

/** The inputs of the Values investigation for a selection, or null if that has no value to show. */
export async function valueInputs(explorer, { pane, key, row, mention, place }) {
  const { variant } = explorer.state;
  const isOpen = explorer.tools.isShowing("values");
  if (!pane || pane.choice.target || variant.error || !variant.hasArguments) return null;
  const { number, tokens } = await explorer.library.row(key, row);
  const text = tokens.map((token) => token[1]).join("");
  const name = mention && text.slice(mention[0], mention[1]);
  const { program, trip } = explorer.tools.shownInputs;
  if (key === variant.python) {
    if (!name) return isOpen && place ? { program, trip, place } : null;
    return { program, trip, place, name: ACCESS.test(name) ? name.replace(/_.*/, "") : name };
  }
  const step = variant.steps.findLast((step) => step.text === key.replace("+", "") && !step.fixed);
  if (name?.[0] === "%" && RECORDED_STAGES.includes(step?.stage))
    return { program, trip, step: step.id, name, ir_line: `${number}` };
  return isOpen && place ? { program, trip, place } : null;
}

/** A report's control sets one input, or one number of it, and keeps the others. */
export function inputsAfter({ value, dataset }) {
  const inputs = JSON.parse(dataset.inputs);
  const numbers = (inputs[dataset.input] ?? "").split(",");
  numbers[dataset.index ?? 0] = value;
  return { ...inputs, [dataset.input]: numbers.join(",") };
}
