// The pages work without this. It draws the charts, follows a run, and asks before what cannot be undone.
const packed = document.getElementById("charts");
if (packed) {
  const { figures, template } = JSON.parse(packed.textContent);
  const config = { responsive: true, displayModeBar: false, doubleClick: "autosize", showTips: false };
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom"; // a finger should scroll the page
  for (const chart of document.querySelectorAll(".chart")) {
    const { data, layout } = figures[chart.dataset.figure];
    Plotly.newPlot(chart, data, { ...layout, template, dragmode }, config);
  }
}

addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
addEventListener("focusin", ({ target }) => target.readOnly && target.select());

async function follow(progress) {
  const page = await fetch(location.href).then((response) => response.text(), () => null);
  const now = page && new DOMParser().parseFromString(page, "text/html").getElementById("progress");
  if (page && !now) return location.reload();
  if (now && now.textContent !== progress.textContent) progress.replaceChildren(now.firstElementChild);
  setTimeout(follow, 700, progress);
}
const progress = document.getElementById("progress");
if (progress) follow(progress);
