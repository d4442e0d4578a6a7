// A new view starts at the top. Back, a reload and the link to the overview return to where the
// reader was. The browser cannot do that itself, since the rows are drawn after it has scrolled.
const VISITED = "visited"; // The state of each entry in the history that has been on show.
const STORED = `rocm-ports places ${location.pathname}`;
let places = new Map();
history.scrollRestoration = "manual";

const linkedSection = () => byId(location.hash.slice(1));
// The rows come last, since their number varies.
const folds = () => [...all("details:not(#rows *)"), ...all("#rows details")];

function leave(key) {
  const items = [...byId("rows").children];
  const focused = items.indexOf(document.activeElement?.closest(".item"));
  const open = folds().map((fold) => fold.open);
  places.set(key, { top: scrollY, rows: items.length, open, focused });
}

function arrive(key) {
  const place = history.state === VISITED || key === "" ? places.get(key) : undefined;
  history.replaceState(VISITED, "");
  if (place?.rows > byId("rows").childElementCount) drawRows(place.rows);
  folds().forEach((fold, n) => { fold.open = place?.open[n] ?? fold.open; });
  scrollTo(0, place?.top ?? 0);
  const row = byId("rows").children[place?.focused];
  const focused = row?.querySelector("summary") ?? document.querySelector("main");
  if (key !== "" || row) focused.focus({ preventScroll: true });
  if (!place) linkedSection()?.scrollIntoView();
}

// The tab's storage outlives the page. A CI server's sandbox may deny it, and then only a reload
// or a visit to another page loses the places.
function storePlaces() {
  try {
    sessionStorage.setItem(STORED, JSON.stringify([...places]));
  } catch { /* See above. */ }
}

function loadPlaces() {
  try {
    places = new Map(JSON.parse(sessionStorage.getItem(STORED)));
  } catch { /* See above. */ }
}
