// Typed text stays in this tab's storage until the server has it, so no failure or reload loses it.

import { all } from "../site.js";
import { state } from "./state.js";

const keyOf = (form) => `cuebook draft: run ${state.run}, ${form.dataset.draft}`;
const typed = (form) => Object.fromEntries(all("textarea", form).map((f) => [f.name, f.value]));

export function keepDraft(form) {
  sessionStorage.setItem(keyOf(form), JSON.stringify(typed(form)));
  form.classList.add("dirty");
}

// Text that was typed while the save was on its way is still a draft.
export function dropDraft(form, saved) {
  if (Object.entries(typed(form)).some(([name, text]) => text !== saved[name])) return;
  sessionStorage.removeItem(keyOf(form));
  form.classList.remove("dirty");
}

export function restoreDrafts(within) {
  for (const form of all("form[data-draft]", within)) {
    const draft = JSON.parse(sessionStorage.getItem(keyOf(form))) ?? {};
    for (const [name, text] of Object.entries(draft)) {
      if (form.elements[name].value !== text) form.classList.add("dirty");
      form.elements[name].value = text;
    }
  }
}
