// A form with data-fills="ID" is posted at once, and its answer replaces that element.
// So a sleeping device or a slow store never holds up the page.
"use strict";

async function ask(form) {
  const status = form.querySelector("[role=status]");
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  status.textContent = "Asking…";
  try {
    const body = new URLSearchParams(new FormData(form));
    const reply = await fetch(form.action, { method: "POST", body });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const part = reply.ok && page.getElementById(form.dataset.fills);
    if (part) document.getElementById(part.id).replaceWith(part);
    status.textContent = part
      ? `Asked at ${new Date().toLocaleTimeString([], { timeStyle: "short" })}`
      : (page.getElementById("problem") ?? page.body).textContent;
  } catch {
    status.textContent = "memspace web has stopped. Start it again.";
  } finally {
    form.ariaBusy = "false";
  }
}

for (const form of document.querySelectorAll("form[data-fills]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    ask(form);
  });
  ask(form);
}
