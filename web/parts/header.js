import { keep, kept } from "../lib/kept.js";
import { link } from "../lib/route.js";
import { html, useLayoutEffect, useState } from "../lib/ui.js";
import { IconButton } from "./icon.js";
import { Portrait } from "./portrait.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/life.js").Crab} Crab */

/** Follows the system until the owner chooses. @returns {View} */
function Theme() {
  const [chosen, setChosen] = useState(() => kept("theme"));
  useLayoutEffect(() => {
    if (chosen) document.documentElement.dataset.theme = chosen;
  }, [chosen]);
  const dark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const other = dark ? "light" : "dark";
  const choose = () => {
    keep("theme", other);
    setChosen(other);
  };
  return html`<${IconButton} icon=${dark ? "sun" : "moon"} label=${`Use the ${other} theme`} onClick=${choose} />`;
}

/**
 * @param {{ crabs: Crab[], current?: Crab, panel: string, model?: { model?: string }, onHatch: () => void }} props
 * @returns {View}
 */
export function Header({ crabs, current, panel, model, onHatch }) {
  return html`<header>
    <span class="brand">pagu</span>
    ${current &&
    html`<nav class="crabs" aria-label="Crabs">
      ${crabs.map(
        ({ id, name, genome }) =>
          html`<a key=${id} href=${link(id, panel || undefined)} aria-current=${id === current.id ? "true" : undefined}>
            <${Portrait} genome=${genome} /><span>${name}</span>
          </a>`,
      )}
      <${IconButton} icon="plus" label="Hatch a crab" onClick=${onHatch} />
    </nav>`}
    <span class="model">${model?.model}</span>
    <${Theme} />
  </header>`;
}
