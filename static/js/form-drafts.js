// Sending a form loads another page. What was typed and not saved waits in this tab's storage, and
// goes back into its form: into the others on the page, and into the sent one if it was refused.

const STORE = "cuebook-forms";
const UNKEPT = "[type=hidden], [type=password], [type=file]";
const { user, posted } = document.body.dataset;

// The saved values of a form that is shown again with its errors, whose defaults are what was sent.
const originals = new WeakMap();
// Edits whose fields htmx has yet to load.
const waiting = new Map();
// The form whose answer is on its way.
let sending;

const isBox = (field) => field.type === "checkbox";
const fieldId = (field) =>
  (field.dataset.field ?? field.name) + (isBox(field) ? `=${field.value}` : "");

// A group of radio buttons is one control, with one value.
const controlOf = (field) => (field.type === "radio" ? field.form.elements[field.name] : field);
const propertyOf = (field) => (isBox(field) ? "checked" : "value");

function choicesOf(field) {
  if (field.type === "radio") return fieldsOf(field.form).filter(({ name }) => name === field.name);
  return field.options && [...field.options];
}

function defaultOf(field) {
  const choices = choicesOf(field);
  if (!choices) return isBox(field) ? field.defaultChecked : field.defaultValue;
  const chosen = choices.find((choice) => choice.defaultSelected || choice.defaultChecked);
  return (chosen ?? field.options?.[0])?.value ?? "";
}

const fieldsOf = (form) =>
  [...form.querySelectorAll(":is(input, select, textarea)[name]")].filter(
    (field) => !field.matches(UNKEPT),
  );

// By where they are sent, since a form with errors is shown again at that address.
function formsById() {
  const forms = new Map();
  for (const form of document.querySelectorAll("form[method=post], form[hx-post]")) {
    const address = form.getAttribute("hx-post") ?? form.getAttribute("action");
    let id = `${address ?? location.pathname} ${fieldsOf(form)[0]?.name ?? ""}`;
    while (forms.has(id)) id += "+";
    forms.set(id, form);
  }
  return forms;
}

function editsIn(form) {
  const edits = {};
  for (const field of fieldsOf(form)) {
    const from = originals.get(field) ?? defaultOf(field);
    const to = controlOf(field)[propertyOf(field)];
    if (from !== to) edits[fieldId(field)] ??= { from, to };
  }
  return edits;
}

const read = () => JSON.parse(sessionStorage.getItem(STORE)) ?? { drafts: {} };
const write = (stored) => sessionStorage.setItem(STORE, JSON.stringify(stored));

export function keepDrafts(sentForm = sending) {
  if (!user) return;
  sending = sentForm;
  const stored = { ...read(), user, sent: null };
  for (const [id, form] of formsById()) {
    stored.drafts[id] = editsIn(form);
    if (form === sentForm) stored.sent = id;
  }
  write(stored);
}

function notice(text, className) {
  const element = Object.assign(document.createElement("span"), { className, textContent: text });
  element.setAttribute("role", "status");
  return element;
}

function showInCard(form, message) {
  const card = form.closest(".card");
  const heading = card?.querySelector(":scope > h2");
  if (heading) heading.after(message);
  else card?.prepend(message);
}

function showSavedValue(field, value) {
  const choice = choicesOf(field)?.find((each) => each.value === value);
  const shown = (choice?.labels?.[0] ?? choice)?.textContent.trim() ?? value;
  const text = `Saved in the meantime: ${shown || "nothing"}`;
  (field.closest(".field") ?? field.form).append(notice(text, "notice warning text"));
}

// Only edited fields go back, so the rest keep what others have saved since.
function putBack(form, edits) {
  let changed = false;
  for (const field of fieldsOf(form)) {
    const edit = edits[fieldId(field)];
    delete edits[fieldId(field)];
    const saved = defaultOf(field);
    if (!edit || saved === edit.to) continue;
    if (choicesOf(field)?.every(({ value }) => value !== edit.to)) continue;
    controlOf(field)[propertyOf(field)] = edit.to;
    changed = true;
    if (saved !== edit.from && form.elements.stamp) showSavedValue(field, saved);
  }
  return changed;
}

function restoreDrafts() {
  const stored = read();
  if (!user) return write({ ...stored, sent: null }); // Signed out, so nothing was saved.
  const drafts = stored.user === user ? stored.drafts : {};
  const refusal = document.querySelector(".notice.unsent");
  for (const [id, form] of formsById()) {
    const edits = drafts[id] ?? {};
    delete drafts[id];
    if (id !== stored.sent) {
      waiting.set(form, edits);
      const looksSaved = putBack(form, edits) && form.elements.stamp;
      if (looksSaved) showInCard(form, notice("Not saved yet.", "notice warning"));
    } else if (refusal) {
      waiting.set(form, edits);
      putBack(form, edits);
      showInCard(form, refusal);
      refusal.scrollIntoView({ block: "center" });
    } else if (posted) {
      for (const field of fieldsOf(form)) originals.set(field, edits[fieldId(field)]?.from);
    }
  }
  delete drafts[stored.sent];
  write({ user, drafts });
}

restoreDrafts();

addEventListener("htmx:afterSwap", () => {
  for (const [form, edits] of waiting) putBack(form, edits);
});

// On a slow network, people type on while they wait.
addEventListener("input", () => sending && keepDrafts());

addEventListener("pagehide", () => {
  sending = undefined;
});
