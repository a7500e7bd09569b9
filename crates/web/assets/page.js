// Every page works without this. It adds local times, live updates and a copy button.

const POLL_MS = 2000;

function localizeTimes(root) {
  for (const element of root.querySelectorAll("time[datetime]")) {
    const time = new Date(element.dateTime);
    const day = time.toDateString() === new Date().toDateString() ? {} : { dateStyle: "medium" };
    element.textContent = time.toLocaleString(undefined, { ...day, timeStyle: "short" });
    element.title = time.toLocaleString(undefined, { dateStyle: "full", timeStyle: "long" });
  }
}

/** Keeps `#live` as the server would render it now. What someone has typed stays until it changes. */
function follow(region) {
  let shown = region.innerHTML;
  async function refresh() {
    const response = await fetch(region.dataset.source ?? location.href, { redirect: "manual" });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("live");
    document.body.classList.toggle("stale", !fresh);
    if (!fresh || fresh.innerHTML === shown) return;
    shown = fresh.innerHTML;
    const focused = region.contains(document.activeElement) && document.activeElement.id;
    for (const details of region.querySelectorAll("details[id]")) {
      page.getElementById(details.id)?.toggleAttribute("open", details.open);
    }
    region.replaceChildren(...fresh.childNodes);
    document.title = page.title;
    localizeTimes(region);
    if (focused) document.getElementById(focused)?.focus();
  }
  async function poll() {
    await refresh().catch(() => document.body.classList.add("stale"));
    setTimeout(poll, POLL_MS);
  }
  setTimeout(poll, POLL_MS);
}

function offerCopy(button) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = "Copied";
  });
}

document.querySelectorAll("#live").forEach(follow);
document.querySelectorAll("[data-copy]").forEach(offerCopy);
localizeTimes(document);
