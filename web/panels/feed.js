// The feed: a window on the journal that follows its end until the reader scrolls away.

import { day, sameDay } from "../lib/format.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../lib/ui.js";
import { Icon } from "../parts/icon.js";
import { toastError } from "../parts/notice.js";
import { Approvals } from "./approvals.js";
import { Away } from "./away.js";
import { Composer } from "./composer.js";
import { Entry, isShown } from "./entry.js";
import { LiveProject } from "./project.js";
import { Prompt } from "./prompt.js";

/** @typedef {import("../lib/ui.js").View} View */

/** Within this many pixels of an end, the reader is at that end. */
const NEAR = 60;
/** The latest projects are shown as cards that keep themselves current, and earlier ones as lines. */
const MOST_CARDS = 3;
/** What a crab adds to a thought for pagu to read. The stored thought has none. */
const MARKS = /\[(imp|project done)[^\]\n]{0,20}(\]|$)/gi;

/**
 * A crab that cannot think says so at every try. These are the failures, and their rests, that a later one repeats.
 * @param {import("../lib/life.js").Entry[]} entries
 * @returns {Set<number>}
 */
function repeats(entries) {
  const found = new Set();
  let later = "";
  for (const [index, { type, text, seq }] of [...entries.entries()].reverse()) {
    if (type === "error" && text === later) {
      found.add(seq);
      if (entries[index + 1].type === "resting") found.add(seq + 1);
    } else if (type === "error") later = text;
    else if (type === "thought" || type === "said") later = "";
  }
  return found;
}

/**
 * A call, its result and the file that it names and wrote are one row.
 * @param {import("../lib/life.js").Life} life
 * @param {{ crab: import("../lib/life.js").Crab, onPrompt: (id: number) => void }} shared
 * @returns {View[]}
 */
function rows(life, shared) {
  const { entries } = life;
  const [calls, changes, results, written, repeated] = [new Map(), new Map(), new Map(), new Set(), repeats(entries)];
  for (const [index, entry] of entries.entries()) {
    if (entry.type === "wrote" && entries[index - 1]?.arguments?.path === entry.path) written.add(entry.seq);
    if (entry.type === "tool_call") calls.set(entry.id, entry.seq);
    if (entry.type === "changed") changes.set(entry.change, entry.seq);
    if (entry.type === "undone") results.set(changes.get(entry.change), entry);
    if (entry.type === "tool_result") results.set(calls.get(entry.id), entry);
  }
  // A card follows its project to the start of each cycle's work on it and to the end, so that it stays in sight.
  const [places, lines, cycles] = [new Map(), new Map(), new Map()];
  for (const { type, project, task, seq } of entries) {
    if (type === "project") lines.set(project, seq);
    if (type === "project" || (type === "progress" && !cycles.has(task))) places.set(project, seq);
    if (type === "progress") cycles.set(task, project);
    if (type === "cycle_end" && cycles.has(task)) places.set(cycles.get(task), seq);
  }
  const cards = new Map([...places].sort(([, a], [, b]) => a - b).slice(-MOST_CARDS).map(([project, seq]) => [seq, project]));
  const isTold = (/** @type {import("../lib/life.js").Entry} */ { type, project, seq }) =>
    type === "project" && (lines.get(project) !== seq || cards.has(places.get(project)));
  return entries
    .filter((entry) => cards.has(entry.seq) || (!written.has(entry.seq) && !repeated.has(entry.seq) && !isTold(entry) && isShown(entry, results.get(entry.seq))))
    .flatMap((entry, index, shown) => [
      ...(index && sameDay(entry.at, shown[index - 1].at)
        ? []
        : [html`<li key=${`day ${entry.seq}`} class="day">${day(entry.at)}</li>`]),
      cards.has(entry.seq)
        ? html`<li key=${cards.get(entry.seq)} data-seq=${entry.seq}><${LiveProject} life=${life} id=${cards.get(entry.seq)} /></li>`
        : html`<li key=${entry.seq} data-seq=${entry.seq} class=${entry.type}>
            <${Entry} entry=${entry} result=${results.get(entry.seq)} wrote=${written.has(entry.seq + 1)} ...${shared} />
          </li>`,
    ]);
}

/** @param {HTMLElement} list @returns {boolean} */
const isAtEnd = (list) => list.scrollHeight - list.scrollTop - list.clientHeight < NEAR;

/**
 * Keeps the end in view while following, and otherwise keeps still the row that is being read.
 * @param {import("../lib/life.js").Life} life
 */
function useScroll(life) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  const last = useRef({ row: /** @type {HTMLElement | undefined} */ (undefined), offset: 0, top: 0 }).current;
  const [, setFollowing] = useState(true);
  const mark = (/** @type {HTMLElement} */ list) => {
    const rows = /** @type {NodeListOf<HTMLElement>} */ (list.querySelectorAll("[data-seq]"));
    last.row = life.following ? undefined : [...rows].find((row) => row.offsetTop >= list.scrollTop);
    last.offset = last.row?.offsetTop ?? 0;
    last.top = list.scrollTop;
  };
  const settle = () => {
    const list = ref.current;
    if (!list) return;
    if (life.following) list.scrollTop = list.scrollHeight;
    else if (last.row?.isConnected && last.row.offsetTop !== last.offset) {
      list.scrollTop = last.top + last.row.offsetTop - last.offset;
    }
    mark(list);
  };
  useLayoutEffect(() => {
    life.following = true;
    if (life.hasNewer) life.latest().catch(toastError);
    const observer = new ResizeObserver(() => {
      settle();
      // A feed too short to scroll sends no scroll event to say that the reader is back at its end.
      if (ref.current && isAtEnd(ref.current) && !life.hasNewer) follow(true);
    });
    if (ref.current) [ref.current, ...ref.current.children].forEach((element) => observer.observe(element));
    return () => {
      observer.disconnect();
      life.following = true;
    };
  }, []);
  useLayoutEffect(settle);
  const follow = (/** @type {boolean} */ following) => {
    setFollowing((life.following = following));
    if (ref.current) mark(ref.current);
  };
  /** The end that the reader is scrolling into, if any. */
  const onScroll = () => {
    const list = ref.current;
    // A scroll event may come after the feed has gone.
    if (!list) return null;
    const atEnd = isAtEnd(list);
    const rose = list.scrollTop < last.top;
    // Content that grows is not the reader leaving: only a move upwards is.
    follow(atEnd ? !life.hasNewer : life.following && !rose);
    return atEnd ? "newer" : rose && list.scrollTop < NEAR * 4 ? "older" : null;
  };
  return { ref, onScroll, follow };
}

/** @param {import("./index.js").PanelProps} props @returns {View} */
export function Feed({ life }) {
  const { ref, onScroll, follow } = useScroll(life);
  const [prompt, setPrompt] = useState(/** @type {number | null} */ (null));
  const paging = useRef(false);
  const list = useMemo(() => rows(life, { crab: life.crab, onPrompt: setPrompt }), [life.entries]);
  const draft = life.draft.replace(MARKS, "").trim();

  const page = async (/** @type {"older" | "newer" | null} */ side) => {
    if (!side || paging.current || !(side === "older" ? life.hasOlder : life.hasNewer)) return;
    paging.current = true;
    follow(false);
    await life[side]().catch(toastError);
    paging.current = false;
  };
  const toNow = () => (life.hasNewer ? life.latest().catch(toastError) : follow(true));
  // A row that unfolds must stay under the reader's eyes.
  const holdStill = (/** @type {Event} */ event) => {
    if (/** @type {Element} */ (event.target).closest("details:not([open]) > summary")) follow(false);
  };
  return html`
    <${Approvals} life=${life} /><${Away} life=${life} />
    <div class="feed-frame">
      <div
        class="feed scroll"
        ref=${ref}
        tabindex="0"
        role="group"
        aria-label="Journal"
        onScroll=${() => page(onScroll())}
        onClick=${holdStill}
      >
        <ol>
          ${life.hasOlder && html`<li class="more"><button onClick=${() => page("older")}>Earlier</button></li>`}
          ${list}
          ${life.hasNewer
            ? html`<li class="more"><button onClick=${() => page("newer")}>Later</button></li>`
            : draft && html`<li class="draft">${draft}</li>`}
        </ol>
      </div>
      ${!life.following && html`<button class="to-now" onClick=${toNow}><${Icon} name="down" />Jump to now</button>`}
    </div>
    <${Composer} life=${life} onSent=${toNow} />
    ${prompt !== null && html`<${Prompt} life=${life} id=${prompt} onClose=${() => setPrompt(null)} />`}
  `;
}
