// Sends labels, and shows what the server then says. "Saved" appears only once it has answered.
// Forms are saved in the background, one request at a time, so typing never waits for them.

import { all } from "../site.js";
import { toast } from "../toast.js";
import { closeDialog, dialog } from "./dialog.js";
import { dropDraft, fieldsOf, keepDraft, restoreDraft } from "./drafts.js";
import { inOrder } from "./keyboard.js";
import { elementOf, post } from "./server.js";
import { announce, on, state } from "./state.js";

export const list = document.getElementById("labels");

// By draft name, each form that says more than the server has, and how its last save went.
const unsaved = new Map();
let requests = Promise.resolve();
let [pending, lastMessage, lastFailure, isFailing] = [0, "", null, false];

const entryOf = (form) => unsaved.get(form.dataset.draft);
const firstError = () =>
  [...unsaved.values()].find(({ error }) => error)?.error ?? lastFailure?.error;

export const answered = () => requests;

function showStatus() {
  let [text, kind] = [lastMessage && `✓ ${lastMessage}`, "saved"];
  if (pending) [text, kind] = ["Saving…", ""];
  else if (firstError()) [text, kind] = ["✕ Not saved", "problem"];
  else if (unsaved.size) [text, kind] = ["Not saved yet", ""];
  for (const status of all(".save-status")) {
    Object.assign(status, { textContent: text, title: text });
    for (const name of ["saved", "problem"]) status.classList.toggle(name, name === kind);
  }
}

function enqueue(request) {
  if (!firstError()) toast("");
  pending += 1;
  showStatus();
  const done = requests.then(request).finally(() => {
    if (isFailing && !firstError()) toast("");
    isFailing = Boolean(firstError());
    pending -= 1;
    showStatus();
  });
  requests = done.catch(() => {});
  return done;
}

// A form that is being worked in stays the same element, or it would lose its text and the focus.
function showLabels(panel) {
  const fresh = [...elementOf(`<div>${panel}</div>`).children];
  const forms = new Map(all("form", list).map((form) => [form.dataset.draft, form]));
  const wanted = fresh.map((element) => {
    const form = forms.get(element.dataset.draft);
    const isSame = form?.elements.version.value === element.elements?.version.value;
    if (!form || !(isSame || form.matches(".dirty, :has(textarea:focus)"))) return element;
    const parts = all("[data-stored]", element);
    all("[data-stored]", form).forEach(
      (part, at) => part.isEqualNode(parts[at]) || part.replaceWith(parts[at]),
    );
    return form;
  });
  for (const old of [...list.children]) {
    if (!wanted.includes(old) && !old.matches(".dirty")) old.remove();
  }
  wanted.forEach((element, at) => {
    if (element.isConnected) return;
    if (at) wanted[at - 1].after(element);
    else list.prepend(element);
  });
}

function accept(answer) {
  state.marks = answer.marks;
  if ("plan" in answer) state.timeline.plan = answer.plan;
  lastMessage = answer.message;
  showLabels(answer.panel);
  announce("answer", answer);
  announce("marks");
}

export function change(path, fields) {
  return enqueue(async () => {
    lastFailure = null;
    try {
      accept(await post(path, fields));
    } catch (error) {
      lastFailure = { path, error };
      throw error;
    }
  });
}

export const saveLabel = (fields) => change("labels/", fields);

export function markUnsaved(form) {
  unsaved.set(form.dataset.draft, Object.assign(entryOf(form) ?? { sending: 0 }, { form }));
  keepDraft(form);
  showStatus();
}

function forget(form) {
  unsaved.delete(form.dataset.draft);
  dropDraft(form);
  showStatus();
}

export function saveForm(form) {
  markUnsaved(form);
  const [entry, fields] = [entryOf(form), fieldsOf(form)];
  const sent = JSON.stringify(fields);
  if (!form.checkValidity() || (entry.sending && entry.sent === sent)) return;
  Object.assign(entry, { sent, sending: entry.sending + 1 });
  enqueue(async () => {
    try {
      const answer = await post("labels/", { ...fields, version: form.elements.version.value });
      form.elements.version.value = answer.version;
      [entry.error, lastFailure] = [null, null];
      // What was typed while the save was on its way is still a draft.
      if (entry.sending === 1 && JSON.stringify(fieldsOf(form)) === sent) forget(form);
      else keepDraft(form);
      accept(answer);
    } catch (error) {
      entry.error = error;
      toast(error.message, "error");
    } finally {
      entry.sending -= 1;
    }
  });
}

// Saves every open form, and throws unless the server then has them all. One whose dialog was
// closed is an obstacle only once, since the reviewer may mean to give it up. Its draft stays.
export async function saveForms() {
  for (const { form } of unsaved.values()) saveForm(form);
  await requests;
  for (const [name, { form, error }] of unsaved) {
    if (!form.isConnected) unsaved.delete(name);
    showStatus();
    if (form.isConnected) form.reportValidity();
    const kind = form.elements.kind.value.replace("_", " ");
    throw error ?? new Error(`The ${kind} is not complete, so it is not saved.`);
  }
}

// A change that had no form cannot be sent again, so its failure is an obstacle once, too.
export async function requireSaved() {
  await saveForms();
  const failure = lastFailure;
  lastFailure = null;
  if (failure) throw failure.error;
}

export async function undo() {
  if (lastFailure?.path === "undo/") lastFailure = null;
  await requireSaved(); // Otherwise this would take back the change before the one that is meant.
  await change("undo/");
}

export async function withdraw(button) {
  const form = button.form;
  await requests;
  const address = (form?.querySelector("[data-do=withdraw]") ?? button).value;
  if (address) await change(address);
  if (!form) return;
  forget(form);
  form.remove();
  announce("marks");
}

export function restore(form) {
  if (restoreDraft(form)) markUnsaved(form);
  else unsaved.delete(form.dataset.draft);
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

const formOf = (event) => event.target.closest?.("form.label-form");

async function saveAndClose(form) {
  saveForm(form);
  await requests;
  if (entryOf(form)?.error) throw entryOf(form).error;
  if (dialog.contains(form)) closeDialog();
}

addEventListener("input", (event) => formOf(event) && markUnsaved(formOf(event)));
addEventListener("change", (event) => {
  if (formOf(event) && event.target.matches("select, [type=radio], [type=number]"))
    saveForm(formOf(event));
});
addEventListener("submit", (event) => {
  const form = formOf(event);
  if (!form) return;
  event.preventDefault();
  document.activeElement.blur();
  if (dialog.contains(form)) inOrder(() => form.isConnected && saveAndClose(form));
  else saveForm(form);
});
addEventListener("focusin", ({ target }) => {
  // A correction is usually a small edit, so it starts from the text that it corrects.
  if (target.dataset?.startFrom && !target.value) target.value = target.dataset.startFrom;
});
addEventListener("focusout", (event) => {
  const [field, form] = [event.target, formOf(event)];
  if (field.name === "correction" && field.value === field.dataset.startFrom) field.value = "";
  if (form?.matches("[data-autosave]") && field.matches("textarea") && entryOf(form))
    saveForm(form);
});

// Back, a link and closing the tab cannot be made to wait, so what is open is sent as the page goes.
function sendAsThePageGoes() {
  for (const { form, sending } of unsaved.values()) {
    // Behind a save that is on its way, the version is not known. If this passes it, that one fails.
    const version = sending ? "" : form.elements.version.value;
    if (!form.checkValidity()) continue;
    const keepVersion = (answer) => (form.elements.version.value = answer.version);
    post("labels/", { ...fieldsOf(form), version }).then(keepVersion, () => {});
  }
}
// A busy browser may end the page before `pagehide` has run, and a phone sends no `beforeunload`.
addEventListener("beforeunload", sendAsThePageGoes);
addEventListener("pagehide", sendAsThePageGoes);
addEventListener("pageshow", (event) => event.persisted && location.reload());

on("dialog", (content) => {
  all("form.label-form", content).forEach(restore);
});
on("closing", (content) => all("form.label-form", content).filter(entryOf).forEach(saveForm));
on("marks", paint);
on("turns", paint);
