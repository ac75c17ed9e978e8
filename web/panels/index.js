// The panels beside the room, in the order of their tabs. A new panel is one module and one line here.

import { Feed } from "./feed.js";
import { Mind } from "./mind.js";
import { Rhythm } from "./rhythm.js";
import { Reach } from "./reach.js";
import { Spend } from "./spend.js";
import { Tasks } from "./tasks.js";
import { Work } from "./work.js";

/**
 * @typedef {{ path: string, size: number, modified: string }} BoxFile
 * @typedef {object} PanelProps
 * @property {import("../lib/life.js").Life} life
 * @property {string} item what follows the panel's id in the address
 * @property {{ value?: { files: BoxFile[], complete: boolean }, error?: string }} files
 */

/**
 * @typedef {object} Panel
 * @property {string} id
 * @property {string} title
 * @property {string} icon
 * @property {(props: PanelProps) => import("../lib/ui.js").View} view
 * @property {boolean} [wide] it takes space from the room
 * @property {(life: PanelProps["life"]) => boolean} [hasNews] puts a dot on its tab
 */

/** @type {Panel[]} */
export const PANELS = [
  { id: "feed", title: "Feed", icon: "talking", view: Feed, hasNews: (life) => life.unread },
  { id: "work", title: "Work", icon: "reading", view: Work, wide: true },
  { id: "tasks", title: "Tasks", icon: "plan", view: Tasks },
  { id: "mind", title: "Mind", icon: "remembering", view: Mind },
  { id: "rhythm", title: "Rhythm", icon: "calendar", view: Rhythm },
  { id: "spend", title: "Spend", icon: "chart", view: Spend },
  { id: "reach", title: "Reach", icon: "moving", view: Reach },
];
