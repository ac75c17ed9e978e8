// What a cycle or a job did to files: its diff, and the button that takes it back.

import { crabUrl, get, post } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Action } from "./action.js";
import { Icon } from "./icon.js";
import { Problem, toast } from "./notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {{ path: string, kind: string, diff: string, added: number, removed: number, note: string | null }} File */

/** @param {string} line @returns {View} */
function diffLine(line) {
  if (line.startsWith("+")) return html`<ins>${line}</ins>`;
  if (line.startsWith("-")) return html`<del>${line}</del>`;
  return html`<span class=${line.startsWith("@") ? "place" : null}>${line}</span>`;
}

/** @param {File} file @returns {View} */
const fileDiff = ({ path, kind, diff, added, removed, note }) =>
  html`<figure>
    <figcaption><b>${path}</b> ${kind}${diff && ` · +${added} −${removed}`}${note && ` · ${note}`}</figcaption>
    ${diff &&
    html`<pre class="code diff" tabindex="0" role="group" aria-label=${`Changes to ${path}`}>${diff.trimEnd().split("\n").map(diffLine)}</pre>`}
  </figure>`;

/** @param {{ url: string }} props @returns {View} */
function Diff({ url }) {
  const { value, error } = useLoad(() => get(url), url);
  const unshown = value ? value.paths.length - value.files.length : 0;
  return html`<div class="diffs">
    <${Problem} text=${error} />${value?.files.map(fileDiff)}
    ${unshown > 0 && html`<p>And ${count(unshown, "more file", "more files")}.</p>`}
  </div>`;
}

/**
 * `result` is the latest undo or redo of it among the entries on show.
 * @param {import("../panels/entry.js").Props} props
 * @returns {View}
 */
export function Change({ entry, result, crab }) {
  const [open, setOpen] = useState(false);
  // The entry that a click adds to the journal may lie beyond those on show.
  const [clicked, setClicked] = useState(/** @type {{ after?: number, undone: boolean } | null} */ (null));
  const undone = clicked && clicked.after === result?.seq ? clicked.undone : result?.undone;
  const url = `${crabUrl(crab.id)}/changes/${entry.change}`;
  const done = (/** @type {{ undone: boolean, left: unknown[] }} */ { undone, left }) => {
    setClicked({ after: result?.seq, undone });
    if (left.length) toast(`${count(left.length, "file was", "files were")} left alone. The end of the feed says why.`);
  };
  const toggle = () => post(`${url}/${undone ? "redo" : "undo"}`).then(done);
  return html`<details onToggle=${(/** @type {ToggleEvent} */ event) => setOpen(event.newState === "open")}>
      <summary>
        <${Icon} name="file" /><b>Changed ${count(entry.files, "file", "files")}</b> <span>${entry.paths.join(", ")}</span>
        ${undone && html`<em>taken back</em>`}<${Icon} name="chevron" />
      </summary>
      ${open && html`<${Diff} url=${url} />`}
    </details>
    <${Action} class="link" act=${toggle}>${undone ? "Redo" : "Undo"}<//>`;
}
