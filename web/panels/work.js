// The crab's box: a tree of files beside the one that is open.

import { calendarDay, size } from "../lib/format.js";
import { link } from "../lib/route.js";
import { html, useMemo, useState } from "../lib/ui.js";
import { Icon } from "../parts/icon.js";
import { Empty, Problem } from "../parts/notice.js";
import { iconOf, Viewer } from "./viewer.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("./index.js").BoxFile} BoxFile */
/** @typedef {{ folders: Map<string, Folder>, files: BoxFile[] }} Folder */
/** @typedef {{ folder: Folder, crab: string, open: string }} TreeProps */

const PLAN = "projects.md";
const LOG = /^logs\/(\d{4}-\d\d-\d\d)\.md$/;
/** A folder with more entries starts closed. */
const SMALL = 8;

/** @param {BoxFile[]} files @returns {Folder} */
function tree(files) {
  /** @type {Folder} */
  const root = { folders: new Map(), files: [] };
  for (const file of files) {
    let folder = root;
    for (const name of file.path.split("/").slice(0, -1)) {
      const inner = folder.folders.get(name) ?? { folders: new Map(), files: [] };
      folder.folders.set(name, inner);
      folder = inner;
    }
    folder.files.push(file);
  }
  return root;
}

/** @param {string} path @returns {string} */
function label(path) {
  const day = LOG.exec(path)?.[1];
  if (day && Date.parse(day)) return calendarDay(day, { dateStyle: "medium" });
  return path === PLAN ? "The plan" : path.slice(path.lastIndexOf("/") + 1);
}

/** @param {BoxFile} file @param {{ crab: string, open: string }} props @returns {View} */
function leaf({ path, size: bytes }, { crab, open }) {
  return html`<li key=${path}>
    <a href=${link(crab, "work", path)} title=${path} aria-current=${path === open ? "true" : undefined}>
      <${Icon} name=${path === PLAN ? "plan" : iconOf(path)} /><span>${label(path)}</span><small>${size(bytes)}</small>
    </a>
  </li>`;
}

/** @param {TreeProps & { name: string, icon?: string }} props @returns {View} */
function Branch({ name, icon = "folder", ...props }) {
  const { folder } = props;
  const [unfolded, setUnfolded] = useState(folder.files.length + folder.folders.size <= SMALL);
  const onToggle = (/** @type {ToggleEvent} */ event) => setUnfolded(event.newState === "open");
  return html`<li>
    <details open=${unfolded} onToggle=${onToggle}>
      <summary><${Icon} name=${icon} /><span>${name}</span><${Icon} name="chevron" /></summary>
      ${unfolded && html`<${Tree} ...${props} />`}
    </details>
  </li>`;
}

/** @param {TreeProps} props @returns {View} */
function Tree({ folder, ...rest }) {
  return html`<ul>
    ${[...folder.folders].map(([name, inner]) => html`<${Branch} key=${name} name=${name} folder=${inner} ...${rest} />`)}
    ${folder.files.map((file) => leaf(file, rest))}
  </ul>`;
}

/** @param {import("./index.js").PanelProps} props @returns {View} */
export function Work({ life, item, files: { value, error } }) {
  const files = value?.files ?? [];
  const plan = files.find(({ path }) => path === PLAN);
  // With nothing chosen, a screen with room for both shows the plan or the first file.
  const open = item || (plan ?? files[0])?.path;
  const crab = life.crab.id;
  const listing = useMemo(() => {
    const logs = { folders: new Map(), files: files.filter(({ path }) => LOG.test(path)).reverse() };
    const others = tree(files.filter(({ path }) => path !== PLAN && !LOG.test(path)));
    return html`<ul>
        ${plan && leaf(plan, { crab, open })}
        ${logs.files.length > 0 &&
        html`<${Branch} name="Daily logs" icon="calendar" folder=${logs} crab=${crab} open=${open} />`}
      </ul>
      <${Tree} folder=${others} crab=${crab} open=${open} />`;
  }, [value, open]);
  if (!value) return html`<${Problem} text=${error} />`;
  if (!open) return html`<${Empty} icon="reading">${life.crab.name} has not written anything yet.<//>`;
  const file = files.find(({ path }) => path === open);
  // Hidden files are never listed.
  const isGone = !file && value.complete && !/(^|\/)(\.|node_modules\/|__pycache__\/)/.test(open);
  return html`<div class=${`work ${item ? "chosen" : ""}`}>
    <nav class="tree scroll" aria-label="Files">
      ${listing}${!value.complete && html`<p class="quiet">The box holds more files than can be listed here.</p>`}
    </nav>
    <${Viewer} key=${open} crab=${crab} path=${open} file=${file} isGone=${isGone} />
  </div>`;
}
