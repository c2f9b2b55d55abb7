// Judging memory: the dialog that opens an event beside its sources, ratings, verdicts, questions.

import { all } from "../site.js";
import { restoreDrafts } from "./drafts.js";
import { refresh, showPanel } from "./panels.js";
import { saveForm, saveLabel } from "./saving.js";
import { elementOf, getHtml, post } from "./server.js";
import { announce, goTo, inOrder, main, state } from "./state.js";
import { redraw, shownTurn } from "./transcript.js";

export const dialog = document.getElementById("dialog");
const askForm = document.getElementById("ask");
let nextScale = 0;

export function showDialog(html) {
  dialog.innerHTML = html;
  restoreDrafts(dialog);
  if (!dialog.open) dialog.showModal();
  (dialog.querySelector("[autofocus]") ?? dialog.querySelector("h2")).focus();
  dialog.querySelector(".sources mark")?.scrollIntoView({ block: "center" });
  focusScale(0);
}

export async function inspect(eventId) {
  showDialog(await getHtml(`${main.dataset.events}${eventId}/`));
  announce("event", eventId);
}

function focusScale(index) {
  nextScale = index;
  all(".scale", dialog).forEach((scale, at) => scale.classList.toggle("next", at === index));
}

export async function score(value) {
  const scales = all(".scale", dialog);
  if (!scales.length) return;
  scales[nextScale].querySelector(`[value="${value}"]`).checked = true;
  focusScale((nextScale + 1) % scales.length);
  if (nextScale === 0) await saveForm(document.getElementById("rating"));
}

export async function rate() {
  const recalls = state.timeline.points.filter((point) => point.kind === "recall");
  const nearest = recalls.findLast(({ turn }) => turn <= state.turn) ?? recalls[0];
  if (nearest) return inspect(nearest.id);
  // Otherwise the digits that follow would mark pivots.
  showDialog(document.getElementById("no-recall").innerHTML);
}

export function verdict(value, eventId) {
  const isHere = ({ kind, turn }) => kind === "intervention" && turn === state.turn;
  const event = eventId ?? state.timeline.points.findLast(isHere)?.id;
  if (!event) throw new Error(`There is no reminder before turn ${state.turn}.`);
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

export async function question() {
  dialog.close();
  await showPanel("memory");
  askForm.elements.intent.focus();
}

askForm.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = { ...Object.fromEntries(new FormData(askForm)), replay: state.replay ?? "" };
  document.activeElement.blur();
  askForm.ariaBusy = true;
  inOrder(async () => {
    goTo(Math.max(state.turn, 1));
    const { point, replay } = await post("ask/", { ...fields, turn: state.turn });
    state.replay = replay;
    state.timeline.points.push(point);
    state.timeline.points.sort((a, b) => a.turn - b.turn);
    announce("marks");
    await inspect(point.id);
    await redraw(await shownTurn());
    refresh();
  }).then(() => (askForm.ariaBusy = false));
});

dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("close", () => dialog.open || announce("event", null));
