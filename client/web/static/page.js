// What every page can use, by attributes:
//   data-copy="TEXT"  a button that copies it; with data-copy-from="ID", that element's text
//   data-key="s"      is clicked by that key
//   data-row          j and k move the focus among these
"use strict";

function toast(words) {
  const box = document.getElementById("toast");
  box.textContent = words;
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => (box.textContent = ""), 2500);
}

function moveAmongRows(step) {
  const rows = [...document.querySelectorAll("[data-row]")].filter((row) => row.offsetParent);
  const at = rows.indexOf(document.activeElement.closest("[data-row]"));
  const row = at < 0 ? rows.find((row) => row.getBoundingClientRect().top >= 0) : rows[at + step];
  if (!row) return false;
  if (row.tabIndex < 0) row.tabIndex = -1;
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
  return true;
}

document.addEventListener("click", (event) => {
  if (event.target.closest("#show-keys")) document.getElementById("keys").showModal();
  const button = event.target.closest("[data-copy], [data-copy-from]");
  if (!button) return;
  const text = button.dataset.copy ?? document.getElementById(button.dataset.copyFrom).textContent;
  navigator.clipboard.writeText(text).then(
    () => toast("Copied"),
    () => toast("The browser did not allow copying. Select the text instead."),
  );
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.defaultPrevented || event.isComposing) return;
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog")) return;
  if (target.matches("textarea, select, input:not([type=checkbox])")) {
    if (key !== "Escape") return;
    target.blur();
  } else if (key === "/") {
    const box = document.getElementById("q");
    box ? (box.focus(), box.select()) : document.getElementById("home").click();
  } else if (key === "j" || key === "k") {
    moveAmongRows(key === "j" ? 1 : -1);
  } else if ((key === "ArrowDown" || key === "ArrowUp") && target.matches("a[data-row]")) {
    if (!moveAmongRows(key === "ArrowDown" ? 1 : -1) && key === "ArrowUp") {
      document.getElementById("q")?.focus();
    }
  } else {
    const keyed = [...document.querySelectorAll("[data-key]")].find((e) => e.dataset.key === key);
    if (!keyed) return;
    keyed.click();
  }
  event.preventDefault();
});
