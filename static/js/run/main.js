// The run page: what each key and button does.

import { all, isPlainKey, isTyping } from "../site.js";
import * as judging from "./judging.js";
import { showPanel } from "./panels.js";
import * as pivots from "./pivots.js";
import { change, lastSaveFailed, saveLabel, showLabels } from "./saving.js";
import { getHtml } from "./server.js";
import { announce, goTo, inOrder, on, state } from "./state.js";
import { markedTurns } from "./timeline.js";
import { redraw, shownTurn } from "./transcript.js";

const eventOf = (control) => control.closest("[data-event]").dataset.event;
const undo = async () => showLabels(await change("undo/"));
const action = async () => judging.showDialog(await getHtml("action/", { turn: state.turn }));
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
  help: () => judging.showDialog(document.getElementById("help").innerHTML),
  pivot: (button) => pivots.pivot(button.value),
  accept: (button) => pivots.accept(button.value),
  noPivot: pivots.noPivot,
  mark: (button) => saveLabel({ kind: button.value, turn: state.turn }),
  withdraw: async (button) => showLabels(await change(button.value)),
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
};

const categoryKeys = all(".categories button").slice(0, 9).map((button, index) => [
  index + 1,
  () => pivots.pivot(button.value),
]);
const LABELLING_KEYS = {
  ...Object.fromEntries(categoryKeys),
  p: () => pivots.pivot(""),
  a: () => pivots.accept(),
  x: pivots.noPivot,
  e: pivots.evidence,
  w: () => pivots.write("reminder"),
  m: () => pivots.write("note"),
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
  ...Object.fromEntries([..."0123456789t"].map((key, value) => [key, () => judging.score(value)])),
  w: () => judging.dialog.querySelector("textarea")?.focus(),
  q: judging.question,
};

let mayLeave = false;

// Leaving waits for the saves before it, and is called off if one of them failed.
function leave(control) {
  if (lastSaveFailed()) return;
  mayLeave = true;
  control.click();
  mayLeave = false;
}

function press(key) {
  // A key's meaning is settled only now, since the keys before it may have opened the dialog.
  const keys = judging.dialog.open ? DIALOG_KEYS : PAGE_KEYS;
  if (key in keys) return keys[key]();
  const control = all("[data-key]").find((each) => each.dataset.key === key);
  if (control?.closest(".leaves")) return leave(control);
  if (control && !judging.dialog.open) return activate(control);
}

async function activate(control) {
  if (control.dataset.dialog) return judging.showDialog(await getHtml(control.dataset.dialog));
  if (control.dataset.do) return BUTTONS[control.dataset.do](control);
  judging.dialog.close();
  goTo(Number(control.dataset.goto));
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape" && isTyping(event) && !judging.dialog.open) target.blur();
  if (key === "Enter" && !event.shiftKey && !event.isComposing && target.matches("textarea")) {
    event.preventDefault();
    target.form.requestSubmit();
  }
  if (!isPlainKey(event) || key.length > 1 || key === " ") return;
  event.preventDefault();
  if (!event.repeat || key in READING_KEYS) inOrder(() => press(key));
});

const isPlainClick = (event) => !(event.ctrlKey || event.metaKey || event.shiftKey);

function holdExit(event) {
  const exit = event.target.closest(".leaves :is(a, button)");
  if (!exit || mayLeave || !isPlainClick(event)) return;
  event.preventDefault();
  event.stopPropagation();
  inOrder(() => leave(exit));
}

// Capturing, so that htmx does not submit a queue's item before the labels are saved.
document.addEventListener("click", holdExit, { capture: true });

document.addEventListener("click", (event) => {
  if (!isPlainClick(event)) return;
  const control = event.target.closest("[data-do], [data-goto], [data-dialog]");
  const turn = event.target.closest(".turn");
  if (turn && !control?.dataset.goto) goTo(Number(turn.dataset.turn), { scroll: false });
  if (!control) return;
  event.preventDefault();
  control.closest("details.menu")?.removeAttribute("open");
  inOrder(() => activate(control));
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

state.suggested = all(".suggestion").map((each) => Number(each.dataset.suggestion));
goTo(state.turn);
announce("marks");
on("turn", () => remember());
on("event", remember);
document.getElementById("transcript").focus({ preventScroll: true });

const panel = new URLSearchParams(location.search).get("panel");
if (document.getElementById(`tab-${panel}`)) showPanel(panel);
if (state.event) inOrder(() => judging.inspect(state.event));
