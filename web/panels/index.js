// The panels beside the room, in the order of their tabs. A new panel is one module and one line here.

import { Feed } from "./feed.js";
import { Mind } from "./mind.js";
import { Spend } from "./spend.js";
import { Work } from "./work.js";

/**
 * @typedef {{ path: string, size: number, modified: string }} BoxFile
 * @typedef {object} PanelProps
 * @property {import("../lib/life.js").Life} life
 * @property {string} item what follows the panel's id in the address
 * @property {{ value?: { files: BoxFile[], complete: boolean }, error?: string }} files
 */

/**
 * A `wide` panel takes space from the room.
 * @type {{ id: string, title: string, icon: string, wide?: boolean, view: (props: PanelProps) => import("../lib/ui.js").View }[]}
 */
export const PANELS = [
  { id: "feed", title: "Feed", icon: "talking", view: Feed },
  { id: "work", title: "Work", icon: "reading", view: Work, wide: true },
  { id: "mind", title: "Mind", icon: "remembering", view: Mind },
  { id: "spend", title: "Spend", icon: "chart", view: Spend },
];
