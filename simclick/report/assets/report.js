"use strict";
const byId = (id) => document.getElementById(id);

// The number that a cell such as "+1,234.5 ± 0.2", "<0.01" or "12%" begins with; NaN for words.
function leadingNumber(text) {
  const match = /^(?:[<>~]|under |over )?([+-]?\d[\d,]*\.?\d*(?:e[+-]?\d+)?)(?=$|[\s%*±])/.exec(text.trim());
  return match ? Number(match[1].replaceAll(",", "")) : NaN;
}

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const rows = [...body.rows].map((row) => {
    const text = row.cells[header.cellIndex].textContent;
    return { row, text, number: leadingNumber(text) };
  });
  // Cells with no number come last in either direction.
  rows.sort(
    (a, b) =>
      isNaN(a.number) - isNaN(b.number) ||
      sign * (isNaN(a.number) ? a.text.localeCompare(b.text, "en", { numeric: true }) : a.number - b.number),
  );
  body.append(...rows.map(({ row }) => row));
}

function explore({ points }) {
  const [pointChoice, armChoice, slider, play] = ["point", "arm", "cycle", "play"].map(byId);
  const offer = (select, entries) => select.replaceChildren(...entries.map(({ name }) => new Option(name)));
  let timer = null;

  function showPage(frame, longest) {
    byId("query").textContent = frame.query === null ? "No page" : `The page for query “${frame.query}”`;
    byId("page").replaceChildren();
    frame.page.forEach(([item, relevance, ideal], slot) => {
      const row = byId("page").insertRow();
      for (const text of [slot + 1, item, relevance.toFixed(2), ideal]) row.insertCell().textContent = text;
      const bar = Object.assign(document.createElement("span"), { className: "bar" });
      bar.style.width = `${(60 * relevance) / longest}%`;
      row.cells[2].prepend(bar);
    });
  }

  function show() {
    const { arms, oracle } = points[pointChoice.selectedIndex];
    const { frames, colour } = arms[armChoice.selectedIndex];
    slider.max = frames.length - 1;
    const frame = frames[slider.value];
    const best = arms.find(({ name }) => name === oracle)?.frames[slider.value];
    slider.setAttribute("aria-valuetext", `cycle ${frame.cycle}`);
    byId("explore").style.setProperty("--arm", colour);
    byId("readout").textContent =
      `Cycle ${frame.cycle}: true ${frame.quality}, exposure Gini ${frame.gini ?? "undefined"}` +
      (best?.gini ? ` (the oracle's is ${best.gini})` : "");
    byId("curve").setAttribute("points", frame.curve);
    byId("first-curve").setAttribute("points", frames[0].curve);
    byId("oracle-curve").setAttribute("points", best?.curve ?? "");
    byId("oracle-note").hidden = !best;
    // One scale for every arm and cycle, so that a bar's length can be compared from frame to frame.
    const pages = arms.flatMap((arm) => arm.frames).flatMap((each) => each.page);
    showPage(frame, pages.reduce((most, entry) => Math.max(most, entry[1]), 1e-9));
  }

  function choosePoint() {
    const { arms } = points[pointChoice.selectedIndex];
    const before = armChoice.selectedOptions[0]?.textContent;
    offer(armChoice, arms);
    armChoice.selectedIndex = Math.max(0, arms.findIndex(({ name }) => name === before));
    show();
  }

  function stop() {
    clearInterval(timer);
    timer = null;
    play.textContent = "Play";
  }

  play.addEventListener("click", () => {
    if (timer) return stop();
    if (slider.value === slider.max) slider.value = 0;
    show();
    play.textContent = "Pause";
    timer = setInterval(() => {
      slider.stepUp();
      show();
      if (slider.value === slider.max) stop();
    }, 700);
  });
  pointChoice.addEventListener("change", choosePoint);
  armChoice.addEventListener("change", show);
  slider.addEventListener("input", show);
  offer(pointChoice, points);
  choosePoint();
}

for (const header of document.querySelectorAll(".sortable th")) {
  header.addEventListener("click", () => sortBy(header));
}
if (byId("frames")) explore(JSON.parse(byId("frames").textContent));
