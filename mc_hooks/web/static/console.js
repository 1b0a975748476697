// Results as you type, selecting, and keys. Every page also works without this file.
const search = document.querySelector("form[role=search], form[data-live]");
const results = document.getElementById("results");
const announcer = Object.assign(document.createElement("p"), { className: "unseen", role: "status" });
const all = (selector) => [...document.querySelectorAll(selector)];
let running, following;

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

function showSelection(event) {
  const form = document.getElementById("many");
  if (!form) return;
  const page = document.getElementById("page");
  const every = form.querySelector("[name=all]");
  const boxes = all("#many + .rows [name=id]:enabled");
  if (event && [page, every].includes(event.target)) for (const box of boxes) box.checked = event.target.checked;
  if (every && event && event.target !== every && !event.target.checked) every.checked = false;
  const count = all("[name=id]:checked").length;
  page.checked = boxes.length > 0 && boxes.every((box) => box.checked);
  page.indeterminate = count > 0 && !page.checked;
  form.querySelector("output").value = every?.checked ? "all selected" : count ? `${count} selected` : "";
  for (const button of form.querySelectorAll("button")) button.disabled = !count;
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
results?.addEventListener("change", showSelection);
addEventListener("pageshow", prepare); // By then, Back has restored the checkboxes.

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
