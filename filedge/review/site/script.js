"use strict";
// Whatever comes from the data is put in as text, never as markup.
const PAGE = 100;
const FATES = ["read", "delivered", "rejected", "dropped"];
const FAILED = new Set(["failed", "held", "requeued", "dismissed", "replaced"]);
const at = (id) => document.getElementById(id);
const data = JSON.parse(at("data").textContent);
const number = (value) => (value === null ? "" : value.toLocaleString("en-US"));
const time = (iso) => iso.slice(0, 19).replace("T", " ");
const titled = (word) => word[0].toUpperCase() + word.slice(1);

const files = data.files.map(([name, hash, state, definition, size, read, delivered, rejected, dropped, more, events]) => ({
  name, hash, size, read, delivered, rejected, dropped, more, events,
  state: data.texts[state],
  definition: data.texts[definition],
  arrived: events.length ? time(data.texts[events[0][1]]) : "",
  order: events.length ? events[0][0] : 0,
}));

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function button(text, onclick) {
  return Object.assign(make("button", "", text), { onclick });
}

function table(header, rows) {
  const kind = (cell) => (typeof cell === "number" ? "count" : cell.length > 30 ? "wraps" : "");
  const cell = (value) => make("td", kind(value), typeof value === "number" ? number(value) : value);
  const head = make("tr", "", ...header.map((name, place) => make("th", kind(rows[0][place]), name)));
  return make("table", "", head, ...rows.map((row) => make("tr", "", ...row.map(cell))));
}

function showTotals() {
  const failed = files.filter((file) => ["failed", "held", "requeued"].includes(file.state)).length;
  const figures = [["Files delivered", data.totals.files], ["Files failing", failed, failed && "bad"]];
  figures.push(...FATES.map((fate) => [`Rows ${fate}`, data.totals[fate]]));
  const card = ([name, value, tone]) => make("div", "", make("dt", "", name), make("dd", tone || "", number(value)));
  at("totals").append(...figures.map(card));
  at("as-of").append(`As of ${time(data.at)}. All times are UTC.`);
  const { events, digest, faults } = data.chain;
  const verdict = faults ? make("span", "bad", "The audit does not fit its hash chain.") : "The hash chain is whole.";
  at("chain").append(verdict, ` It has ${number(events)} events, and ends in `, make("span", "hash", digest || "none"), ".");
}

function showChart() {
  const DAY = 86400000;
  const days = files.filter((file) => file.arrived && !file.more.corrects).map((file) => [Date.parse(file.arrived.slice(0, 10)) / DAY, file]);
  const last = Date.parse(data.at.slice(0, 10)) / DAY;
  const first = days.reduce((least, [day]) => Math.min(least, day), last - 13);
  const width = Math.ceil((last - first + 1) / 120);
  const bins = Array.from({ length: Math.floor((last - first) / width) + 1 }, () => [0, 0]);
  for (const [day, file] of days) bins[Math.min(bins.length - 1, Math.floor((day - first) / width))][+FAILED.has(file.state)]++;
  const most = Math.max(1, ...bins.map(([good, bad]) => good + bad));
  const step = 950 / bins.length;
  const date = (place) => new Date((first + place * width) * DAY).toISOString().slice(0, 10);
  const draw = (tag, attributes, text, parent = at("chart")) => {
    const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(text || "");
    return element;
  };
  for (const [y, label] of [[10, most], [145, 0]]) {
    draw("line", { x1: 50, x2: 1000, y1: y, y2: y });
    draw("text", { x: 44, y: y + 4, "text-anchor": "end" }, number(label));
  }
  bins.forEach((counts, place) => {
    let y = 145;
    counts.forEach((count, bad) => {
      if (!count) return;
      const height = Math.max(1.5, (135 * count) / most);
      const bar = draw("rect", { x: 50 + (place + 0.1) * step, y: (y -= height), width: 0.8 * step, height, class: bad ? "bad" : "" });
      draw("title", {}, `${date(place)}: ${number(count)} ${bad ? "failed" : "loaded"}`, bar);
    });
  });
  for (let place = bins.length - 1; place >= 0; place -= Math.ceil(bins.length / 7)) {
    draw("text", { x: Math.min(968, 50 + (place + 0.5) * step), y: 162, "text-anchor": "middle" }, date(place));
  }
  at("arrivals").append(`: files ${width > 1 ? `in ${width} days` : "a day"}, with those that failed in red`);
}

function showFile(file) {
  const { items, steps, corrects, aside } = file.more;
  const facts = [titled(file.state), file.size === null ? "none of it was delivered" : `${number(file.size)} bytes`];
  if (aside) facts.push(`${number(aside)} lines set aside as title, footer or totals`);
  const parts = [make("h2", "", file.name), make("p", "hash", `SHA-256 ${file.hash.replace("-", ", delivery ")}`), make("p", "", facts.join("; ") + ".")];
  if (corrects) parts.push(make("p", "", "It corrects rejected rows of ", make("span", "hash", corrects)));
  if (file.read !== null) {
    const rows = [...Object.entries(items || {}).map(([item, counts]) => [item, ...counts]), ["All", ...FATES.map((fate) => file[fate])]];
    parts.push(make("h3", "", "Row account"), table(["", ...FATES.map(titled)], rows));
  }
  if (steps) parts.push(make("h3", "", "Rows removed"), table(["Fate", "By step", "Rows"], steps));
  const events = file.events.map(([place, when, kind, text]) => [place, time(data.texts[when]), data.texts[kind], data.texts[text]]);
  if (events.length) parts.push(make("h3", "", "Attempts and decisions"), table(["Event", "Time", "What", ""], events));
  parts.push(make("h3", "", `Definition ${file.definition}`));
  for (const [name, text] of data.definitions[file.definition] || [["Its text was lost with an earlier Audit DB.", ""]]) {
    parts.push(make("p", "", name), text && make("pre", "", text));
  }
  at("detail").replaceChildren(...parts);
  at("file").showModal();
}

const COLUMNS = [["order", "Arrived"], ["name", "File"], ["state", "State"], ...FATES.map((fate) => [fate, titled(fate)]), ["hash", "SHA-256"], ["definition", "Definition"]];
const view = { key: "order", descending: true, page: 0, shown: files };

function showPage() {
  const start = view.page * PAGE;
  const own = view.shown.slice(start, start + PAGE);
  const row = (file) => make("tr", "",
    make("td", "", file.arrived),
    make("td", "wraps", button(file.name, () => showFile(file))),
    make("td", ["failed", "held"].includes(file.state) ? "bad" : "", file.state),
    ...FATES.map((fate) => make("td", "count", number(file[fate]))),
    make("td", "hash", file.hash.slice(0, 12) + file.hash.slice(64)),
    make("td", "hash", file.definition));
  at("files").tBodies[0].replaceChildren(...own.map(row));
  at("count").textContent = own.length ? `${number(start + 1)} to ${number(start + own.length)} of ${number(view.shown.length)}` : "No file matches";
  at("back").disabled = !view.page;
  at("on").disabled = start + PAGE >= view.shown.length;
}

function filter() {
  const words = at("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const state = at("state").value;
  // A hash counts from its start, or else any short word would match some.
  const matches = (file, word) =>
    (file.lower ??= file.name.toLowerCase()).includes(word) || file.arrived.startsWith(word) ||
    (word.length > 5 && (file.hash.startsWith(word) || file.definition.startsWith(word)));
  view.shown = files.filter((file) => (!state || file.state === state) && words.every((word) => matches(file, word)));
  view.page = 0;
  showPage();
}

function sort(key, descending) {
  Object.assign(view, { key, descending });
  const sign = descending ? -1 : 1;
  const value = (file) => (key === "name" ? (file.lower ??= file.name.toLowerCase()) : file[key] ?? -1);
  files.sort((a, b) => (value(a) < value(b) ? -sign : value(a) > value(b) ? sign : b.order - a.order));
  const header = ([own, name]) => Object.assign(
    make("th", FATES.includes(own) ? "count" : "", button(name, () => sort(own, own === key ? !descending : FATES.includes(own)))),
    { ariaSort: own !== key ? null : descending ? "descending" : "ascending" });
  at("files").tHead.replaceChildren(make("tr", "", ...COLUMNS.map(header)));
  filter();
}

for (const state of new Set(files.map((file) => file.state))) at("state").append(new Option(titled(state), state));
at("search").oninput = at("state").onchange = filter;
at("back").onclick = () => { view.page--; showPage(); };
at("on").onclick = () => { view.page++; showPage(); };
at("close").onclick = () => at("file").close();
showTotals();
showChart();
sort("order", true);
