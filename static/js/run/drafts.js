// What was entered stays in this tab's storage until the server has it, so no reload loses it.

import { state } from "./state.js";

const PREFIX = `cuebook draft: run ${state.run}, `;
const keyOf = (form) => PREFIX + form.dataset.draft;

export function fieldsOf(form) {
  const { version, ...fields } = Object.fromEntries(new FormData(form));
  // A correction starts from the text that it corrects, and is none until that is changed.
  const original = form.elements.correction?.dataset.startFrom;
  if (original && fields.correction === original) fields.correction = "";
  return fields;
}

export function keepDraft(form) {
  const draft = { ...fieldsOf(form), version: form.elements.version.value };
  sessionStorage.setItem(keyOf(form), JSON.stringify(draft));
  form.classList.add("dirty");
}

export function dropDraft(form) {
  sessionStorage.removeItem(keyOf(form));
  form.classList.remove("dirty");
}

export const draftNames = () =>
  Object.keys(sessionStorage).flatMap((key) =>
    key.startsWith(PREFIX) ? key.slice(PREFIX.length) : [],
  );

// Says whether the draft may be saved unasked, which it may not if the label has changed since.
export function restoreDraft(form) {
  const { version, ...draft } = JSON.parse(sessionStorage.getItem(keyOf(form))) ?? {};
  const { selection, from_suggestion, quote, ...shown } = draft;
  const stored = fieldsOf(form);
  const isNew = form.elements.version.value === "0" && version !== undefined;
  const isCurrent = version === form.elements.version.value;
  const differs = Object.entries(shown).some(([name, value]) => stored[name] !== value);
  if (!(differs || isNew || (selection && isCurrent))) {
    dropDraft(form);
    return false;
  }
  for (const [name, value] of Object.entries(draft)) form.elements[name].value = value;
  form.classList.add("dirty");
  return isCurrent;
}
