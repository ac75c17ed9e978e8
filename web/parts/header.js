import { useListener } from "../lib/hooks.js";
import { keep, kept } from "../lib/kept.js";
import { needsOf, total } from "../lib/needs.js";
import { link } from "../lib/route.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/ui.js";
import { Dialog } from "./dialog.js";
import { Icon, IconButton } from "./icon.js";
import { Badge } from "./notice.js";
import { Portrait } from "./portrait.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/life.js").Crab} Crab */

const SYSTEM_DARK = matchMedia("(prefers-color-scheme: dark)");

/** Follows the system until the owner chooses. @returns {View} */
function Theme() {
  const [chosen, setChosen] = useState(() => kept("theme"));
  useLayoutEffect(() => {
    if (chosen) document.documentElement.dataset.theme = chosen;
  }, [chosen]);
  // Read once: Chromium sends no event for a change that a script has already seen.
  const [isSystemDark, setSystemDark] = useState(() => SYSTEM_DARK.matches);
  useListener(SYSTEM_DARK, "change", ({ matches }) => setSystemDark(matches));
  const dark = chosen ? chosen === "dark" : isSystemDark;
  const other = dark ? "light" : "dark";
  const choose = () => {
    keep("theme", other);
    setChosen(other);
  };
  return html`<${IconButton} icon=${dark ? "sun" : "moon"} label=${`Use the ${other} theme`} onClick=${choose} />`;
}

/** All that waits for the owner, from every crab. @param {{ crabs: Crab[] }} props @returns {View} */
function Waiting({ crabs }) {
  const [open, setOpen] = useState(false);
  const needs = crabs.flatMap(needsOf);
  const row = (/** @type {import("../lib/needs.js").Need} */ { crab, panel, text }) =>
    html`<li>
      <a href=${link(crab.id, panel)} onClick=${() => setOpen(false)}><${Portrait} genome=${crab.genome} />${crab.name} ${text}</a>
    </li>`;
  return html`${needs.length > 0 &&
  html`<button class="waiting" onClick=${() => setOpen(true)}><${Icon} name="bell" />${total(needs)}<span> waiting for you</span></button>`}
  ${open &&
  html`<${Dialog} title="Waiting for you" onClose=${() => setOpen(false)}><ul class="needs">${needs.slice(0, MOST_NEEDS).map(row)}</ul><//>`}`;
}

/** More crabs than this are found by name. */
const MOST_SHOWN = 8;
const MOST_NEEDS = 100;

/**
 * @param {{ crabs: Crab[], current?: Crab, panel?: string, model?: { model?: string }, onHatch: () => void }} props
 * @returns {View}
 */
export function Header({ crabs, current, panel, model, onHatch }) {
  const [sought, setSought] = useState("");
  const list = useRef(/** @type {HTMLElement | null} */ (null));
  const words = sought.trim().toLowerCase();
  const shown = crabs.filter(({ id, name }) => `${id} ${name}`.toLowerCase().includes(words)).slice(0, MOST_SHOWN);
  if (current && !words && !shown.includes(current)) shown.splice(0, 1, current);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => list.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" }));
    if (list.current) observer.observe(list.current);
    return () => observer.disconnect();
  }, [current?.id]);
  const chip = (/** @type {Crab} */ crab) =>
    html`<a key=${crab.id} href=${link(crab.id, panel)} aria-current=${crab === current ? "true" : undefined}>
      <${Portrait} genome=${crab.genome} /><span>${crab.name}</span>${crab !== current && html`<${Badge} count=${total(needsOf(crab))} />`}
    </a>`;
  return html`<header>
    <span class="brand">pagu</span>
    ${crabs.length > 0 &&
    html`<nav class="crabs" aria-label="Crabs" ref=${list}>
        ${crabs.length > MOST_SHOWN &&
        html`<input
          type="search"
          aria-label="Find a crab"
          placeholder=${`Find among ${crabs.length.toLocaleString()} crabs`}
          value=${sought}
          onInput=${(/** @type {{ currentTarget: HTMLInputElement }} */ event) => setSought(event.currentTarget.value)}
        />`}
        ${shown.map(chip)}
      </nav>`}
    <${IconButton} icon="plus" label="Hatch a crab" onClick=${onHatch} />
    <span class="model">${model?.model}</span>
    <${Waiting} crabs=${crabs} /><${Theme} />
  </header>`;
}
