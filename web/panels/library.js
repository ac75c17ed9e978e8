// The library: reports newest first, the questions under way, and one search over all that the crab knows.

import { encodePath, get, post } from "../lib/api.js";
import { setDraft, useDraft } from "../lib/drafts.js";
import { count, moment } from "../lib/format.js";
import { useLive, useSettled } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { html, useMemo, useState } from "../lib/ui.js";
import { Dialog } from "../parts/dialog.js";
import { Form } from "../parts/form.js";
import { give, Picker } from "../parts/give.js";
import { Icon } from "../parts/icon.js";
import { Empty, Problem, toastError } from "../parts/notice.js";
import { isHalted, isUnderWay, ProjectCard, STATES } from "./project.js";
import { lastRead, Reader } from "./reader.js";
import { StoredText } from "./receipt.js";
import { fetchSources } from "./report.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/life.js").Life} Life */
/** @typedef {import("./project.js").Project} Project */
/** @typedef {{ path: string, modified: string, project?: Project }} Item */
/** @typedef {{ name: string, title: string | null, excerpt: string, hash: string | null }} Match */

const PAGE = 40;
/** Reports that belong to no project: written by hand, or by someone else. */
const OTHER_REPORT = /^(research|reports)\/.*(?<!\/sources)\.md$|^raw\/.*\.(md|markdown|docx|odt|rtf|pdf|html?)$/i;

/** Gives the crab other people's reports, opens the first, and reads what they cite. @param {Life} life @param {File[]} files */
export async function checkReports(life, files) {
  const paths = await give(life, files);
  if (paths.length) location.hash = link(life.crab.id, "library", paths[0]);
  for (const path of paths) await fetchSources(`${life.url}/sources/${encodePath(path)}`).catch(toastError);
}

/** @param {Project[]} projects @param {import("./index.js").BoxFile[]} files @returns {Item[]} */
function shelve(projects, files) {
  const modified = new Map(files.map((file) => [file.path, file.modified]));
  const items = new Map(files.filter(({ path }) => OTHER_REPORT.test(path)).map((file) => [file.path, /** @type {Item} */ (file)]));
  for (const project of projects) {
    if (project.report) items.set(project.report, { path: project.report, modified: modified.get(project.report) ?? project.updated, project });
  }
  return [...items.values()].sort((a, b) => Date.parse(b.modified) - Date.parse(a.modified));
}

/** @param {string} markdown @returns {string} */
const plain = (markdown) => markdown.replace(/ ?\[\[\d+\]\]\([^)]*\)/g, "").replace(/\[([^\]]*)\]\([^)]*\)/g, "$1").replace(/^[>#] ?|[*`\\]/gm, "");

/** @param {string} crab @param {Item} item @returns {View} */
function row(crab, { path, modified, project }) {
  const read = lastRead(crab, path);
  const isChanged = read !== null && Date.parse(modified) > read;
  const title = project?.title || project?.question || path.slice(path.lastIndexOf("/") + 1);
  return html`<li key=${path}>
    <a class="entry" href=${link(crab, "library", path)}>
      <b>${title}</b>
      ${project?.answer && html`<span class="excerpt">${plain(project.answer)}</span>`}
      ${isChanged && html`<span class="changed-since">Changed since you read it${project?.changed ? `: ${project.changed}` : "."}</span>`}
      <span class="facts">
        ${read === null && html`<span class="chip new">unread</span>`}
        <span class="chip" data-state=${project?.state}>${project ? STATES[project.state] : path.startsWith("raw/") ? "from you" : "a file"}</span>
        ${project && project.claims > 0 &&
        html`<span class=${`chip ${project.verified === project.claims ? "sound" : ""}`}>${project.verified} of ${count(project.claims, "claim")} verified</span>`}
        ${project && project.watching.length > 0 && html`<span class="chip">kept up to date</span>`}
        <time datetime=${modified}>${moment(modified)}</time>
      </span>
    </a>
  </li>`;
}

/** @param {{ life: Life, q: string, items: Item[] }} props @returns {View} */
function Results({ life, q, items }) {
  const { value, error } = useLive(() => get(`${life.url}/search`, { q }), q);
  const [source, setSource] = useState(/** @type {Match | null} */ (null));
  if (!value) return error ? html`<${Problem} text=${error} />` : html`<p class="quiet">Searching…</p>`;
  /** @type {Record<"files" | "sources" | "memories", Match[]>} */
  const { files, sources, memories } = value;
  const isReport = (/** @type {Match} */ { name }) => items.some(({ path }) => path === name);
  const body = (/** @type {Match} */ { title, name, excerpt }, isNamed = true) =>
    html`${isNamed && html`<b>${title ?? name}</b>`}<span class="excerpt">${plain(excerpt)}</span>${isNamed && title && html`<small>${name}</small>`}`;
  /** @param {string} panel @returns {(match: Match) => View} */
  const linked = (panel) => (match) => html`<a class="entry" href=${link(life.crab.id, panel, match.name)}>${body(match, panel !== "mind")}</a>`;
  /** @param {string} title @param {Match[]} matches @param {(match: Match) => View} view */
  const group = (title, matches, view) =>
    matches.length > 0 && html`<section aria-label=${`${title} found`}><h3>${title}</h3><ul class="shelf">${matches.map((match) => html`<li>${view(match)}</li>`)}</ul></section>`;
  if (files.length + sources.length + memories.length === 0) return html`<${Empty} icon="searching">Nothing matches that.<//>`;
  return html`${group("Reports", files.filter(isReport), linked("library"))}
    ${group("Sources", sources, (match) => html`<button class="entry" onClick=${() => setSource(match)}>${body(match)}</button>`)}
    ${group("Files", files.filter((match) => !isReport(match)), linked("work"))}${group("Memories", memories, linked("mind"))}
    ${source &&
    html`<${Dialog} wide title=${source.title ?? "Source"} onClose=${() => setSource(null)}>
      <p class="verbatim">As it was kept from <a href=${source.name} target="_blank" rel="noopener noreferrer">${source.name}</a></p>
      <${StoredText} url=${`${life.url}/receipts/${source.hash}`} />
    <//>`}`;
}

/** @param {import("./index.js").PanelProps & { projects: { value?: Project[], error?: string } }} props @returns {View} */
function Shelf({ life, files, projects: { value: projects, error } }) {
  const search = `${life.crab.id}.search`;
  const typed = useDraft(search)?.q ?? "";
  const q = useSettled(typed.trim(), 250);
  const [limit, setLimit] = useState(PAGE);
  const items = useMemo(() => shelve(projects ?? [], files.value?.files ?? []), [projects, files.value]);
  const cards = (projects ?? []).filter((it) => isUnderWay(it) || (!it.report && isHalted(it)));
  const onInput = (/** @type {{ currentTarget: HTMLInputElement }} */ { currentTarget: { value } }) => setDraft(search, value ? { q: value } : null);
  const shelf = () => html`<${Form}
      inline
      name=${`${life.crab.id}.question`}
      fields=${[{ name: "question", label: "Ask a new question", required: true }]}
      submit="Research"
      send=${(/** @type {object} */ values) => post(`${life.url}/projects`, values)}
    />
    <${Problem} text=${error} />
    ${cards.slice(0, limit).map((project) => html`<${ProjectCard} key=${project.id} life=${life} project=${project} />`)}
    ${projects && items.length + cards.length === 0 &&
    html`<${Empty} icon="reading">No reports yet. Ask a question, or drop in someone else's report to have it checked.<//>`}
    ${projects && html`<ul class="shelf" aria-label="All reports">${items.slice(0, limit).map((item) => row(life.crab.id, item))}</ul>`}
    ${Math.max(items.length, cards.length) > limit && html`<p class="more"><button onClick=${() => setLimit(limit + PAGE)}>More, of ${count(items.length + cards.length, "report")}</button></p>`}`;
  return html`<div class="bar">
      <label class="field">
        <${Icon} name="searching" />
        <input type="search" aria-label="Search the library" placeholder="Search reports, sources and memories" value=${typed} onInput=${onInput} />
      </label>
      <${Picker} take=${(/** @type {File[]} */ files) => checkReports(life, files)} title="Have someone else's report checked against its sources">
        <${Icon} name="check" />Check a report
      <//>
    </div>
    <div class="scroll library">${q ? html`<${Results} life=${life} q=${q} items=${items} />` : shelf()}</div>`;
}

/** @param {import("./index.js").PanelProps} props @returns {View} */
export function Library(props) {
  const { life, item } = props;
  const projects = useLive(() => /** @type {Promise<Project[]>} */ (get(`${life.url}/projects`)), life.url);
  if (!item) return html`<${Shelf} ...${props} projects=${projects} />`;
  return html`<${Reader} key=${item} ...${props} id=${projects.value?.find(({ report }) => report === item)?.id} />`;
}
