// One crab as the page knows it: its status, a window on its journal, and the words it is forming.

import { crabUrl, get, keyed } from "./api.js";
import { markStale } from "./fresh.js";
import { keep, kept } from "./kept.js";
import { useLayoutEffect, useState } from "./ui.js";

/**
 * @typedef {{ seq: number, at: string, type: string, [field: string]: any }} Entry
 * @typedef {object} Crab
 * @property {string} id
 * @property {string} name
 * @property {string} genome
 * @property {{ domains: string[], thinking_styles: string[], temperament: string }} [traits]
 * @property {string | null} [about]
 * @property {string} [born]
 * @property {import("../room/behaviour.js").Scene["state"]} state
 * @property {import("../room/behaviour.js").Scene["location"]} location
 * @property {boolean} focus_mode
 * @property {boolean} paused
 * @property {number} cycles
 * @property {number} last_seq
 * @property {{ reason: string, until: string | null } | null} resting
 * @property {string | null} problem
 * @property {string | null} listening_until
 * @property {{ calls: number, proposals: number, jobs: number, task: boolean, said: number }} [attention]
 * @property {number} erasures
 */

const PAGE = 100;
/** The most entries held at once, however long the page stays open and however far back it is read. */
const WINDOW = 400;
/** A shorter absence, such as a look at another tab, needs no summary. */
const AWAY_MS = 5 * 60_000;
const SILENT_MS = 60_000;
const BUSY = ["thinking", "reflecting", "planning"];
/** The owner's doings arrive at any time. Every other entry follows the end of a reply. */
const FROM_OWNER = ["message", "file_dropped", "focus", "pause", "undone", "approval"];

export class Life {
  /** Oldest first, with no gaps. @type {Entry[]} */
  entries = [];
  loaded = false;
  /** The last entry heard of, whether or not it is in the window. */
  cursor = 0;
  /** The reader is at the end of the feed, so old entries may go. */
  following = true;
  /** What the model has generated of its current reply. */
  draft = "";
  /** The last tool call of this cycle. @type {Entry | null} */
  call = null;
  /** @type {Entry | null} */
  said = null;
  /** The latest line of the research under way. */
  progress = "";
  /** A dropped file has not been looked at yet. */
  alert = false;
  /** @type {"connecting" | "live" | "lost"} */
  connection = "connecting";
  /** The last entry that the owner saw before being away, or 0 if there is no absence to sum up. */
  missedAfter = 0;
  /** How often the page has come into view. */
  arrivals = 0;

  #listener = () => {};
  #stop = new AbortController();
  /** @type {WebSocket | undefined} */
  #socket;
  #failures = 0;
  #frame = 0;
  #watched = false;
  /** How far the server's clock is ahead of this one. */
  #skew = 0;
  /** Since when the model owes an answer, or Infinity while a tool runs. */
  #askedAt = Infinity;

  /** @param {Crab} crab */
  constructor(crab) {
    this.crab = crab;
    this.url = crabUrl(crab.id);
  }

  get hasOlder() {
    return (this.entries[0]?.seq ?? 1) > 1;
  }

  get hasNewer() {
    return (this.entries.at(-1)?.seq ?? 0) < this.cursor;
  }

  /** The time on the server, in milliseconds. */
  get now() {
    return Date.now() + this.#skew;
  }

  get isBusy() {
    return BUSY.includes(this.crab.state);
  }

  /** For how many milliseconds the model has owed an answer and sent nothing. */
  get silence() {
    return this.isBusy && this.connection === "live" ? this.now - this.#askedAt : 0;
  }

  get isSilent() {
    return this.silence > SILENT_MS;
  }

  expectAnswer() {
    this.#askedAt = this.now;
  }

  /** The owner has seen all that the crab has said. */
  markRead() {
    const said = this.crab.attention?.said ?? 0;
    if (String(said) !== kept(`read.${this.crab.id}`)) keep(`read.${this.crab.id}`, said);
  }

  /** Follows the crab until the returned function is called. @param {() => void} listener @returns {() => void} */
  follow(listener) {
    this.#listener = listener;
    const { signal } = this.#stop;
    const looked = () => (document.hidden ? this.#leave() : this.#arrive());
    document.addEventListener("visibilitychange", looked, { signal });
    addEventListener("pagehide", () => this.#leave(), { signal });
    if (!document.hidden) this.#arrive();
    this.#connect();
    return () => {
      this.#leave();
      this.#stop.abort();
      this.#socket?.close();
    };
  }

  async older() {
    const first = this.entries[0].seq;
    const page = await get(`${this.url}/events`, { before: first, limit: PAGE });
    if (this.entries[0].seq === first) this.entries = [...page, ...this.entries].slice(0, WINDOW);
    this.#notify();
  }

  async newer() {
    this.#extend(await get(`${this.url}/events`, { after: this.entries.at(-1)?.seq ?? 0, limit: PAGE }), true);
    this.#notify();
  }

  /** Moves the window to the end of the journal. */
  async latest() {
    this.entries = await get(`${this.url}/events`, { before: Number.MAX_SAFE_INTEGER, limit: PAGE });
    this.entries.forEach((entry) => entry.seq > this.cursor && this.#hear(entry));
    this.following = this.loaded = true;
    this.#notify();
  }

  #arrive() {
    const [seq, at] = (kept(`seen.${this.crab.id}`) ?? "").split(" ").map(Number);
    if (Date.now() - at > AWAY_MS) this.missedAfter ||= seq;
    this.#watched = true;
    this.arrivals++;
    this.#notify();
  }

  #leave() {
    if (this.#watched && this.loaded) keep(`seen.${this.crab.id}`, `${this.cursor} ${Date.now()}`);
    this.#watched = false;
  }

  async #connect() {
    try {
      const heard = this.cursor;
      this.#update((await Promise.all([get(this.url), this.loaded || this.latest()]))[0]);
      // After a long absence, or a restore from an older copy, the end is fetched directly.
      if (this.crab.last_seq > this.cursor + WINDOW || this.crab.last_seq < heard) {
        this.cursor = 0;
        await this.latest();
      }
    } catch {
      return this.#retry();
    }
    if (this.#stop.signal.aborted) return;
    this.#socket = new WebSocket(keyed(`${location.origin.replace("http", "ws")}${this.url}/live`, { after: this.cursor }));
    this.#socket.onmessage = (message) => this.#receive(JSON.parse(message.data));
    this.#socket.onclose = () => this.#retry();
  }

  /** @param {Crab} status */
  #update(status) {
    const [was, wasBusy] = [this.crab, this.isBusy];
    this.crab = { ...was, ...status };
    if (this.isBusy && !wasBusy && this.#askedAt < this.now) this.expectAnswer();
    if (status.erasures !== was.erasures) this.#reread().catch(() => this.#socket?.close());
  }

  /** Forgetting has blanked words in entries that are held here. */
  async #reread() {
    const page = await get(`${this.url}/events`, { after: (this.entries[0]?.seq ?? 1) - 1, limit: WINDOW });
    const fresh = new Map(page.map((/** @type {Entry} */ entry) => [entry.seq, entry]));
    this.entries = this.entries.map((entry) => fresh.get(entry.seq) ?? entry);
    this.said = fresh.get(this.said?.seq) ?? null;
    markStale();
    this.#notify();
  }

  #retry() {
    this.connection = "lost";
    this.draft = "";
    this.#notify();
    setTimeout(() => this.#stop.signal.aborted || this.#connect(), Math.min(250 * 2 ** this.#failures++, 5000));
  }

  /** @param {{ type: string, text: string, events: Entry[], status: Crab, now: string }} frame */
  #receive(frame) {
    if (frame.type === "fragment") {
      this.draft += frame.text;
      this.expectAnswer();
    }
    if (frame.type === "journal") {
      if (frame.events.length || this.connection === "lost") markStale();
      this.connection = "live";
      this.#failures = 0;
      this.#skew = Date.parse(frame.now) - Date.now();
      this.#update(frame.status);
      frame.events.forEach((entry) => entry.seq > this.cursor && this.#hear(entry));
      this.#extend(frame.events, this.following);
      if (!this.isBusy) this.draft = this.progress = "";
    }
    this.#notify();
  }

  /** Adds the entries that continue the window. @param {Entry[]} page @param {boolean} dropOldest */
  #extend(page, dropOldest) {
    const last = this.entries.at(-1)?.seq ?? 0;
    const fresh = page.filter((entry) => entry.seq > last);
    if (fresh[0]?.seq !== last + 1) return;
    const entries = [...this.entries, ...fresh];
    this.entries = dropOldest ? entries.slice(-WINDOW) : entries.slice(0, WINDOW);
  }

  /** @param {Entry} entry */
  #hear(entry) {
    const { type, seq } = entry;
    this.cursor = seq;
    if (!FROM_OWNER.includes(type)) this.draft = "";
    if (!FROM_OWNER.includes(type)) this.#askedAt = ["tool_call", "progress"].includes(type) ? Infinity : Date.parse(entry.at);
    if (type === "progress" || type === "cycle_end") this.progress = entry.text ?? "";
    if (type === "tool_call") this.call = entry;
    if (type === "cycle_start" || type === "cycle_end") this.call = null;
    if (type === "file_dropped" || type === "cycle_end") this.alert = type === "file_dropped";
    if (type === "said") {
      this.said = entry;
      if (document.hidden) document.title = `${this.crab.name} says: ${entry.text.slice(0, 60)}`;
    }
  }

  /** At most once a frame, and never while the page is hidden. */
  #notify() {
    if (document.hidden || this.#frame) return;
    this.#frame = requestAnimationFrame(() => {
      this.#frame = 0;
      this.#listener();
    });
  }
}

/** The life of `crab`, which renders the caller again as it changes. @param {Crab} crab @returns {Life} */
export function useLife(crab) {
  const [life] = useState(() => new Life(crab));
  const [, setChanges] = useState(0);
  useLayoutEffect(() => life.follow(() => setChanges((changes) => changes + 1)), [life]);
  return life;
}
