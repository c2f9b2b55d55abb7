// A model's draft: accepting it, editing it, moving it to another turn and rejecting it.

import { showRowsOfDrafts } from "../pivot-rows.js";
import { all } from "../site.js";
import { showPanel } from "./panels.js";
import * as pivots from "./pivots.js";
import { change, list, saveForms, saveLabel } from "./saving.js";
import { goTo, on, state } from "./state.js";

const holder = document.getElementById("model-drafts");
const leading = () => holder.querySelector(".draft:not([data-state=rejected])");

function draftOf(button) {
  const draft = button?.closest(".draft") ?? leading();
  if (!draft) throw new Error("This run has no draft to decide on.");
  showPanel("label");
  return draft.dataset;
}

async function send({ accept, version }, fields = {}) {
  await saveForms(); // So that a move takes along what was just typed.
  await change(accept, { version, ...fields });
  pivots.reveal();
}

export async function accept(button) {
  const draft = draftOf(button);
  if (draft.state === "accepted") return;
  if (draft.turn) goTo(Number(draft.turn));
  await send(draft);
}

export async function edit(button, field = "reminder") {
  const hasTurn = draftOf(button).turn !== "";
  await accept(button);
  pivots.write(hasTurn ? field : "note");
}

export function move(button) {
  const draft = draftOf(button);
  if (!draft.turn) throw new Error("This draft names no turn. Press a digit to mark a pivot.");
  return send(draft, { turn: state.turn });
}

export function reject(button) {
  const { model, turn, state: decision } = draftOf(button);
  if (decision === "accepted") throw new Error("You accepted this draft. Remove your label first.");
  return saveLabel({ kind: "rejection", model, turn: turn || 0 });
}

// While a draft stands, it takes the place of the rules' suggestions, and their keys.
export const acceptLeading = () => (leading() ? accept() : pivots.accept());

export function write(field) {
  const isUntouched = leading()?.dataset.state === "open" && !list.querySelector("form");
  return isUntouched ? edit(null, field) : pivots.write(field);
}

export function suggestedTurns() {
  const turns = leading()
    ? [leading().dataset.turn].filter(Boolean)
    : all(".suggestion").map((each) => each.dataset.suggestion);
  return turns.map(Number);
}

function offerMove() {
  for (const button of all("[data-do=moveDraft]", holder)) {
    button.hidden = state.turn === 0 || state.turn === Number(button.dataset.from);
    button.querySelector("[data-move-to]").textContent = state.turn;
  }
}

let shown = null;

on("answer", ({ drafts }) => {
  if (drafts === shown) return;
  const hadFocus = holder.contains(document.activeElement);
  shown = drafts;
  holder.innerHTML = drafts;
  showRowsOfDrafts();
  state.suggested = suggestedTurns();
  offerMove();
  if (hadFocus) document.getElementById("transcript").focus({ preventScroll: true });
});
on("turn", offerMove);
