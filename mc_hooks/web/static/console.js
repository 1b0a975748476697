// Results as you type, selecting, and keys. Every page also works without this file.
const search = document.querySelector("form[role=search], form[data-live]");
const results = document.getElementById("results");
const announcer = Object.assign(document.createElement("p"), { className: "unseen", role: "status" });
const all = (selector) => [...document.querySelectorAll(selector)];
let running, following, lastTicked;

async function load(url) {
  clearTimeout(following);
  running?.abort();
  running = new AbortController();
  try {
    const reply = await fetch(url, { signal: running.signal });
    if (!reply.ok) return location.assign(url);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    results.replaceChildren(...page.getElementById("results").children);
    document.getElementById("did")?.remove();
    document.getElementById("add")?.replaceWith(page.getElementById("add")); // It leads back to this search.
    announcer.textContent = results.querySelector("[data-count], .empty h2")?.textContent ?? "";
    history.replaceState(null, "", url);
    prepare();
  } catch (error) {
    if (error.name !== "AbortError") location.assign(url); // The browser then says what is wrong.
  }
}

function prepare() {
  document.getElementById("page")?.removeAttribute("hidden");
  showSelection();
  // The ranked search is slow in a large store, so it waits for a pause in the typing.
  const ranked = document.querySelector("[data-follow]");
  const isIdle = () => !results.contains(document.activeElement) && !results.querySelector(":checked");
  if (ranked) following = setTimeout(() => isIdle() && load(ranked.href), 500);
}

// The selection outlasts paging and Cancel. It ends with another search, or once it is used.
function showSelection(event) {
  const form = document.getElementById("many");
  if (!form) return;
  const page = document.getElementById("page");
  const every = form.querySelector("[name=all]");
  const boxes = all("[name=id]:enabled"), matching = all("#many + .rows [name=id]:enabled");
  const kept = JSON.parse(sessionStorage.selection ?? "{}");
  const selection = kept.search === form.dataset.search ? kept : { search: form.dataset.search, every: false, ticks: {} };
  const box = event?.target;
  if (box && box === every) Object.assign(selection, { every: box.checked, ticks: {} });
  else if (box === page || boxes.includes(box)) {
    const ends = [event.shiftKey && boxes.includes(lastTicked) ? lastTicked : box, box].map((end) => boxes.indexOf(end));
    const range = box === page ? matching : boxes.slice(Math.min(...ends), Math.max(...ends) + 1);
    for (const each of range) selection.ticks[each.value] = box.checked;
    lastTicked = box;
  }
  sessionStorage.selection = JSON.stringify(selection);
  const marked = (state) => Object.keys(selection.ticks).filter((id) => selection.ticks[id] === state);
  const ticked = marked(true), unticked = selection.every ? marked(false) : [];
  for (const each of boxes) each.checked = selection.ticks[each.value] ?? (selection.every && matching.includes(each));
  if (every) every.checked = selection.every;
  page.checked = matching.length > 0 && matching.every((each) => each.checked);
  page.indeterminate = !page.checked && matching.some((each) => each.checked);
  form.querySelector("output").value = selection.every ? `all${unticked.length ? ` but ${unticked.length}` : ""} selected` : ticked.length ? `${ticked.length} selected` : "";
  for (const button of form.querySelectorAll("button")) button.disabled = !selection.every && !ticked.length;
  form.onformdata = ({ formData }) => {
    formData.delete("id");
    for (const id of ticked) formData.append("id", id);
    for (const id of unticked) formData.append("except", id);
  };
}

function move(step) {
  const rows = all("[data-row]");
  const here = document.activeElement.closest("li")?.querySelector("[data-row]");
  rows[rows.indexOf(here) + step]?.focus();
}

// Forgetting can take seconds. The page says so, and a second press sends nothing.
function showWork(event) {
  if (event.target.method !== "post") return;
  if (document.querySelector("[aria-busy]")) return event.preventDefault();
  sessionStorage.removeItem("selection");
  event.submitter?.setAttribute("aria-busy", "true");
  announcer.textContent = "Working…";
}

// With no row ticked, a key for the selection acts on the row that has the focus.
function press(control) {
  if (control.disabled) document.activeElement.closest("li")?.querySelector("[name=id]")?.click();
  control.click();
}

document.body.append(announcer);
document.addEventListener("submit", showWork);
addEventListener("pageshow", () => document.querySelector("[aria-busy]")?.removeAttribute("aria-busy"));
search?.addEventListener("input", () => load(`${location.pathname}?${new URLSearchParams(new FormData(search))}`));
results?.addEventListener("click", showSelection);
addEventListener("pageshow", prepare);

document.addEventListener("keydown", (event) => {
  const field = event.target.closest("input:not([type=checkbox]), select, textarea");
  if (field && event.key === "Enter" && (event.ctrlKey || event.metaKey)) return field.form.querySelector(".primary")?.click();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const box = search?.querySelector("[type=search]");
  const control = all("[data-key]").find((each) => each.dataset.key === event.key);
  if (field && event.key === "Escape") field.blur();
  else if (field && field === box && event.key === "ArrowDown") move(1);
  else if (field) return;
  else if (control && event.repeat) return; // A key that is held down must not decide twice.
  else if (control) control.matches("textarea") ? control.focus() : press(control);
  else if (event.key === "/" && box) box.focus();
  else if (event.key === "j") move(1);
  else if (event.key === "k") move(-1);
  else if (event.key === "x") event.target.closest("li")?.querySelector("[name=id]")?.click();
  else return;
  event.preventDefault();
});
