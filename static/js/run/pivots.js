// Marking pivots: by category, from a suggestion, with evidence and words.

import { all } from "../site.js";
import { showPanel } from "./panels.js";
import { saveForm, saveLabel, showLabels } from "./saving.js";
import { goTo, state } from "./state.js";

const formAt = (turn) => document.querySelector(`form[data-pivot="${turn}"]`);
let latest;

// The pivot that `e`, `w` and `m` mean: the one here, or else the one that was marked last.
const activeForm = () => formAt(state.turn) ?? formAt(latest) ?? all("form.pivot-form").at(-1);

export async function pivot(category, more = {}) {
  await showPanel("label");
  latest = state.turn;
  const form = formAt(state.turn);
  if (!form) return saveLabel({ kind: "pivot", turn: state.turn, category, version: 0, ...more });
  if (category) form.elements.category.value = category;
  await saveForm(form);
}

export async function accept(turn) {
  if (!state.suggested.length) throw new Error("No pivot is suggested for this run.");
  goTo(Number(turn ?? (state.suggested.includes(state.turn) ? state.turn : state.suggested[0])));
  const { evidence } = document.querySelector(`[data-suggestion="${state.turn}"]`).dataset;
  await pivot("", { from_suggestion: "yes", evidence_turn: evidence });
}

export async function noPivot() {
  await showPanel("label");
  if (!document.querySelector("form[data-draft='no pivot']")) await saveLabel({ kind: "no_pivot" });
}

export async function write(name) {
  if (!activeForm()?.elements[name]) await pivot("");
  await showPanel("label");
  const field = activeForm().elements[name];
  field.focus();
  field.setSelectionRange(field.value.length, field.value.length);
}

function selectedQuote() {
  const range = getSelection().isCollapsed ? null : getSelection().getRangeAt(0);
  const text = range?.startContainer.parentElement.closest(".turn .content > .text");
  if (!text) return null;
  const before = new Range();
  before.setStart(text, 0);
  before.setEnd(range.startContainer, range.startOffset);
  return {
    evidence_turn: text.closest(".turn").dataset.turn,
    quote_message: text.closest(".message").dataset.message,
    // Spreading counts code points, as the server does. `length` would count an emoji twice.
    quote_start: [...before.toString()].length,
    quote_text: range.toString(),
  };
}

export async function evidence() {
  const form = formAt(latest) ?? activeForm();
  if (!form?.elements.evidence_turn) throw new Error("Mark the pivot first, then its evidence.");
  const fields = selectedQuote() ?? { evidence_turn: state.turn, quote_text: "" };
  Object.entries(fields).forEach(([name, value]) => (form.elements[name].value = value));
  showLabels(await saveForm(form));
}
