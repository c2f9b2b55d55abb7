// A short message in the corner. Errors stay until they are clicked or replaced.

const box = document.getElementById("toast");
let timer;

export function toast(text, kind = "success") {
  clearTimeout(timer);
  box.textContent = text;
  box.className = text ? `shown ${kind}` : "";
  if (text && kind !== "error") timer = setTimeout(() => toast(""), 2500);
}

box.addEventListener("click", () => toast(""));
