// One report on the whole page, with what can be done about it: its history, export, and more work on it.

import { encodePath, get, request, withQuery } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { keep, kept } from "../lib/kept.js";
import { link } from "../lib/route.js";
import { html, useEffect, useState } from "../lib/ui.js";
import { Action } from "../parts/action.js";
import { Dialog } from "../parts/dialog.js";
import { Form } from "../parts/form.js";
import { Icon } from "../parts/icon.js";
import { Markdown } from "../parts/markdown.js";
import { toast } from "../parts/notice.js";
import { isUnderWay, order, ProjectCard } from "./project.js";
import { Report } from "./report.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/drafts.js").Values} Values */
/** @typedef {import("./project.js").Revision} Revision */

/** @type {import("../parts/form.js").Field["cards"]} */
const FORMATS = {
  html: ["Web page", "One file. Each citation opens its passage."],
  docx: ["Word", "A footnote for each citation."],
  pdf: ["PDF", "Needs Chrome or Chromium where pagu runs."],
  md: ["Markdown", "Links to the passages."],
  bib: ["BibTeX", "Only the sources."],
};
const PRIVATE = { "": "Leave their passages out", yes: "Include their passages" };

/** The time of the version that this browser last showed. @param {string} crab @param {string} path @returns {number | null} */
export function lastRead(crab, path) {
  return Number(kept(`read.${crab}/${path}`)) || null;
}

/** @param {string} base @param {string} path @param {Values} values */
async function download(base, path, { format, quote }) {
  const response = await request(withQuery(`${base}/export/${format}/${encodePath(path)}`, { quote_private: Boolean(quote) }));
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: path.replace(/^.*\/|\.[^.]*$/g, "") + `.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {import("./project.js").Change} change @returns {View} */
const changeView = ({ old, new: revised, url, was, now }) =>
  html`<div class="revised">
    ${old && html`<del>${old}</del>`}${revised && html`<ins>${revised}</ins>`}
    ${(was || now) &&
    html`<details>
      <summary>What ${url} says</summary>
      ${was && html`<small>Before</small><blockquote class="passage">${was}</blockquote>`}
      ${now && html`<small>Now</small><blockquote class="passage">${now}</blockquote>`}
    </details>`}
  </div>`;

/** @param {{ revision: Revision, crab: string, path: string }} props @returns {View} */
function RevisionView({ revision: { at, kind, summary, conclusion_changed: turned, changes, before }, crab, path }) {
  const [open, setOpen] = useState(false);
  return html`<li>
    <p class="facts"><b>${kind}</b><span>${moment(at)}${turned !== null && ` · the conclusion ${turned ? "changed" : "stands"}`}</span></p>
    <p>${summary}</p>
    ${changes.map(changeView)}
    ${before &&
    html`<details onToggle=${(/** @type {ToggleEvent} */ event) => setOpen(event.newState === "open")}>
      <summary>The report before this</summary>${open && html`<${Markdown} text=${before} crab=${crab} path=${path} />`}
    </details>`}
  </li>`;
}

/** `id` names the report's project, if it has one. @param {import("./index.js").PanelProps & { id?: string }} props @returns {View} */
export function Reader({ life, item: path, files, id }) {
  const crab = life.crab.id;
  /** @type {import("./project.js").Project | undefined} */
  const project = useLive(async () => id && get(`${life.url}/projects/${id}`), id ?? "").value;
  const [dialog, setDialog] = useState("");
  const [readBefore] = useState(() => lastRead(crab, path));
  const history = project?.history ?? [];
  const modified = files.value?.files.find((file) => file.path === path)?.modified ?? project?.updated;
  const times = [modified, history[0]?.at].map((at) => Date.parse(at ?? "") || 0);
  useEffect(() => keep(`read.${crab}/${path}`, Math.max(...times, readBefore ?? 0)), times);

  const close = () => setDialog("");
  const revisions = (/** @type {Revision[]} */ list) =>
    html`<ol class="history">${list.map((revision) => html`<${RevisionView} key=${revision.at} ...${{ revision, crab, path }} />`)}</ol>`;
  const news = history.filter(({ at }) => readBefore !== null && Date.parse(at) > readBefore);
  const isWatched = Boolean(project?.watching.length);
  const watch = async () => {
    if (project) await order(life, project, isWatched ? "unwatch" : "watch");
    toast(isWatched ? "It no longer looks for news of this." : `${life.crab.name} will look for news of this, and tell you what changes.`);
  };
  /** @param {string} action @param {string} label @param {string} outcome */
  const steer = (action, label, outcome) =>
    html`<${Action} act=${() => project && order(life, project, action).then(close).then(() => toast(outcome))}>${label}<//>`;
  /** @type {Record<string, () => View>} */
  const dialogs = {
    History: () => revisions(history),
    Export: () =>
      html`<${Form}
        name="export"
        start=${{ format: "html" }}
        fields=${[{ name: "format", label: "Format", cards: FORMATS }, { name: "quote", label: "Your own files", options: PRIVATE }]}
        submit="Download"
        working="Checking and writing…"
        send=${(/** @type {Values} */ values) => download(life.url, path, values).then(close)}
      />`,
    "Go deeper": () =>
      html`<${Form}
        name=${`${crab}.deeper.${id}`}
        fields=${[{ name: "text", label: "Into what?", hint: "Leave this empty and it takes up what is still open", rows: 3 }]}
        submit="Research it"
        send=${async (/** @type {Values} */ { text }) => project && order(life, project, "deeper", text).then(close)}
        buttons=${() => [steer("drop", "No more of this", "It does no more work on this."), steer("more", "More like this", "It will look for questions like this one.")]}
      />`,
  };
  /** @param {string} title @param {string} icon @param {string} [kind] */
  const opener = (title, icon, kind) => html`<button class=${kind} title=${title} onClick=${() => setDialog(title)}><${Icon} name=${icon} /><span>${title}</span></button>`;
  return html`<article class="viewer reader" aria-label=${path}>
    <div class="bar">
      <a class="round" href=${link(crab, "library")} aria-label="All reports"><${Icon} name="back" /></a>
      <div><b>${project?.title || path}</b>${modified && html`<small>${moment(modified)}</small>`}</div>
      ${project &&
      html`${history.length > 0 && opener("History", "calendar")}${opener("Go deeper", "searching")}
        <${Action} icon="bell" title="Keep this up to date" aria-pressed=${isWatched} act=${watch}><span>Keep this up to date</span><//>`}
      ${opener("Export", "download", "primary")}
    </div>
    <${Report} crab=${crab} path=${path}>
      ${project && isUnderWay(project) && html`<${ProjectCard} life=${life} project=${project} />`}
      ${news.length > 0 && html`<section class="since" aria-label="Since you last read it"><h3>Since you last read it</h3>${revisions(news)}</section>`}
    <//>
    ${dialog && html`<${Dialog} title=${dialog} wide=${dialog === "History"} onClose=${close}>${dialogs[dialog]()}<//>`}
  </article>`;
}
