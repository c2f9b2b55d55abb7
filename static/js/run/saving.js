// Sends labels, and shows what the server then says. "Saved" appears only once it has answered.

import { all } from "../site.js";
import { toast } from "../toast.js";
import { dropDraft, keepDraft, restoreDrafts } from "./drafts.js";
import { post } from "./server.js";
import { announce, inOrder, on, state } from "./state.js";

const list = document.getElementById("labels");
const status = document.getElementById("saved");
let hasFailed = false;

function show(text, kind = "") {
  Object.assign(status, { textContent: text, className: `small ${kind}` });
}

export async function change(path, fields) {
  show("Saving…");
  try {
    const answer = await post(path, fields);
    state.marks = answer.marks;
    if ("plan" in answer) state.timeline.plan = answer.plan;
    hasFailed = false;
    toast("");
    show(`✓ ${answer.message}`, "saved");
    announce("marks");
    return answer;
  } catch (error) {
    hasFailed = true;
    show("✕ Not saved", "problem");
    throw error;
  }
}

export function showLabels({ panel }) {
  list.innerHTML = panel;
  restoreDrafts(list);
}

export const saveLabel = async (fields) => showLabels(await change("labels/", fields));

export async function saveForm(form) {
  const fields = Object.fromEntries(new FormData(form));
  const answer = await change("labels/", fields);
  form.elements.version.value = answer.version;
  dropDraft(form, fields);
  form.closest("dialog")?.close();
  // A form in the list stays as it is, since the reviewer may be typing in it by now.
  if (!list.contains(form)) showLabels(answer);
  return answer;
}

// Whether a save failed since this was last asked. Leaving is refused once, not for good.
export function lastSaveFailed() {
  const failed = hasFailed;
  hasFailed = false;
  return failed;
}

function paint() {
  for (const turn of all(".turn")) {
    turn.classList.toggle("is-pivot", state.marks.pivots.includes(Number(turn.dataset.turn)));
  }
  for (const event of all(".event[data-event]")) {
    const label = state.marks.judged[event.dataset.event];
    const verdicts = all("[data-do=verdict]", event);
    verdicts.forEach((button) => (button.ariaPressed = button.value === label?.body.verdict));
    event.querySelector(".judged").textContent = label && !verdicts.length ? label.summary : "";
  }
}

const formOf = (event) => event.target.closest("form.label-form");

addEventListener("input", (event) => formOf(event) && keepDraft(formOf(event)));
addEventListener("change", (event) => {
  const form = formOf(event);
  if (form?.matches("[data-autosave]")) inOrder(() => form.isConnected && saveForm(form));
});
addEventListener("submit", (event) => {
  if (!formOf(event)) return;
  event.preventDefault();
  document.activeElement.blur();
  inOrder(() => saveForm(event.target));
});
addEventListener("focusin", ({ target }) => {
  // A correction is usually a small edit, so it starts from the text that it corrects.
  if (target.dataset?.startFrom && !target.value) target.value = target.dataset.startFrom;
});
addEventListener("focusout", ({ target }) => {
  if (target.name === "correction" && target.value === target.dataset.startFrom) target.value = "";
});

on("marks", paint);
on("turns", paint);
restoreDrafts(list);
