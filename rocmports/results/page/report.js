// The address alone says what is on show, so any view can be shared and Back works.
const PAGE = 100;
const QUOTED = 5;
const CHOICES = ["cell", "change", "test"];
let view, matching, matchingCells;
let typing = false;

function readView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [cell, change, test, q] = [...CHOICES, "q"].map((key) => given.get(key));
  const terms = parseSearch(q ?? "");
  const narrowed = terms.length > 0 || CHOICES.some((key) => given.has(key));
  return { cell, change, test, q, terms, narrowed, rows: Number(given.get("rows")) || PAGE };
}

const changed = (more) => address(
  { cell: view.cell, change: view.change, test: view.test, q: view.q, ...more });

// Whether a cell's card, a bundle or a plot belongs to the view.
function belongs(element) {
  if (!view.narrowed) return true;
  if (view.change !== null || view.test !== null) return false;
  const cells = JSON.parse(element.dataset.cells);
  if (view.cell !== null && !cells.includes(view.cell)) return false;
  if (element.matches(".card") && view.cell !== null) return true;
  // A search lists a cell itself only where no results can speak for it.
  if (element.matches(".card") && matchingCells.has(cells[0])) return false;
  const text = [element.dataset.words, ...ownLines(element)].join("\n").toLowerCase();
  return view.terms.every((term) => matchesText(term, text, cells));
}

const ownLines = (element) => [...new Set(all(".kernels li, pre:not(.found)", element)
  .flatMap((part) => part.textContent.split("\n")))];

// A card's match may lie in a folded log or list of kernels, so it is quoted below the title.
function quoteMatches() {
  for (const quote of all(".found")) quote.remove();
  for (const card of view.cell === null ? all(".card:not([hidden])") : []) {
    const lines = view.terms.length ? linesWith(view.terms, ownLines(card)) : [];
    const quoted = lines.length > QUOTED ? [...lines.slice(0, QUOTED), "…"] : lines;
    if (lines.length) card.querySelector("h3").after(add(card, "pre", "found", quoted.join("\n")));
  }
}

function drawRows(count) {
  const from = byId("rows").childElementCount;
  const open = view.narrowed && matching.length <= 3 && (view.cell === null || view.test !== null);
  for (const result of matching.slice(from, count)) draw(result, view.terms, open);
  byId("more").hidden = count >= matching.length;
}

function drawChoices() {
  byId("chosen").replaceChildren();
  for (const key of CHOICES.filter((key) => view[key] !== null)) {
    const whole = key === "cell" ? "all tests" : "the whole suite";
    const choice = add(byId("chosen"), "a", "choice");
    add(choice, "span", "", view[key] || whole);
    choice.href = changed({ [key]: null });
    choice.title = "Remove this from the view";
  }
  for (const link of all(".card h3 a")) {
    link.href = address({ cell: JSON.parse(link.closest(".card").dataset.cells)[0], q: view.q });
  }
}

// The comparison's counts follow the search, and their links keep it.
function drawCounts() {
  if (!byId("comparison")) return;
  const changes = resultsOf({ ...view, change: null }).filter(({ change }) => change);
  for (const link of all(".counts a")) {
    const kind = new URLSearchParams(link.hash.slice(1)).get("change");
    const count = changes.filter(({ change }) => texts[change] === kind).length;
    link.querySelector("b").textContent = count.toLocaleString("en");
    link.classList.toggle("none", !count);
    link.href = changed({ change: kind });
    link.setAttribute("aria-current", view.change === kind);
  }
  const isRelevant = view.change !== null || (view.cell === null && changes.length > 0);
  byId("comparison").hidden = view.narrowed && (view.test !== null || !isRelevant);
}

// A plain word also finds longer names and messages. Offer the search that does not.
function drawHints() {
  byId("hints").hidden = !view.terms.some(({ key }) => key !== "is");
  byId("exact").replaceChildren();
  const [term, ...others] = view.terms;
  if (!term || others.length || term.key || term.exact || term.excludes) return;
  const q = `name:${term.text}`;
  const count = resultsOf({ ...view, terms: parseSearch(q) }).length;
  if (!count || count === matching.length) return;
  const words = `Only the ${count.toLocaleString("en")} named ${term.text}`;
  add(byId("exact"), "a", "", words).href = changed({ q });
}

function show() {
  view = readView();
  matching = resultsOf(view);
  matchingCells = new Set(matching.map(({ cell }) => cell));
  document.documentElement.classList.toggle("narrow", view.narrowed);
  document.documentElement.classList.toggle("entry", view.cell !== null);
  if (byId("filter").value !== (view.q ?? "")) byId("filter").value = view.q ?? "";
  for (const element of all("[data-cells]")) element.hidden = !belongs(element);
  for (const section of all("[data-narrows]")) {
    section.hidden = !section.querySelector("[data-cells]:not([hidden])");
  }
  quoteMatches();
  drawChoices();
  drawCounts();
  drawHints();
  byId("count").textContent = counted(matching);
  byId("rows").replaceChildren();
  drawRows(view.rows);
  byId("tests").hidden = !matching.length && all("[data-narrows]:not([hidden])").length > 0;
  if (!matching.length) add(byId("rows"), "p", "dim", "No results.");
}

// A view is the same however many of its rows are drawn.
const viewKey = () => view.narrowed ? changed({}) : "";

byId("filter").addEventListener("input", ({ target }) => {
  // One search is one step of the history, however many keys it took.
  if (!typing) leave(viewKey());
  const link = changed({ q: target.value || null, test: null });
  history[typing ? "replaceState" : "pushState"](VISITED, "", link);
  typing = true;
  show();
  scrollTo(0, 0);
});
byId("filter").addEventListener("blur", () => { typing = false; });
addEventListener("hashchange", () => {
  typing = false;
  if (!view.narrowed && !readView().narrowed) { // A link to a section, or the way back from one.
    history.replaceState(VISITED, "");
    if (linkedSection()) linkedSection().scrollIntoView(); else scrollTo(0, 0);
    return;
  }
  leave(viewKey());
  show();
  arrive(viewKey());
});
byId("more").addEventListener("click", () => {
  const drawn = byId("rows").childElementCount;
  history.replaceState(VISITED, "", changed({ rows: drawn + PAGE }));
  drawRows(drawn + PAGE);
  byId("rows").children[drawn].querySelector("summary").focus();
});
document.addEventListener("click", ({ target }) => {
  if (!target.matches(".copy")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  // The Clipboard API is missing where a CI server shows the page over plain HTTP.
  if (document.execCommand("copy")) target.textContent = "Copied";
  setTimeout(() => { target.textContent = "Copy"; }, 1500);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("filter")) {
    event.preventDefault();
    byId("filter").focus();
  }
});
addEventListener("pagehide", () => {
  leave(viewKey());
  storePlaces();
});
show();
if (history.state === VISITED) loadPlaces();
if (places.has(viewKey())) {
  arrive(viewKey());
} else {
  history.replaceState(VISITED, "");
  linkedSection()?.scrollIntoView();
}
