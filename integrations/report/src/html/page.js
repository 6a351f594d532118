// Names come from the user's sources, so they reach the page only as text nodes.
/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {PageData} */
const { report, timelines, lastBuild } = JSON.parse(byId("data").textContent);
const { files, modules } = report;
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
const timelineChoice = /** @type {HTMLSelectElement} */ (byId("timelines"));

/** @param {string} tag @param {object} properties @param {(Node | string)[]} children @returns {HTMLElement} */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {Seconds} seconds */
function duration(seconds) {
  if (seconds === null) return "";
  if (seconds >= 600) return `${(seconds / 60).toFixed(0)} min`;
  return `${seconds.toFixed(seconds < 1 ? 2 : seconds < 10 ? 1 : 0)} s`;
}

/** @param {string} path */
const short = (path) => (path.startsWith(`${report.root}/`) ? path.slice(report.root.length + 1) : path);
/** @param {{ seconds: Seconds }[]} items */
const sum = (items) => items.reduce((all, item) => all + (item.seconds ?? 0), 0);
const hasTimes = report.seconds !== null;

for (const [index, module] of modules.entries()) Object.assign(module, { rank: index + 1, users: [], providers: [] });
for (const file of files) {
  file.name = short(file.source);
  file.step = null;
  for (const index of file.uses) modules[index].users.push(file);
  for (const index of file.provides) modules[index].providers.push(file);
}
for (const [index, step] of report.critical_path.entries()) files[step.file].step = index + 1;

/** The files that a change of a module's interface can rebuild. @param {FortranModule} module */
function rebuiltBy(module) {
  const reached = new Set(module.users);
  for (const file of module.providers.filter((file) => file.uses_own_modules)) {
    for (const sibling of file.provides.slice(file.provides.indexOf(module.rank - 1))) {
      for (const user of modules[sibling].users) reached.add(user);
    }
  }
  for (const file of reached) {
    for (const index of file.provides) for (const user of modules[index].users) reached.add(user);
  }
  return [...new Set([...module.providers, ...reached])];
}

/**
 * Rows are drawn a page at a time.
 * @template Row
 * @param {Column<Row>[]} columns @param {Row[]} rows @param {{ sortedBy?: number | null, page?: number }} options
 */
function table(columns, rows, { sortedBy = null, page = 15 } = {}) {
  if (rows.length === 0) return make("p", { className: "quiet" }, "None.");
  const [body, more] = [make("tbody", {}), make("button", { className: "more" })];
  /** @param {Column<Row>} column */
  const classOf = (column) => ({ className: column.isNumber ? "number" : "" });
  let shown = page;
  rows = [...rows];
  function draw() {
    /** @param {Row} row @param {Column<Row>} column */
    const cell = (row, column) => make("td", classOf(column), (column.show ? column.show(row) : column.value(row)?.toString()) ?? "");
    body.replaceChildren(...rows.slice(0, shown).map((row) => make("tr", {}, ...columns.map((column) => cell(row, column)))));
    more.textContent = `Show more (${rows.length - shown} left)`;
    more.hidden = shown >= rows.length;
  }
  /** @param {number} index */
  function sort(index) {
    const { value, isNumber, isRank } = columns[index];
    const order = heads[index].ariaSort;
    const sign = (order ? order === "ascending" : isNumber && !isRank) ? -1 : 1;
    for (const head of heads) head.ariaSort = null;
    heads[index].ariaSort = sign > 0 ? "ascending" : "descending";
    // What is unknown comes last in either order.
    rows.sort((first, second) => {
      const [a, b] = [value(first), value(second)];
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return sign * (Number(a > b) - Number(a < b));
    });
    draw();
  }
  const heads = columns.map((column, index) => make("th", classOf(column), make("button", { onclick: () => sort(index) }, column.title)));
  more.onclick = () => {
    shown *= 4;
    draw();
  };
  if (sortedBy === null) draw();
  else sort(sortedBy);
  return make("div", {}, make("table", {}, make("thead", {}, make("tr", {}, ...heads)), body), more);
}

/** @param {string} name */
const link = (name) => make("button", { onclick: () => search(name, true) }, name);
/** @param {string} title @returns {Column<{ name: string }>} */
const named = (title) => ({ title, value: (row) => row.name, show: (row) => link(row.name) });
/** @template Row @param {string} title @param {(row: Row) => number | null} value @param {Partial<Column<Row>>} [more] @returns {Column<Row>} */
const number = (title, value, more) => ({ title, value, isNumber: true, ...more });
/** @template {string} Key @param {string} title @param {Key} key @returns {Column<Record<Key, Seconds>>} */
const time = (title, key) => number(title, (row) => row[key], { show: (row) => duration(row[key]) });

/** @param {SourceFile[]} rows */
const fileTable = (rows) => table([
  named("File"),
  time("Time", "seconds"),
  number("Critical path", (/** @type {SourceFile} */ file) => file.step, { isRank: true, show: (file) => (file.step ? `step ${file.step}` : null) }),
], rows, { sortedBy: hasTimes ? 1 : 2 });

/** @param {FortranModule[]} rows */
const moduleTable = (rows) => table([
  number("Rank", (module) => module.rank, { isRank: true }),
  named("Module"),
  number("Can rebuild", (module) => module.rebuilds),
  time("Time", "rebuild_seconds"),
  number("For a new name", (module) => module.new_name_rebuilds),
  ...(modules.some((module) => module.commits !== null) ? [number("Commits", (/** @type {FortranModule} */ module) => module.commits)] : []),
], rows, { sortedBy: 0 });

/** @param {string} title @param {string} source @param {[string, Node][]} parts */
function details(title, source, ...parts) {
  const columns = parts.map(([heading, contents]) => make("div", {}, make("h3", {}, heading), contents));
  return [make("h2", {}, title), make("p", { className: "quiet" }, source), make("div", { className: "columns" }, ...columns)];
}

/** @param {SourceFile[]} someFiles @param {"uses" | "provides"} key */
const modulesOf = (someFiles, key) => [...new Set(someFiles.flatMap((file) => file[key]))].map((index) => modules[index]);

/** @param {FortranModule} module */
function describeModule(module) {
  const rebuilt = rebuiltBy(module);
  const cost = hasTimes ? ` in ${duration(sum(rebuilt))}` : "";
  return details(`Module ${module.name}`, short(module.source),
    ["Its file uses", moduleTable(modulesOf(module.providers, "uses"))],
    [`A change can rebuild ${rebuilt.length} of ${files.length} files${cost}`, fileTable(rebuilt)]);
}

/** @param {SourceFile} file */
const describeFile = (file) => details(`File ${file.name}`, [file.library, duration(file.seconds)].filter(Boolean).join(", "),
  ["It uses", moduleTable(modulesOf([file], "uses"))],
  ["It provides", moduleTable(modulesOf([file], "provides"))]);

/** Narrows both tables, and describes what the text names exactly, or else its only match. @param {string} text @param {boolean} scrolls */
function search(text, scrolls) {
  if (searchBox.value !== text) searchBox.value = text;
  const wanted = text.trim().toLowerCase();
  /** @template {{ name: string }} Item @param {Item[]} all */
  const matching = (all) => all.filter((item) => item.name.toLowerCase().includes(wanted));
  const [someModules, someFiles] = [matching(modules), matching(files)];
  /** @template {{ name: string }} Item @param {Item[]} some */
  const meant = (some) => some.find((item) => item.name.toLowerCase() === wanted) ?? (wanted && some.length === 1 && some[0]);
  const [module, file] = [meant(someModules), meant(someFiles)];
  byId("found").replaceChildren(...(module ? describeModule(module) : file ? describeFile(file) : []));
  byId("modules").replaceChildren(moduleTable(someModules));
  byId("files").replaceChildren(fileTable(someFiles));
  if (scrolls) searchBox.scrollIntoView();
}

function drawTimeline() {
  const canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
  const { spans } = timelines[timelineChoice.selectedIndex];
  const lanes = spans.reduce((most, span) => Math.max(most, span.lane + 1), 1);
  const end = spans.reduce((most, span) => Math.max(most, span.start + span.seconds), 0.001);
  const [margin, axis, pitch] = [8, 22, Math.max(3, Math.min(20, Math.floor(300 / lanes)))];
  const [width, height] = [canvas.clientWidth, axis + lanes * pitch + margin];
  const scale = (width - 2 * margin) / end;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const style = getComputedStyle(canvas);
  const colours = Object.fromEntries(["rule", "quiet", "critical", "compile", "other"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  const power = 10 ** Math.floor(Math.log10(end / 10));
  const tick = [1, 2, 5, 10, 20, 50].map((factor) => factor * power).find((tick) => tick * scale >= 70) ?? end;
  for (let count = 0; count * tick <= end; count++) {
    const x = margin + count * tick * scale;
    pen.fillStyle = colours.rule;
    pen.fillRect(x, 4, 1, height - 8);
    pen.fillStyle = colours.quiet;
    pen.fillText(`${Number((count * tick).toPrecision(6))} s`, x + 4, 14);
  }
  /** @param {Span} span */
  const kindOf = (span) => (span.file === null ? "other" : files[span.file].step ? "critical" : "compile");
  for (const kind of ["other", "compile", "critical"]) {
    pen.fillStyle = colours[kind];
    for (const span of spans.filter((span) => kindOf(span) === kind)) {
      pen.fillRect(margin + span.start * scale, axis + span.lane * pitch, Math.max(span.seconds * scale - 1, 1), pitch - 1);
    }
  }
  /** @param {MouseEvent} event */
  function pointed(event) {
    const [lane, at] = [Math.floor((event.offsetY - axis) / pitch), (event.offsetX - margin) / scale];
    return spans.find((span) => span.lane === lane && span.start <= at && at <= span.start + span.seconds + 1 / scale);
  }
  canvas.onpointermove = (event) => {
    const span = pointed(event);
    byId("pointed").textContent = span ? `${files[span.file ?? -1]?.name ?? span.output}: ${duration(span.seconds)}, from ${duration(span.start)} on` : "";
  };
  canvas.onclick = (event) => {
    const file = files[pointed(event)?.file ?? -1];
    if (file) search(file.name, true);
  };
}

byId("build").textContent = report.build;
const figures = [
  ["Fortran compiles", `${files.length}`],
  ["Compile time", hasTimes ? duration(report.seconds) : "unknown"],
  ["Critical path", `${report.critical_path.length} files${hasTimes ? `, ${duration(sum(report.critical_path))}` : ""}`],
  ["Cores that it keeps busy", report.parallelism.toFixed(1)],
];
byId("figures").append(...figures.map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value))));

const differing = (report.differing_modules ?? []).map((module) =>
  `Module ${module.name} differs between the host and ${module.devices.join(", ")}: ${module.declarations.join(", ")}`);
if (report.differing_modules?.length === 0) differing.push("No module differs between host and device.");
byId("remarks").append(...[...report.notes, ...lastBuild.slice(0, 6), ...differing].map((text) => make("li", {}, text)));

/** @param {Advice} advice */
function describeChange(advice) {
  const place = make("p", { className: "quiet" }, `${short(advice.source)}:${advice.lines.join(",")}`);
  const names = make("details", {}, make("summary", {}, "The names to keep"), `public :: ${advice.public.join(", ")}`);
  return make("div", {}, advice.change, place, advice.public.length > 0 ? names : "");
}
byId("advice").append(table([
  { title: "Change", value: (advice) => advice.source, show: describeChange },
  { title: "Saving", value: (advice) => (advice.rebuild_seconds ?? advice.rebuilds) + (advice.critical_path_seconds ?? 0), show: (advice) => advice.saving },
], report.advice, { page: 3 }));

const offersHook = !report.uses_fortmod && report.can_write_modules_first;
byId("predictions").append(table([
  number("Jobs", (row) => row.jobs, { isRank: true }),
  time(report.uses_fortmod ? "In one pass" : "As it is", "seconds"),
  offersHook ? time("With fortmod", "seconds_with_fortmod") : time("With modules first", "seconds_modules_first"),
], hasTimes ? report.predictions : []));
if (report.command) byId("predictions").append(make("p", { className: "quiet" }, "To turn fortmod on: ", make("code", {}, report.command)));

timelineChoice.append(...timelines.map((timeline) => new Option(timeline.title)));
// A rebuild of a few files says little about the whole.
timelineChoice.selectedIndex = timelines.findIndex((timeline) => timeline.spans.length >= timelines[timelines.length - 1].spans.length / 2);
timelineChoice.onchange = window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = drawTimeline;
searchBox.oninput = () => search(searchBox.value, false);
search("", false);
drawTimeline();
