// Search as you type: this device's answer at once, and everyone's when the typing pauses.
"use strict";
{
  const PAUSE = 200; // other devices keep a log of what they are asked
  const CATCHING_UP = 2000;
  const element = (id) => document.getElementById(id);
  const form = element("search"), box = element("q"), results = element("results");
  const root = form.getAttribute("action");
  const rows = () => [...results.querySelectorAll("[data-row]")];
  const pause = (time) => new Promise((done) => setTimeout(done, time));

  let limit = new URLSearchParams(location.search).get("limit");
  let latest = new AbortController();
  let wanted = history.state?.row; // the address, or the place, of the row to focus once it is there
  let addressTimer, isSyncing;

  function question() {
    const asked = new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()));
    if (limit) asked.set("limit", limit);
    return asked;
  }

  function keepAddress(row) {
    clearTimeout(addressTimer);
    const asked = String(question());
    history.replaceState({ row }, "", asked ? `${root}?${asked}` : root);
  }

  async function get(path, options) {
    let reply;
    try {
      reply = await fetch(root + path, options);
    } catch (error) {
      if (error.name === "AbortError") throw error;
    }
    element("lost").hidden = Boolean(reply?.ok);
    if (reply?.ok) return reply;
    const failure = reply && parsed(await reply.text()).getElementById("problem");
    element("lost").textContent =
      failure?.textContent ?? "memspace no longer answers here. Run `memspace web` again.";
    throw new DOMException("Reported on the page", "AbortError");
  }

  const parsed = (html) => new DOMParser().parseFromString(html, "text/html");
  const isComplete = (outcome) => outcome.dataset.complete === "true";
  const unlessDropped = (error) => error.name === "AbortError" || reportError(error);

  function show(outcome) {
    const held = results.contains(document.activeElement) && document.activeElement.href;
    results.replaceChildren(outcome);
    results.ariaBusy = "false";
    settle(held);
  }

  function settle(held) {
    const target = wanted ?? held;
    const row = typeof target === "number" ? rows()[target] : rows().find((r) => r.href === target);
    (row ?? (held && rows()[0]))?.focus?.();
    if (row || isComplete(element("outcome"))) wanted = undefined;
    offerSources([...results.querySelectorAll("[data-source]")].map((e) => e.dataset.source));
    element("announced").textContent = (results.querySelector(".empty h2") ?? element("count")).textContent;
  }

  function offerSources(names) {
    const menu = form.elements.source;
    for (const name of names) {
      if (![...menu.options].some((option) => option.value === name)) menu.add(new Option(name, name));
    }
  }

  // Each call drops the replies to earlier ones.
  async function ask({ first = true, delay = 0 } = {}) {
    latest.abort();
    const { signal } = (latest = new AbortController());
    const asked = question(), paused = pause(delay);
    const fetched = async (more) => {
      const html = await (await get(`results?${asked}${more}`, { signal })).text();
      signal.throwIfAborted();
      return parsed(html).getElementById("outcome");
    };
    if (first) {
      results.ariaBusy = "true";
      const outcome = await fetched("&first");
      if (!outcome.querySelector("[data-row]")) await paused; // the word may not be whole yet
      signal.throwIfAborted();
      if (isComplete(outcome)) return show(outcome);
      if (outcome.querySelector("[data-row]")) show(outcome);
      await paused;
    }
    show(await fetched(""));
  }

  function changed(delay) {
    limit = wanted = undefined;
    document.title = `${box.value.trim() ? `${box.value.trim()} · ` : ""}memspace`;
    clearTimeout(addressTimer);
    addressTimer = setTimeout(keepAddress, delay); // Safari limits how often it may change
    ask({ delay }).catch(unlessDropped);
  }

  async function freshen() {
    if (isSyncing) return;
    isSyncing = true;
    try {
      for (let method = "POST", ended = false; !ended; method = "GET") {
        const state = await (await get("sync", { method })).json();
        element("syncing").textContent = state.words;
        ended = state.ended;
        // In between, a list that someone may be reading is left alone.
        const asking = ended || method === "POST" || !rows().length;
        if (asking) await ask({ first: results.ariaBusy === "true" }).catch(unlessDropped);
      }
      offerSources(await (await get("sources")).json());
    } finally {
      isSyncing = false;
    }
    if (results.querySelector(".catching-up") && !document.hidden) {
      setTimeout(() => freshen().catch(unlessDropped), CATCHING_UP);
    }
  }

  form.addEventListener("input", (event) => changed(event.target === box ? PAUSE : 0));
  form.addEventListener("submit", (event) => event.preventDefault());
  element("clear").addEventListener("click", () => {
    for (const menu of form.querySelectorAll("select")) menu.value = "";
    for (const check of form.querySelectorAll("[type=checkbox]")) check.checked = false;
    changed(0);
  });
  box.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter" || event.key === "ArrowDown") {
      if (results.ariaBusy === "true" || !rows().length) wanted = 0;
      else rows()[0].focus();
    } else if (event.key === "?" && !box.value) {
      element("show-keys").click();
    } else if (event.key !== "/" || box.value) {
      return;
    }
    event.preventDefault();
  });
  results.addEventListener("click", (event) => {
    const row = event.target.closest("[data-row]");
    if (row?.id !== "more") return keepAddress(row?.href);
    event.preventDefault();
    limit = new URL(row.href).searchParams.get("limit");
    wanted = rows().length - 1;
    keepAddress();
    ask({ first: false }).catch(unlessDropped);
  });
  document.addEventListener("visibilitychange", () => document.hidden || freshen().catch(unlessDropped));

  box.setSelectionRange(box.value.length, box.value.length);
  settle();
  freshen().catch(unlessDropped);
}
