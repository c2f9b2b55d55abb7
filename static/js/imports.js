// The drop zone: files or whole folders, sent with their paths so that grade files find their runs.

import { csrfToken } from "./forms.js";
import { all } from "./site.js";
import { toast } from "./toast.js";

const zone = document.querySelector(".drop-zone");
const status = zone.querySelector("[role=status]");
const offer = zone.querySelector("[data-offer]");
const CLUTTER = /(^|\/)(\.git|\.venv|node_modules|__pycache__)(\/|$)/;

async function* filesUnder(entry) {
  if (CLUTTER.test(entry.fullPath)) return;
  if (entry.isFile) {
    yield [entry.fullPath, await new Promise((found, failed) => entry.file(found, failed))];
    return;
  }
  const reader = entry.createReader();
  // A folder is listed a hundred entries at a time.
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const inner of some) yield* filesUnder(inner);
  }
}

function send(files, address = zone.action) {
  if (!status.hidden) return toast("Wait for this upload to finish.", "error");
  if (!files.length) return toast("There is no file in what you chose.", "error");
  if (files.length > zone.dataset.maxFiles) {
    return toast(`That is over ${zone.dataset.maxFiles} files. Upload them as one ZIP.`, "error");
  }
  offer.hidden = true;
  const form = new FormData();
  for (const [path, file] of files) {
    form.append("paths", path);
    form.append("files", file);
  }
  form.append("batch", zone.elements.batch?.value ?? "");
  // Not fetch, which cannot report an upload's progress.
  const request = new XMLHttpRequest();
  request.upload.onprogress = ({ loaded, total }) => {
    status.querySelector("progress").value = loaded / total;
  };
  request.onloadend = () => {
    status.hidden = true;
    const report = request.getResponseHeader("HX-Redirect");
    if (report) return location.assign(report);
    const isOffer = request.status === 200 && request.responseText.includes("data-send-to");
    if (isOffer) return showOffer(request.responseText, files);
    const isMessage = request.getResponseHeader("Content-Type")?.startsWith("text/plain");
    toast(isMessage ? request.responseText : "The upload did not arrive. Try again.", "error");
  };
  request.open("POST", address);
  request.setRequestHeader("HX-Request", "true");
  request.setRequestHeader("X-CSRFToken", csrfToken());
  request.send(form);
  zone.scrollIntoView({ block: "nearest" });
  status.querySelector("span").textContent =
    files.length === 1 ? `Uploading ${files[0][1].name}` : `Uploading ${files.length} files`;
  status.hidden = false;
}

// Another project has these runs.
function showOffer(html, files) {
  offer.innerHTML = html;
  for (const button of all("[data-send-to]", offer)) {
    button.addEventListener("click", () => send(files, button.dataset.sendTo));
  }
  offer.hidden = false;
  offer.querySelector("button").focus();
}

for (const button of all("[data-opens]", zone)) {
  button.addEventListener("click", () => zone.elements[button.dataset.opens].click());
}

zone.addEventListener("change", ({ target }) => {
  if (!target.files) return;
  const chosen = [...target.files].map((file) => [file.webkitRelativePath || file.name, file]);
  send(chosen.filter(([path]) => !CLUTTER.test(path)));
  target.value = "";
});

// Enter in the batch's name has nothing to send yet.
zone.addEventListener("submit", (event) => event.preventDefault());

// Anywhere on the page, where the browser would otherwise leave it to show the file.
const isForZone = (event) =>
  zone.isConnected &&
  event.dataTransfer.types.includes("Files") &&
  !event.target.matches?.("input[type=file]");

addEventListener("dragover", (event) => {
  if (!isForZone(event)) return;
  event.preventDefault();
  zone.classList.add("over");
});

addEventListener("dragleave", () => zone.classList.remove("over"));

addEventListener("drop", async (event) => {
  if (!isForZone(event)) return;
  event.preventDefault();
  zone.classList.remove("over");
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  // The items are emptied as soon as this handler first waits.
  const dropped = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const files = [];
  try {
    for (const [entry, file] of dropped) {
      if (entry) for await (const found of filesUnder(entry)) files.push(found);
      else files.push([file.name, file]);
    }
  } catch (error) {
    return toast(`What you dropped cannot be read: ${error.message}`, "error");
  }
  send(files);
});
