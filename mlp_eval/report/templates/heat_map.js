const heat = document.getElementById("heat");
const chosen = document.getElementById("chosen");
const headings = heat.tHead.rows[0].cells;
const cellAt = (row, column) => (column > 0 ? heat.tBodies[0].rows[row - 1]?.cells[column] : undefined);

function describe(cell) {
  const [label, prediction] = [headings[cell.parentNode.rowIndex], headings[cell.cellIndex]];
  return {
    title: `${label.textContent} predicted as ${prediction.textContent}: ${cell.textContent}`,
    samples: document.getElementById(`cell-${label.dataset.class},${prediction.dataset.class}`),
  };
}

// One cell at a time is in the tab order, so that Tab steps over the whole matrix.
function enter(cell) {
  heat.querySelector("[tabindex]")?.removeAttribute("tabindex");
  cell.tabIndex = 0;
}

function choose(cell) {
  const { title, samples } = describe(cell);
  const kept = samples?.content.childElementCount ?? 0;
  const some = kept ? ` (the ${kept} most confident)` : " (no samples were kept)";
  chosen.firstChild.textContent = title + (kept < Number(cell.textContent) ? some : "");
  chosen.lastChild.replaceChildren(samples?.content.cloneNode(true) ?? "");
  heat.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  cell.setAttribute("aria-selected", "true");
  enter(cell);
}

heat.tBodies[0].addEventListener("click", ({ target }) => {
  if (!target.matches("td")) return;
  choose(target);
  target.focus();
  chosen.firstChild.scrollIntoView({ block: "nearest" });
});

heat.tBodies[0].addEventListener("mouseover", ({ target }) => {
  if (target.matches("td")) target.title = describe(target).title;
});

heat.addEventListener("keydown", (event) => {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (step) {
    const next = cellAt(event.target.parentNode.rowIndex + step[0], event.target.cellIndex + step[1]);
    if (next) {
      enter(next);
      next.focus();
    }
  } else if (event.key === "Enter" || event.key === " ") {
    choose(event.target);
  } else {
    return;
  }
  event.preventDefault();
});

const worst = [...heat.querySelectorAll(".e5")].sort((a, b) => b.textContent - a.textContent)[0];
choose(worst ?? cellAt(1, 1));
