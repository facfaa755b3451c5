// A session's page: opens at the match, loads what is unfolded, and moves between turns.
"use strict";

async function fetched(address) {
  const reply = await fetch(address);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const content = page.querySelector("[data-content]");
  if (!content) throw new Error(page.getElementById("problem")?.textContent ?? reply.statusText);
  for (const each of content.querySelectorAll("[id]")) each.removeAttribute("id");
  return [...content.childNodes];
}

// The link that stood in for it stays if it cannot be read, and says why.
async function load(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  try {
    const nodes = await fetched(link.href);
    link.replaceWith(...nodes);
  } catch (error) {
    const stopped = error instanceof TypeError;
    link.textContent = stopped ? "Not loaded: is memspace web still running?" : error.message;
    link.ariaBusy = null;
  }
}

document.addEventListener(
  "toggle",
  ({ target }) => {
    const link = target.open && target.querySelector(":scope > .body > a.load");
    if (link) load(link);
  },
  true,
);

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a.more, a.copy-turn");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.matches(".more")) return load(link);
  const text = fetch(link.href).then(async (reply) => {
    if (!reply.ok) throw new Error(reply.statusText);
    return new Blob([await reply.text()], { type: "text/plain" });
  });
  try {
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
    toast("Copied");
  } catch {
    location.assign(link.href);
  }
});

function move(direction) {
  const turns = [...document.querySelectorAll(".turns > .turn")];
  const inSight = (turn) => turn.getBoundingClientRect().bottom > 100;
  const focused = document.activeElement.closest(".turns > .turn");
  const isSeen = focused && inSight(focused) && focused.getBoundingClientRect().top < innerHeight;
  const first = turns.find(inSight);
  const isAhead = !isSeen && direction > 0 && first?.getBoundingClientRect().top > 100;
  const next = turns[turns.indexOf(isSeen ? focused : first) + (isAhead ? 0 : direction)];
  if (next) {
    next.focus({ preventScroll: true });
    next.scrollIntoView();
  } else {
    document.querySelector(`.turns > .pages a[rel=${direction > 0 ? "next" : "prev"}]`)?.click();
  }
}

function unfold() {
  const turn = document.activeElement.closest(".turn");
  const runs = [...(turn?.querySelectorAll("details.run") ?? [])];
  const open = runs.some((run) => !run.open);
  for (const run of runs) run.open = open;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, textarea, select, dialog")) return;
  const action = { j: () => move(1), k: () => move(-1), o: unfold }[event.key];
  if (!action) return;
  action();
  event.preventDefault();
}, true);

// A star leaves the page as it is: its place, and what is unfolded.
document.addEventListener("submit", async (event) => {
  const button = event.target.querySelector("button.star");
  if (!button) return;
  event.preventDefault();
  const on = button.ariaPressed !== "true";
  const body = new URLSearchParams({ star: on ? "on" : "off" });
  const reply = await fetch(event.target.action, { method: "POST", body, redirect: "manual" }).catch(() => null);
  if (reply?.type === "opaqueredirect") button.ariaPressed = String(on);
  else toast("The star was not saved. Reload the page, and try again.");
});

// The outline follows the turn that is being read.
const reading = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) {
      const link = document.querySelector(`.outline a[href="#${target.id}"]`);
      link.ariaCurrent = isIntersecting ? "location" : null;
    }
  },
  { rootMargin: "-80px 0px -30% 0px" },
);
for (const turn of document.querySelectorAll(".turns > .turn")) reading.observe(turn);

// Reload and Back keep the reader's own place.
if (performance.getEntriesByType("navigation")[0]?.type === "navigate" && !location.hash) {
  const target = document.querySelector(".step.target, .said.target") ?? document.querySelector(".turn.target");
  if (target) {
    const turn = target.closest(".turn");
    const match = target.querySelector(".body mark") ?? target.querySelector("mark") ?? target;
    turn.focus({ preventScroll: true });
    turn.scrollIntoView();
    if (match.getBoundingClientRect().top > innerHeight * 0.7) {
      match.scrollIntoView({ block: match === target ? "start" : "center" });
    }
  }
}
