// Search as you type, and keys. Every page also works without this file.
const search = document.querySelector("form[role=search]");
let running;

async function refresh() {
  running?.abort();
  running = new AbortController();
  const url = `${location.pathname}?${new URLSearchParams(new FormData(search))}`;
  try {
    const reply = await fetch(url, { signal: running.signal });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (!reply.ok) return search.submit();
    document.getElementById("results").replaceChildren(...page.getElementById("results").children);
    history.replaceState(null, "", url);
  } catch (error) {
    if (error.name !== "AbortError") search.submit(); // The browser then says what is wrong.
  }
}

function move(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const here = document.activeElement.closest("li")?.querySelector("[data-row]");
  rows[rows.indexOf(here) + step]?.focus();
}

search?.addEventListener("input", refresh);

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const field = event.target.closest("input, select, textarea");
  const box = search?.querySelector("input");
  if (field && event.key === "Escape") field.blur();
  else if (field && field === box && event.key === "ArrowDown") move(1);
  else if (field) return;
  else if (event.key === "/" && box) box.focus();
  else if (event.key === "j") move(1);
  else if (event.key === "k") move(-1);
  else if (/^[1-5]$/.test(event.key)) document.querySelectorAll(".top nav a")[event.key - 1].click();
  else return;
  event.preventDefault();
});
