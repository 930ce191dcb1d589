// Plotly lets labels overlap, and only the browser knows how wide a chart is. Of two that would, the later is hidden;
// its point still names itself on hover.
const tidy = (chart) => {
  const labels = [...chart.querySelectorAll(".textpoint text")];
  const boxes = labels.map((label) => label.getBoundingClientRect());
  const shown = [];
  boxes.forEach((box, place) => {
    const hits = (other) =>
      other.right > box.left && box.right > other.left && other.bottom > box.top && box.bottom > other.top;
    const isHidden = shown.some(hits);
    labels[place].style.visibility = isHidden ? "hidden" : "";
    if (!isHidden) shown.push(box);
  });
};
if (!window.decluttering) {
  window.decluttering = new MutationObserver((changes) => {
    const charts = new Set(changes.map(({ target }) => target.closest?.(".js-plotly-plot .scatterlayer")));
    charts.forEach((chart) => chart && tidy(chart));
  });
  window.decluttering.observe(document.body, { subtree: true, childList: true, attributeFilter: ["x"] });
}
