// Reads a variant, which is one exploration as explorer/widgets/messages.py describes it.

const STAGE_TITLES = {
  python: "Python",
  ttir: "TTIR",
  ttgir: "TTGIR",
  "llvm-mlir": "LLVM-MLIR",
  "llvm-ir": "LLVM IR",
  ptx: "PTX",
  sass: "SASS",
  amdgcn: "AMDGCN",
};
const EXTENSIONS = {
  python: "py",
  linalg: "linalg.mlir",
  "llvm-mlir": "llvm.mlir",
  "llvm-ir": "ll",
  asm: "s",
};

export const stageTitle = (stage) => STAGE_TITLES[stage] ?? stage;

export const fileName = (variant, { stage, step }) =>
  [variant.name, step?.replace(/\W+/g, "-"), EXTENSIONS[stage] ?? stage].filter(Boolean).join(".");

export const stagesOf = (variant) => [...new Set(variant.steps.map((step) => step.stage))];

/** Steps in order, with LLVM's own passes before the step that runs them. */
export const allSteps = (variant) => variant.steps.flatMap((step) => [...(step.inner ?? []), step]);

/**
 * The texts for a stage, or for one step of it: `text`, and the text `before`. `step` made the text.
 * A stage that failed half way ends with its last good step.
 */
export function locate(variant, { stage, step: id }) {
  if (stage === "python") return { text: variant.python };
  const steps = id
    ? allSteps(variant).filter((step) => step.id === id)
    : variant.steps.filter((step) => step.stage === stage);
  if (steps.some((step) => step.status === "pending")) return { pending: true };
  const step = steps.findLast((step) => step.text) ?? steps[0];
  if (step && !step.text && step.status === "failed") return { text: step.before, step, failed: true };
  // A diff across a translation would be all of one text and then all of the other, so it starts after that.
  const [first] = steps;
  const before = first?.translates || first?.fixed ? first.text : first?.before;
  return {
    text: step?.text,
    before: steps.length === 1 && (first.translates || first.fixed) ? undefined : before,
    step,
  };
}

/** Which variant is pinned, such as `add (launch 2) on cpu.without("cse#1")`. */
export function pinTitle({ pin, pinnedLaunch, launches }) {
  const from =
    pinnedLaunch === null ? " (an earlier run)" : launches.length > 1 ? ` (launch ${pinnedLaunch + 1})` : "";
  return `${pin.name}${from} on ${pin.summary}`;
}
