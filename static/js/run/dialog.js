// The page's one dialog.

import { announce } from "./state.js";

export const dialog = document.getElementById("dialog");
const content = document.getElementById("dialog-content");
// A modal dialog covers and disables all that is outside it, so these move in while it is open.
const followers = ["toast", "type-ahead"].map((id) => document.getElementById(id));

export function showDialog(html) {
  closeDialog();
  content.innerHTML = html;
  dialog.append(...followers);
  announce("dialog", content);
  dialog.showModal();
  (content.querySelector("[autofocus]") ?? content.querySelector("h2")).focus();
  content.querySelector(".sources mark")?.scrollIntoView({ block: "center" });
}

export function closeDialog() {
  if (!content.hasChildNodes()) return;
  announce("closing", content);
  dialog.close();
  content.replaceChildren();
  document.body.append(...followers);
  announce("event", null);
}

// Takes the place of what could not be opened, so that keys meant for that run no commands.
export function showRefusal(message) {
  showDialog(document.getElementById("refusal").innerHTML);
  content.querySelector("[role=alert]").textContent = message;
}

dialog.addEventListener("close", () => {
  if (!dialog.open) closeDialog();
});
dialog.addEventListener("click", (event) => {
  if (event.target === dialog && event.detail < 2) closeDialog();
});
