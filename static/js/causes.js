// Choosing some of a cause's runs.

const form = document.querySelector("[data-cause-runs]");
const all = form.querySelector("[data-choose-all]");
const boxes = [...form.querySelectorAll("[name=run]")];

function showChosen() {
  const count = boxes.filter((box) => box.checked).length;
  all.checked = count === boxes.length;
  all.indeterminate = count > 0 && !all.checked;
  form.querySelector("[data-chosen]").textContent = `${count} chosen`;
  for (const button of form.querySelectorAll("button")) button.disabled = !count;
}

if (all) {
  all.addEventListener("change", () => {
    for (const box of boxes) box.checked = all.checked;
  });
  form.addEventListener("change", showChosen);
  window.addEventListener("pageshow", showChosen);
  // Enter would otherwise press the form's first button, which confirms.
  form.elements.name.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    form.querySelector("[value=split]").click();
  });
  showChosen();
}
