// What a crab needs of its owner, and the panel where each need is met.

import { count } from "./format.js";
import { kept } from "./kept.js";

/** @typedef {{ crab: import("./life.js").Crab, panel: string, count: number, text: string }} Need */

/** @param {import("./life.js").Crab} crab @returns {Need[]} */
export function needsOf(crab) {
  if (!crab.attention) return [];
  const { calls, proposals, jobs, task, said } = crab.attention;
  const isUnread = said > Number(kept(`read.${crab.id}`));
  const needs = [
    { panel: "feed", count: calls, text: `asks your yes to ${count(calls, "call")}` },
    { panel: "feed", count: Number(isUnread), text: crab.state === "listening" ? "has a question for you" : "has written to you" },
    { panel: "tasks", count: proposals, text: `has ${count(proposals, "proposal")} for you` },
    { panel: "tasks", count: Number(task), text: "has a task that waits for you" },
    { panel: "rhythm", count: jobs, text: `asks your yes to ${count(jobs, "job")}` },
  ];
  return needs.filter((need) => need.count > 0).map((need) => ({ ...need, crab }));
}

/** @param {Need[]} needs @returns {number} */
export const total = (needs) => needs.reduce((sum, need) => sum + need.count, 0);

/**
 * The cap that a crab rests under. `isOwnShare` if only the part for its own work is used up.
 * @param {{ resting: Record<string, any> | null }} crab
 * @returns {{ why: string, until: string | null, isOwnShare: boolean } | null}
 */
export function capOf({ resting }) {
  const why = resting && /^(.*)[;.] `\w+_per_\w+` raises it/.exec(resting.reason)?.[1];
  return why ? { why, until: resting.until, isOwnShare: why.includes("kept for the owner") } : null;
}
