// Judging memory: an event opened beside its sources, verdicts, preferences and questions.

import { sendOnce } from "../forms.js";
import { all } from "../site.js";
import { closeDialog, dialog, showDialog } from "./dialog.js";
import { inOrder } from "./keyboard.js";
import { refresh, showPanel } from "./panels.js";
import { answered, saveLabel } from "./saving.js";
import { elementOf, getHtml, post } from "./server.js";
import { announce, goTo, main, state } from "./state.js";
import { redraw, shownTurn } from "./transcript.js";

const askForm = document.getElementById("ask");

export async function fetchDialog(path) {
  await answered(); // Its form must show what was saved last.
  showDialog(await getHtml(path, { turn: state.turn }));
}

export async function inspect(eventId) {
  await fetchDialog(`${main.dataset.events}${eventId}/`);
  announce("event", eventId);
}

export function rate() {
  const distance = ({ turn }) => Math.abs(turn - state.turn);
  const recalls = state.timeline.points.filter((point) => point.kind === "recall");
  const [nearest] = recalls.sort((a, b) => distance(a) - distance(b) || a.turn - b.turn || b.id - a.id);
  if (nearest) return inspect(nearest.id);
  // Otherwise the digits that follow would mark pivots.
  showDialog(document.getElementById("no-recall").innerHTML);
}

export function correct() {
  const field = dialog.querySelector("textarea");
  if (!field) throw new Error("There was nothing to write on in that dialog.");
  field.focus();
  field.setSelectionRange(field.value.length, field.value.length);
}

export async function verdict(value, eventId) {
  const isHere = ({ kind, turn }) => kind === "intervention" && turn === state.turn;
  const event = eventId ?? state.timeline.points.findLast(isHere)?.id;
  if (!event) throw new Error(`There is no reminder before turn ${state.turn}.`);
  await answered();
  const { body, version } = state.marks.judged[event] ?? { body: {}, version: 0 };
  return saveLabel({ kind: "reminder_verdict", event, version, ...body, verdict: value });
}

export async function intervention() {
  const panel = elementOf(`<div>${await getHtml("memory/", { turn: state.turn })}</div>`);
  const found = panel.querySelector("[data-intervention]");
  if (!found) throw new Error(`This replay made no decision before turn ${state.turn}.`);
  await inspect(found.dataset.event);
}

export async function prefer(button) {
  const pair = button.parentElement.dataset.pair.split(" ");
  const [event, other_event] = button.value === "first" ? pair : pair.reverse();
  await saveLabel({ kind: "preference", event, other_event });
  all("button", button.parentElement).forEach((each) => (each.ariaPressed = each === button));
}

export function question() {
  closeDialog();
  showPanel("memory");
  askForm.elements.intent.focus();
}

async function ask(fields) {
  goTo(Math.max(state.turn, 1));
  askForm.ariaBusy = true;
  const asked = sendOnce((submission) =>
    post("ask/", { ...fields, replay: state.replay ?? "", turn: state.turn, submission }),
  );
  const { point, replay } = await asked.finally(() => (askForm.ariaBusy = false));
  askForm.elements.intent.value = "";
  state.replay = replay;
  state.timeline.points.push(point);
  state.timeline.points.sort((a, b) => a.turn - b.turn);
  announce("marks");
  await inspect(point.id);
  await redraw(await shownTurn());
  refresh();
}

askForm.addEventListener("submit", (event) => {
  event.preventDefault();
  document.activeElement.blur();
  // An answer empties the box, so a second click finds nothing left to ask.
  const askOnce = () => askForm.checkValidity() && ask(Object.fromEntries(new FormData(askForm)));
  inOrder(askOnce, { opens: true });
});
