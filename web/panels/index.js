// The tabs beside the room, and their panels. A new panel is one module and one line here.

import { Feed } from "./feed.js";
import { Library } from "./library.js";
import { Mind } from "./mind.js";
import { Reach } from "./reach.js";
import { Rhythm } from "./rhythm.js";
import { General } from "./settings.js";
import { Spend } from "./spend.js";
import { Tasks } from "./tasks.js";
import { Work } from "./work.js";

/**
 * @typedef {{ path: string, size: number, modified: string }} BoxFile
 * @typedef {{ values: Record<string, string>, fixed: Record<string, string>, zone: string, problem?: string }} Settings
 * @typedef {{ provider?: string, model?: string, problem?: string, sees_images: boolean, is_free: boolean,
 *   usd_per_day: number | null, tokens_per_day: number | null, cycles_per_day: number | null }} Model
 * @typedef {object} PanelProps
 * @property {import("../lib/life.js").Life} life
 * @property {string} item what follows the panel's id in the address
 * @property {{ value?: { files: BoxFile[], complete: boolean }, error?: string }} files
 * @property {Settings} settings
 * @property {Model} [model]
 */

/**
 * @typedef {object} Panel
 * @property {string} id as in the address
 * @property {string} title
 * @property {(props: PanelProps) => import("../lib/ui.js").View} view
 * @property {boolean} [wide] it takes space from the room
 */

/** @type {{ title: string, icon: string, panels: Panel[] }[]} */
export const TABS = [
  { title: "Chat", icon: "talking", panels: [{ id: "feed", title: "Chat", view: Feed }] },
  {
    title: "Library",
    icon: "reading",
    panels: [
      { id: "library", title: "Reports", view: Library, wide: true },
      { id: "work", title: "Files", view: Work, wide: true },
      { id: "mind", title: "Memories", view: Mind, wide: true },
    ],
  },
  {
    title: "Tasks",
    icon: "plan",
    panels: [
      { id: "tasks", title: "To do", view: Tasks },
      { id: "rhythm", title: "Schedule", view: Rhythm },
    ],
  },
  {
    title: "Settings",
    icon: "sliders",
    panels: [
      { id: "settings", title: "General", view: General },
      { id: "spend", title: "Spending", view: Spend },
      { id: "reach", title: "Connections", view: Reach },
    ],
  },
];

export const PANELS = TABS.flatMap(({ panels }) => panels);
