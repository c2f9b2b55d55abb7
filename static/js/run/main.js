// The run page: what each key and button does.

import { all } from "../site.js";
import { closeDialog, dialog, showDialog } from "./dialog.js";
import * as judging from "./judging.js";
import { inOrder, listen, whileLeaving } from "./keyboard.js";
import "./live.js";
import * as modelDrafts from "./model-drafts.js";
import "./outline.js";
import { showPanel } from "./panels.js";
import * as pivots from "./pivots.js";
import * as rating from "./rating.js";
import { requireSaved, saveLabel, undo, withdraw } from "./saving.js";
import { announce, goTo, on, state } from "./state.js";
import { markedTurns, zoom } from "./timeline.js";
import { redraw, shownTurn, toggleRaw } from "./transcript.js";

const eventOf = (control) => control.closest("[data-event]").dataset.event;
const action = () => judging.fetchDialog("action/");
const cycle = (turns) => turns.length && goTo(turns[(turns.indexOf(state.turn) + 1) % turns.length]);

async function toggleOpened() {
  const turn = await shownTurn();
  await redraw(turn, !turn.hasAttribute("data-opened"));
}

async function nextHit() {
  if (!state.hits.length) return;
  goTo(state.hits.find((turn) => turn > state.turn) ?? state.hits[0]);
  await redraw(await shownTurn(), true);
  goTo(state.turn);
}

const BUTTONS = {
  open: (button) => redraw(button.closest(".turn"), true),
  panel: (button) => showPanel(button.value),
  raw: toggleRaw,
  zoom: (button) => zoom(Number(button.value)),
  follow: () => goTo(state.last),
  help: () => showDialog(document.getElementById("help").innerHTML),
  pivot: (button) => pivots.pivot(button.value),
  accept: (button) => pivots.accept(button.value),
  acceptDraft: modelDrafts.accept,
  editDraft: modelDrafts.edit,
  moveDraft: modelDrafts.move,
  rejectDraft: modelDrafts.reject,
  noPivot: pivots.noPivot,
  mark: (button) => saveLabel({ kind: button.value, turn: state.turn }),
  withdraw,
  inspect: (control) => judging.inspect(eventOf(control)),
  verdict: (button) => judging.verdict(button.value, eventOf(button)),
  prefer: judging.prefer,
  intervention: judging.intervention,
  question: judging.question,
  rate: judging.rate,
  action,
  undo,
};

const READING_KEYS = {
  j: () => goTo(state.turn + 1),
  k: () => goTo(state.turn - 1),
  g: () => goTo(0),
  G: () => goTo(state.last),
  "]": () => goTo(markedTurns().find((turn) => turn > state.turn) ?? state.turn),
  "[": () => goTo(markedTurns().findLast((turn) => turn < state.turn) ?? state.turn),
  s: () => cycle(state.suggested),
  f: nextHit,
  o: toggleOpened,
  "=": () => zoom(0.5),
};

const categoryKeys = all(".categories button").slice(0, 9).map((button, index) => [
  index + 1,
  () => pivots.pivot(button.value),
]);
const LABELLING_KEYS = {
  ...Object.fromEntries(categoryKeys),
  p: () => pivots.pivot(""),
  a: modelDrafts.acceptLeading,
  X: () => modelDrafts.reject(),
  M: () => modelDrafts.move(),
  x: pivots.noPivot,
  e: pivots.evidence,
  w: () => modelDrafts.write("reminder"),
  m: () => modelDrafts.write("note"),
  A: action,
  u: undo,
  r: judging.rate,
  h: () => judging.verdict("helpful"),
  d: () => judging.verdict("unneeded"),
  b: () => judging.verdict("harmful"),
  R: judging.intervention,
  q: judging.question,
};
const PAGE_KEYS = { ...READING_KEYS, ...(document.body.matches(".viewing") ? {} : LABELLING_KEYS) };

const DIALOG_KEYS = {
  ...Object.fromEntries([..."0123456789t"].map((key) => [key, () => rating.type(key)])),
  Backspace: rating.erase,
  w: judging.correct,
  m: judging.correct,
  q: judging.question,
};

let mayLeave = false;

// Leaving saves what is open and waits for it, and is called off if that fails.
async function leave(control) {
  await requireSaved();
  whileLeaving();
  mayLeave = true;
  control.click();
  mayLeave = false;
}

function command(key, selection) {
  const control = all("[data-key]").find((each) => each.dataset.key === key);
  if (control?.closest(".leaves")) return leave(control);
  if (dialog.open) {
    if (key in DIALOG_KEYS) return DIALOG_KEYS[key]();
    const choice = all("[data-choice]", dialog).find((each) => each.dataset.choice === key);
    if (choice) return choice.click();
    // A finished rating stays open only for its correction.
    if (!rating.isTyped() || !(key in PAGE_KEYS || control)) return;
    closeDialog();
  }
  if (key in PAGE_KEYS) return PAGE_KEYS[key](selection);
  if (control) return activate(control);
}

function activate(control) {
  if (control.dataset.dialog) return judging.fetchDialog(control.dataset.dialog);
  if (control.dataset.do) return BUTTONS[control.dataset.do](control);
  closeDialog();
  goTo(Number(control.dataset.goto));
}

listen({ command, repeating: Object.keys(READING_KEYS), writing: [..."wmARq"], opening: ["r"] });

const isPlainClick = (event) => !(event.ctrlKey || event.metaKey || event.shiftKey);

function holdExit(event) {
  const exit = event.target.closest(".leaves :is(a, button)");
  if (!exit || mayLeave || !isPlainClick(event)) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.detail < 2) inOrder(() => leave(exit));
}

// Capturing, so that htmx does not submit a queue's item before the labels are saved.
document.addEventListener("click", holdExit, { capture: true });

document.addEventListener("click", (event) => {
  if (!isPlainClick(event)) return;
  const control = event.target.closest("[data-do], [data-goto], [data-dialog]");
  const turn = event.target.closest(".turn");
  if (turn && !control?.dataset.goto) inOrder(() => goTo(Number(turn.dataset.turn), { scroll: false }));
  if (!control) return;
  event.preventDefault();
  control.closest("details.menu")?.removeAttribute("open");
  // The second half of a double click would land on whatever the first put there.
  if (event.detail < 2) inOrder(() => activate(control));
});

let pressedControl = false;

// Nor may that second half put the cursor in a field, which would then take the next keys.
document.addEventListener("mousedown", (event) => {
  if (event.detail < 2) pressedControl = Boolean(event.target.closest("[data-do]"));
  else if (pressedControl) event.preventDefault();
});

let addressTimer;

// The address names the current turn or event. Browsers limit how often it may change.
function remember(event = null) {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => {
    const url = new URL(location);
    url.searchParams.set("turn", state.turn);
    if (event) url.searchParams.set("event", event);
    else url.searchParams.delete("event");
    history.replaceState(null, "", url);
  }, 150);
}

state.suggested = modelDrafts.suggestedTurns();
goTo(state.turn);
announce("marks");
on("turn", () => remember());
on("event", remember);
document.getElementById("transcript").focus({ preventScroll: true });

const panel = new URLSearchParams(location.search).get("panel");
if (document.getElementById(`tab-${panel}`)) showPanel(panel);
if (state.event) inOrder(() => judging.inspect(state.event), { opens: true });
