// Swaps in a fresh page every few seconds. A reload would lose the reader's place and selection.
const EVERY_MS = 10_000;

async function refresh() {
  try {
    const answer = await fetch(location.href, { cache: "no-store", signal: AbortSignal.timeout(EVERY_MS) });
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("main");
    if (!answer.ok || !fresh) throw new Error("not the status page");
    const isSelecting = !getSelection().isCollapsed;
    const [left, top, focused] = [scrollX, scrollY, document.activeElement.getAttribute("href")];
    const part = isSelecting ? "#verdicts" : "main";
    document.querySelector(part).replaceWith(isSelecting ? fresh.querySelector(part) : fresh);
    if (focused) document.querySelector(`a[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
    scrollTo(left, top);
  } catch {
    // A page that went on saying that all is well would be the worst kind of wrong.
    const verdict = Object.assign(document.createElement("div"), { className: "verdict fail" });
    verdict.textContent = "The daemon does not answer. These figures are old.";
    document.querySelector("#verdicts").replaceChildren(verdict);
  }
}

setInterval(refresh, EVERY_MS);
