// Who has the keyboard: a text field with the focus, or else the open dialog, or else the page.
//
// A key means what it would have meant had the server answered at once. While an action waits for
// an answer, later keys wait behind it, and each then goes to whoever has the keyboard by that
// time. If the action fails, none of them runs as a command.

import { all } from "../site.js";
import { toast } from "../toast.js";
import { closeDialog, dialog, showRefusal } from "./dialog.js";

const TEXT_FIELDS = "textarea, input:not([type]), input[type=text]";
const EDITS = {
  Backspace: () => document.execCommand("delete"),
  Delete: () => document.execCommand("forwardDelete"),
  ArrowLeft: () => getSelection().modify("move", "left", "character"),
  ArrowRight: () => getSelection().modify("move", "right", "character"),
  Home: () => getSelection().modify("move", "backward", "lineboundary"),
  End: () => getSelection().modify("move", "forward", "lineboundary"),
  Enter: (field) => (field.form ? field.form.requestSubmit() : null),
  Tab: (field) => {
    const fields = all(TEXT_FIELDS, field.form ?? dialog);
    fields[fields.indexOf(field) + 1]?.focus();
  },
};

// Pasted and composed text comes with no keys, and needs a field to land in while it waits.
const typeAhead = document.getElementById("type-ahead");
const transcript = document.getElementById("transcript");
const isField = (element) => element.matches(TEXT_FIELDS) && element !== typeAhead;
const isCharacter = (key) => [...key].length === 1;

let waiting = [];
let [isBusy, isActing, isLeaving] = [false, false, false];
let clickedField = null;

// `opens` says that the keys after this action are meant for a field or dialog that it opens.
export function inOrder(action, { opens = false } = {}) {
  // What an action sets off, such as a form's submit, is a part of it and goes next.
  if (isActing) waiting.unshift({ action, opens });
  else waiting.push({ action, opens });
  if (!isBusy) work();
}

// Keys pressed from now on are meant for the next page, and must not label this run.
export function whileLeaving() {
  isLeaving = true;
  waiting = [];
}

async function work() {
  isBusy = true;
  while (waiting.length) {
    const step = waiting.shift();
    try {
      const result = act(step.action);
      if (result instanceof Promise) await result;
    } catch (error) {
      fail(step, error);
    }
  }
  isBusy = false;
  clickedField = null;
  if (document.activeElement === typeAhead) transcript.focus({ preventScroll: true });
}

function act(action) {
  isActing = true;
  try {
    return action();
  } finally {
    isActing = false;
  }
}

function fail(step, error) {
  const steps = [step, ...waiting];
  const opener = steps.findIndex(({ opens }) => opens);
  waiting = [];
  if (opener < 0) return toast(error.message, "error");
  showRefusal(error.message);
  const typed = steps.slice(opener + 1).map(({ text }) => text ?? "");
  document.execCommand("insertText", false, typed.join(""));
}

function focusedField() {
  const field = document.activeElement;
  // A field that was clicked after a key was pressed is not the one that the key was meant for.
  return isField(field) && field !== clickedField ? field : null;
}

function write(text) {
  if (focusedField()) document.execCommand("insertText", false, text);
}

function deliver({ key, text, selection }, command) {
  const field = focusedField();
  if (key === "Escape") return dialog.open ? closeDialog() : field?.blur();
  if (field) return text ? write(text) : EDITS[key](field);
  if (document.activeElement.matches("select, [type=number]")) document.activeElement.blur();
  return command(key, selection);
}

// Whether the browser's own handling is right. A list gets no letters, or it would choose by them.
function isNative({ key, target }) {
  if (target.matches("[type=number]") && /^\d$/.test(key)) return true;
  if (isField(target)) return key !== "Escape" && !(key === "Enter" && target.matches("textarea"));
  if (key === "Escape" || key === "Backspace") return target.matches("[type=number]") && !isBusy;
  if (isCharacter(key) && key !== " ") return false;
  const isTypingAhead = target === typeAhead || (isBusy && waiting.some(({ opens }) => opens));
  return !(isTypingAhead && (key === " " || key in EDITS));
}

// `command` runs a key that no field takes. `writing` keys lead to a field, `opening` to a dialog.
export function listen({ command, repeating, writing, opening }) {
  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    const isShortcut =
      (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (key === "Escape") isLeaving = false;
    if (isShortcut || event.isComposing || isNative(event)) return;
    const isNewLine = key === "Enter" && event.shiftKey;
    if (isField(target) && isNewLine) return;
    event.preventDefault();
    if (isField(target)) {
      if (key === "Enter") return EDITS.Enter(target);
      return dialog.open ? closeDialog() : target.blur();
    }
    if (isLeaving || (event.repeat && target !== typeAhead && !repeating.includes(key))) return;

    const selection = getSelection().isCollapsed ? null : getSelection().getRangeAt(0).cloneRange();
    const text = isNewLine ? "\n" : isCharacter(key) ? key : undefined;
    const opens = writing.includes(key) || opening.includes(key);
    waiting.push({ action: () => deliver({ key, text, selection }, command), opens, text });
    if (!isBusy) work();
    if (isBusy && writing.includes(key) && !isField(document.activeElement)) typeAhead.focus();
  });
}

function holdText(event) {
  if (event.isComposing || !typeAhead.value) return;
  const text = typeAhead.value;
  typeAhead.value = "";
  waiting.push({ action: () => write(text), text });
  if (!isBusy) work();
}

typeAhead.addEventListener("input", holdText);
typeAhead.addEventListener("compositionend", holdText);
typeAhead.addEventListener("focus", () => {
  if (!isBusy) transcript.focus({ preventScroll: true });
});

addEventListener("pointerdown", ({ target }) => {
  isLeaving = false;
  if (isBusy && isField(target)) clickedField = target;
});
addEventListener("htmx:afterRequest", ({ detail }) => {
  if (!detail.xhr.getResponseHeader("HX-Redirect")) isLeaving = false;
});
addEventListener("beforeunload", (event) => {
  if (waiting.some(({ text }) => text)) event.preventDefault();
});
