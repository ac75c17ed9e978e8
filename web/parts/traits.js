import { html } from "../lib/ui.js";

/** @param {{ crab: import("../lib/life.js").Crab }} props @returns {import("../lib/ui.js").View} */
export function Traits({ crab: { about, traits } }) {
  if (!traits) return null;
  const rows = [
    ["Studies", about],
    ["Curious about", traits.domains.join(" · ")],
    ["Thinks by", traits.thinking_styles.join(" · ")],
    ["Temperament", traits.temperament],
  ];
  return html`<dl class="traits">${rows.map(([term, text]) => text && html`<dt>${term}</dt><dd>${text}</dd>`)}</dl>`;
}
