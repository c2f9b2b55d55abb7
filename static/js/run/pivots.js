// Marking pivots: by category, from a suggestion, with evidence and words.
// A new pivot's form is there before the server answers, so that typing can start at once.

import "../pivot-rows.js";
import { all } from "../site.js";
import { toast } from "../toast.js";
import { draftNames } from "./drafts.js";
import { showPanel } from "./panels.js";
import { list, restore, saveForm, saveForms, saveLabel } from "./saving.js";
import { piecesOf } from "./selection.js";
import { goTo, on, state } from "./state.js";

const blank = document.getElementById("new-pivot");
const forms = () => all("form[data-pivot]", list);
const turnOf = (form) => Number(form.dataset.pivot);
const formAt = (turn) => forms().find((form) => turnOf(form) === turn);
const noPivotForm = () => list.querySelector("form[data-draft='no pivot']");

// The pivot that was last worked on, and the turn at which the reviewer then stood.
let chosen = { pivot: state.turn, at: state.turn };

// The pivot that `e`, `w` and `m` mean: one that the reviewer has moved to, or else the chosen one.
function activeForm() {
  const movedTo = chosen.at === state.turn ? null : formAt(state.turn);
  const next = forms().find((form) => turnOf(form) >= state.turn);
  return movedTo ?? formAt(chosen.pivot) ?? next ?? forms().at(-1);
}

function highlight() {
  const active = activeForm();
  forms().forEach((form) => form.classList.toggle("active", form === active));
}

function choose(form) {
  chosen = { pivot: turnOf(form), at: state.turn };
  highlight();
}

function addForm(turn) {
  const form = blank.content.firstElementChild.cloneNode(true);
  Object.assign(form.dataset, { pivot: turn, draft: `pivot ${turn}` });
  form.elements.turn.value = turn;
  const link = form.querySelector("a");
  link.search = `turn=${turn}`;
  link.dataset.goto = link.querySelector("span").textContent = turn;
  const earlier = forms().findLast((other) => turnOf(other) < turn);
  if (earlier) earlier.after(form);
  else list.prepend(form);
  return form;
}

function fill(form, fields) {
  Object.entries(fields).forEach(([name, value]) => (form.elements[name].value = value));
  choose(form);
  saveForm(form);
}

export function pivot(category, ifNew = {}) {
  showPanel("label");
  const form = formAt(state.turn);
  if (form) fill(form, category ? { category } : {});
  else fill(addForm(state.turn), { category, ...ifNew });
  reveal();
}

// Under the reasons and the categories, a new form would be out of sight.
export const reveal = () => activeForm()?.scrollIntoView({ block: "nearest" });

export function accept(turn) {
  if (!state.suggested.length) throw new Error("No pivot is suggested for this run.");
  goTo(Number(turn ?? (state.suggested.includes(state.turn) ? state.turn : state.suggested[0])));
  const { evidence } = document.querySelector(`[data-suggestion="${state.turn}"]`).dataset;
  pivot("", { from_suggestion: "yes", evidence_turn: evidence });
}

export async function noPivot() {
  showPanel("label");
  await saveForms(); // So that undo can bring back every word.
  if (!noPivotForm()) await saveLabel({ kind: "no_pivot", version: 0 });
}

export function write(name) {
  showPanel("label");
  if (!activeForm() && !noPivotForm()) pivot("");
  const field = (activeForm() ?? noPivotForm()).elements[name];
  if (!field) {
    throw new Error(
      "A reminder belongs to a pivot, and you said that this run has none. " +
        "Press Esc, then m to write a note, or a digit to mark a pivot after all.",
    );
  }
  field.focus();
  field.setSelectionRange(field.value.length, field.value.length);
}

export function evidence(selection) {
  const selected = piecesOf(selection);
  const turn = selected[0]?.turn ?? state.turn;
  const pieces = selected.filter((piece) => piece.turn === turn);
  // Evidence comes before its pivot, so a later pivot may take an earlier pivot's turn.
  const form = (chosen.pivot > turn && formAt(chosen.pivot)) || activeForm();
  if (!form) throw new Error("Mark the pivot first, then its evidence.");
  showPanel("label");
  fill(form, {
    evidence_turn: turn,
    quote: "",
    selection: pieces.length ? JSON.stringify(pieces) : "",
  });
  if (pieces.length) getSelection().removeAllRanges();
  if (pieces.length < selected.length)
    toast(`Evidence is one turn, so the quote ends with turn ${turn}.`);
}

list.addEventListener("focusin", ({ target }) => {
  const form = target.closest("form[data-pivot]");
  if (form) choose(form);
});
list.addEventListener("input", ({ target }) => {
  if (target.name !== "evidence_turn") return;
  target.form.elements.quote.value = target.form.elements.selection.value = "";
});
on("turn", () => {
  if (chosen.at !== state.turn) chosen.at = null;
  highlight();
});
on("marks", highlight);

for (const name of blank ? draftNames() : []) {
  const turn = Number(name.match(/^pivot (\d+)$/)?.[1]);
  if (!Number.isNaN(turn) && !formAt(turn)) addForm(turn);
}
if (blank) all("form", list).forEach(restore);
