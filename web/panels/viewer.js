// One file from the box. HTML is shown as its source, and SVG only as an image, where it can run and load nothing.

import { fileUrl, keyed, request } from "../lib/api.js";
import { parseCsv } from "../lib/csv.js";
import { count, moment, size } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { h, html, useMemo } from "../lib/ui.js";
import { Code } from "../parts/code.js";
import { Icon } from "../parts/icon.js";
import { Empty, Problem } from "../parts/notice.js";
import { Picture } from "../parts/picture.js";
import { Report } from "./report.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {{ crab: string, path: string, file?: import("./index.js").BoxFile, isGone: boolean }} Props */

const MAX_BYTES = 2 * 2 ** 20;
const MAX_ROWS = 1000;
const MAX_COLUMNS = 50;
const IMAGE = /\.(png|jpe?g|gif|webp|avif|svg)$/i;
const TABLE = /\.[ct]sv$/i;
const MARKDOWN = /\.(md|markdown)$/i;
/** The reading view shows their text. */
const READABLE = /\.(md|markdown|docx|odt|rtf|pdf|html?|epub|pptx)$/i;

/** @param {string} path @returns {string} */
export const iconOf = (path) => (IMAGE.test(path) ? "image" : TABLE.test(path) ? "table" : "file");

/** @param {string} text @param {string} path @returns {View} */
function table(text, path) {
  const [head = [], ...rows] = parseCsv(text, /\.tsv$/i.test(path) ? ["\t"] : [",", ";", "\t"]);
  const shown = rows.slice(0, MAX_ROWS);
  const columns = head.slice(0, MAX_COLUMNS);
  const numeric = columns.map((_, column) => shown.every((row) => /^[-+\d.,% ]*$/.test(row[column] ?? "")));
  /** @param {string} tag @param {string[]} row */
  const line = (tag, row) =>
    html`<tr>${row.slice(0, MAX_COLUMNS).map((text, column) => h(tag, { class: numeric[column] ? "right" : "" }, text))}</tr>`;
  const cut = rows.length > MAX_ROWS || head.length > MAX_COLUMNS;
  return html`<div class="table" tabindex="0">
      <table>
        <thead>${line("th", head)}</thead>
        <tbody>${shown.map((row) => line("td", row))}</tbody>
      </table>
    </div>
    <p class="quiet">
      ${count(rows.length, "row")}
      ${cut && `. At most ${count(MAX_ROWS, "row")} and ${MAX_COLUMNS} columns are shown; download it for the rest.`}
    </p>`;
}

/** @param {Props} props @returns {View} */
function Text({ crab, path, file }) {
  const read = async () => (await request(`${fileUrl(crab, path)}?text=true`)).text();
  const { value: text, error } = useLoad(read, path, file?.modified);
  return useMemo(() => {
    if (text === undefined) return html`<${Problem} text=${error} />`;
    if (text.includes("\0")) return html`<${Empty} icon="download">This kind of file cannot be shown. Download it to open it.<//>`;
    if (!text.trim()) return html`<${Empty} icon="file">This file is empty.<//>`;
    if (/\.txt$/i.test(path)) return html`<div class="prose plain">${text}</div>`;
    return TABLE.test(path) ? table(text, path) : html`<${Code} text=${text} language=${path.split(".").pop()} numbered />`;
  }, [text, error]);
}

/** @param {Props} props @returns {View} */
function body(props) {
  const { crab, path, file, isGone } = props;
  if (isGone) return html`<${Empty} icon="file">This file is not in the box. It may have been moved or deleted.<//>`;
  if (IMAGE.test(path)) return html`<${Picture} crab=${crab} path=${path} alt=${path} version=${file?.modified} />`;
  if (/\.pdf$/i.test(path) || (file?.size ?? 0) > MAX_BYTES) {
    return html`<${Empty} icon="download">PDFs and files over ${size(MAX_BYTES)} are not shown here. Download it to open it.<//>`;
  }
  return html`<${Text} ...${props} />`;
}

/** @param {Props} props @returns {View} */
export function Viewer(props) {
  const { crab, path, file, isGone } = props;
  const isReport = MARKDOWN.test(path) && !isGone && (file?.size ?? 0) <= MAX_BYTES;
  return html`<article class="viewer" aria-label=${path}>
    <div class="bar">
      <a class="round back" href=${link(crab, "work")} aria-label="All files"><${Icon} name="back" /></a>
      <div>
        <b>${path}</b>
        ${file && html`<small>${size(file.size)} · ${moment(file.modified)}</small>`}
      </div>
      ${!isGone && READABLE.test(path) && html`<a class="button" href=${link(crab, "library", path)}><${Icon} name="reading" /><span>Read and export</span></a>`}
      ${!isGone &&
      html`<a class="round" href=${keyed(fileUrl(crab, path))} download=${path.split("/").pop()} aria-label="Download" title="Download">
        <${Icon} name="download" />
      </a>`}
    </div>
    ${isReport ? html`<${Report} crab=${crab} path=${path} />` : html`<div class="scroll" tabindex="0">${body(props)}</div>`}
  </article>`;
}
