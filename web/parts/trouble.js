// What keeps a crab from working, with the way out beside it.

import { get, post } from "../lib/api.js";
import { count, moment, size } from "../lib/format.js";
import { useLive, useLoad, useTick } from "../lib/hooks.js";
import { capOf } from "../lib/needs.js";
import { link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Action } from "./action.js";
import { Problem } from "./notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {{ model: string, done: number, size: number }} Download */

/** @param {Download} download @returns {View} */
const downloadView = ({ model, done, size: bytes }) =>
  html`<label class="download" key=${model}>
    <small>Downloading ${model}, once: ${size(done)} of ${size(bytes)}</small><progress value=${done} max=${bytes}></progress>
  </label>`;

/** The models on their way, looked at every second. @returns {View} */
export function Downloads() {
  return useLoad(() => get("/api/downloads"), "downloads", useTick(1000)).value?.map(downloadView);
}

/** @param {{ life: import("../lib/life.js").Life, model?: import("../panels/index.js").Model }} props @returns {View} */
export function Trouble({ life, model }) {
  const isDownloading = useLive(() => get("/api/downloads"), "downloads").value?.length > 0;
  const { crab } = life;
  const cap = capOf(crab);
  /** @param {string} label */
  const settings = (label) => html`<a class="button" href=${link(crab.id, "settings")}>${label}</a>`;
  const retry = html`<${Action} act=${() => post(`${life.url}/retry`).then(() => life.expectAnswer())}>Try again<//>`;
  if (!crab.genome) return html`<${Problem} title=${`${crab.name} cannot be opened`} text=${crab.problem} />`;
  if (model?.problem) {
    const text = model.problem.startsWith("no model is set") ? "Research quotes its sources, and messages wait." : model.problem;
    return html`<${Problem} title="No model is working" text=${text}>${settings("Choose a model")}<//>`;
  }
  if (cap) {
    const until = cap.until ? `until ${moment(cap.until)}` : "for now";
    const text = `Its ${cap.isOwnShare ? "own " : ""}work waits ${until}, because ${cap.why.replace(/\. It resets.*/, "")}.`;
    return html`<${Problem} title="The spending cap is reached" text=${text}>${settings("Raise the cap")}<//>`;
  }
  if (isDownloading) return html`<${Downloads} />`;
  if (life.isSilent) {
    const text = `Nothing has come from it for ${count(Math.floor(life.silence / 60_000), "minute")}.`;
    return html`<${Problem} title="The model is not answering" text=${text}>${retry}<//>`;
  }
  return html`<${Problem} title=${`${crab.name} cannot think`} text=${crab.problem}>${retry}${settings("Check the model")}<//>`;
}
