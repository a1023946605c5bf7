// Search and navigation. A series' page comes ready-made; the pages of groups are made here, from the index.
// Users' text goes in only through textContent.
const MOST_FOUND = 12, MOST_CHIPS = 30, MOST_MEMBERS = 300, PRINT_WIDTH = 680;
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

async function unpack(text, dates) {
  const stream = new Blob([bytes(text)]).stream().pipeThrough(new DecompressionStream("deflate"));
  return JSON.parse(await new Response(stream).text(), (_, value) =>
    value?.$floats !== undefined ? new Float32Array(bytes(value.$floats).buffer)
      : value?.$dates !== undefined ? dates[value.$dates] : value);
}

const dates = await unpack(data.dates);
const { charts, index, template, hint } = await unpack(data.shared, dates);
const keys = index.labels.slice(0, index.keys);
const everyone = index.rows.map((_, i) => i);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
const link = (href, ...children) => make("a", { href }, ...children);
const valueOf = (label, i) => label.values[label.codes[i]];
const nameOf = (i) => keys.map((key) => `${key.name} ${valueOf(key, i)}`).join(" / ");
const sum = (members, values) => members.reduce((total, i) => total + values[i], 0);
const amount = (value) => !isFinite(value) ? "–"
  : value.toLocaleString("en", Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
const percent = (share, signed) => isFinite(share) ? `${signed && share > 0 ? "+" : ""}${(100 * share).toFixed(1).replace("-", "−")}%` : "–";
const section = (title, ...blocks) => make("section", {}, ...(title ? [make("h2", {}, title)] : []), ...blocks);
const aside = (text) => make("p", { className: "aside" }, text);
// A label makes groups unless it is the only key, whose values are the series themselves.
const groupings = index.labels.map((label, column) => ({ ...label, column }))
  .filter(({ column, values }) => values.length > 1 && (column >= keys.length || keys.length > 1));

function tiles(figures) {
  return make("dl", { className: "tiles" },
    ...figures.map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value))));
}

function table(header, rows, className = "") {
  const cell = (content) => content instanceof HTMLTableCellElement ? content : make("td", {}, content);
  return make("div", { className: "scroll" }, make("table", { className },
    make("thead", {}, make("tr", {}, ...header.map((name) => make("th", {}, name)))),
    make("tbody", {}, ...rows.map((row) => make("tr", {}, ...row.map(cell))))));
}

async function draw(root, figures) {
  const config = { responsive: true, displayModeBar: false, doubleClick: "autosize", showTips: false };
  const touch = matchMedia("(pointer: coarse)").matches; // where a drag should scroll the page
  for (const chart of root.querySelectorAll(".chart")) {
    const { data, layout } = figures[chart.dataset.figure];
    await Plotly.newPlot(chart, data, { ...layout, template, dragmode: touch ? false : "zoom" }, config);
  }
}

async function seriesPage(row) {
  const i = index.rows.indexOf(row);
  if (i < 0) return null;
  const groups = groupings.map(({ name, column, values, codes }) =>
    link(`#group/${column}/${codes[i]}`, `${name} ${values[codes[i]]}`));
  const head = [make("h1", {}, nameOf(i)), make("p", { className: "subtitle chips" }, ...groups)];
  if (row in data.pages) {
    const [html, figures] = await unpack(data.pages[row], dates);
    return { nodes: [...head, make("div", { innerHTML: html })], figures };
  }
  const figures = [...index.amounts.map(([name, values]) => [name, amount(values[i])]),
    ...index.percents.map(([name, values, signed]) => [name, percent(values[i], signed)])];
  const coming = index.periods.map(([date, values]) => [date, amount(values[i])]);
  return { nodes: [...head, section("", tiles(figures), aside(`This report has only the main figures of this series. ${hint}`)),
    ...(coming.length ? [section("The coming periods", table(["From", "Forecast"], coming))] : [])] };
}

// A store's parts are its series. Those of an attribute, such as a country, are the values of a key.
function partsOf(column, members) {
  const others = keys.filter((_, k) => k !== column);
  if (column < keys.length || keys.length === 1) {
    const name = (i) => others.map((key) => valueOf(key, i)).join(" / ");
    return [others.map((key) => key.name).join(" / "),
      members.map((i) => ({ title: link(`#series/${index.rows[i]}`, name(i)), members: [i] }))];
  }
  const distinct = (key) => new Set(members.map((i) => key.codes[i])).size / key.values.length;
  const key = keys.reduce((best, each) => distinct(each) < distinct(best) ? each : best);
  const byCode = new Map();
  for (const i of members) byCode.has(key.codes[i]) ? byCode.get(key.codes[i]).push(i) : byCode.set(key.codes[i], [i]);
  return [key.name, [...byCode].map(([code, some]) =>
    ({ title: link(`#group/${keys.indexOf(key)}/${code}`, key.values[code]), members: some }))];
}

function groupPage(column, code) {
  const label = index.labels[column];
  if (label?.values[code] === undefined) return null;
  const members = everyone.filter((i) => label.codes[i] === code);
  const [partName, parts] = partsOf(column, members);
  for (const part of parts) part.size = sum(part.members, index.size);
  const shown = parts.sort((a, b) => b.size - a.size).slice(0, MOST_MEMBERS);
  const rest = parts.length > shown.length ? [aside(`The ${shown.length} largest of ${parts.length}.`)] : [];
  const nodes = [make("h1", {}, `${label.name} ${label.values[code]}`), make("p", { className: "subtitle" }, `${members.length} series`),
    section("", tiles(index.amounts.map(([name, values]) => [name, amount(sum(members, values))])))];
  if (index.periods.length) {
    const totals = index.periods.map(([, values]) => sum(members, values));
    const shares = shown.map((part) => index.periods.map(([, values], p) => sum(part.members, values) / totals[p]));
    const largest = Math.max(...shares.flat().filter(isFinite));
    const shaded = (share) => make("td", { style: `background: rgba(29, 99, 216, ${0.3 * share / largest || 0})` }, percent(share));
    const rows = [...shown.map((part, p) => [part.title, ...shares[p].map(shaded)]), ["Forecast", ...totals.map(amount)]];
    nodes.push(section(`Each ${partName}'s share of the sales ahead`, table([partName, ...index.periods.map(([date]) => date)], rows, "shares"),
      aside("Each column is a week, or a longer period, and adds up to 100%. Hours can be shared out in the same way."), ...rest));
  }
  const percents = shown.every((part) => part.members.length === 1) ? index.percents : [];
  const rows = shown.map((part) => [part.title.cloneNode(true), ...index.amounts.map(([, values]) => amount(sum(part.members, values))),
    ...percents.map(([, values, signed]) => percent(values[part.members[0]], signed))]);
  nodes.push(section(`By ${partName}`, table([partName, ...[...index.amounts, ...percents].map(([name]) => name)], rows), ...rest));
  return { nodes };
}

async function route() {
  const hash = location.hash, [kind, first, second] = hash.slice(1).split("/");
  const page = kind === "series" ? await seriesPage(+first) : kind === "group" ? groupPage(+first, +second) : null;
  if (hash !== location.hash) return;
  for (const chart of $("page").querySelectorAll(".chart")) Plotly.purge(chart);
  $("page").replaceChildren(...page?.nodes ?? []);
  $("page").hidden = !page;
  $("overview").hidden = !!page;
  if (page) scrollTo(0, 0);
  await (page ? draw($("page"), page.figures) : draw($("overview"), charts));
}

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const searchable = index.labels.map(({ name, values }) => values.map((value) => folded(`${name} ${value} `)));

// Every word must be in a label. A word that is a whole value, as 7 is of store 7, counts for more than a part of one.
function search(query) {
  const words = folded(query).split(/[\s,/=]+/).filter(Boolean);
  const merits = words.map((word) => searchable.map((texts) =>
    texts.map((text) => text.includes(` ${word} `) ? 3 : text.includes(` ${word}`) ? 2 : +text.includes(word))));
  const merit = (of) => merits.reduce((total, byLabel) => total * of(byLabel), 1);
  const groups = groupings.flatMap(({ name, column, values }) => values.map((value, code) =>
    ({ merit: merit((byLabel) => byLabel[column][code]) * 1.1, size: 0, show: () => link(`#group/${column}/${code}`, `${name} ${value}`, make("small", {}, "all its series")) })));
  const series = everyone.map((i) => ({
    merit: merit((byLabel) => Math.max(...byLabel.map((values, column) => values[index.labels[column].codes[i]]))),
    size: index.size[i],
    show: () => link(`#series/${index.rows[i]}`, nameOf(i), make("small", {}, amount(index.amounts[0][1][i]))),
  }));
  const found = [...groups, ...series].filter((each) => each.merit).sort((a, b) => b.merit - a.merit || b.size - a.size);
  const rest = found.length > MOST_FOUND ? `and ${amount(found.length - MOST_FOUND)} more` : found.length ? "" : "Nothing matches.";
  $("found").replaceChildren(...found.slice(0, MOST_FOUND).map((each) => each.show()), ...(rest ? [make("p", {}, rest)] : []));
  $("found").hidden = !words.length;
}

if ($("search")) {
  $("search").addEventListener("input", () => search($("search").value));
  $("search").addEventListener("focus", () => search($("search").value));
  $("search").parentElement.addEventListener("keydown", (event) => {
    const stops = [$("search"), ...$("found").querySelectorAll("a")], at = stops.indexOf(event.target);
    if (event.key === "Enter" && !at) stops[1]?.click();
    else if (event.key === "Escape") $("found").hidden = true;
    else if (event.key === "ArrowDown" || event.key === "ArrowUp") stops[at + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
    else return;
    event.preventDefault();
  });
  addEventListener("click", (event) => { if (event.target !== $("search")) $("found").hidden = true; });
  if ($("search").value) search($("search").value);
}

function chips(name, values, href) {
  const order = values.map((_, i) => i).sort((a, b) => values[a].localeCompare(values[b], "en", { numeric: true }));
  return make("p", { className: "chips" }, make("b", {}, name), ...order.slice(0, MOST_CHIPS).map((i) => link(href(i), values[i])),
    ...(values.length > MOST_CHIPS ? [`and ${amount(values.length - MOST_CHIPS)} more, by the search`] : []));
}
const browsable = groupings.map(({ name, column, values }) => chips(name, values, (code) => `#group/${column}/${code}`));
if (keys.length === 1 && everyone.length > 1) {
  browsable.unshift(chips(keys[0].name, everyone.map((i) => valueOf(keys[0], i)), (i) => `#series/${index.rows[i]}`));
}
$("browse").append(...browsable);
$("browse").hidden = !browsable.length;

// A chart is drawn at a fixed width, which on paper has to be the page's.
const fit = (width) => document.querySelectorAll("main:not([hidden]) .js-plotly-plot")
  .forEach((chart) => Plotly.relayout(chart, { width: width ?? null, autosize: !width }));
addEventListener("beforeprint", () => fit(PRINT_WIDTH));
addEventListener("afterprint", () => fit());
addEventListener("hashchange", route);
await route();
