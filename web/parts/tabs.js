import { needsOf, total } from "../lib/needs.js";
import { link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { TABS } from "../panels/index.js";
import { Icon } from "./icon.js";
import { Badge } from "./notice.js";

/** @typedef {import("../panels/index.js").Panel} Panel */
/** @typedef {{ crab: import("../lib/life.js").Crab, open: Panel }} Props */

/** @param {Props} props @param {Panel[]} panels @param {import("../lib/ui.js").View} label @returns {import("../lib/ui.js").View} */
function tab({ crab, open }, panels, label) {
  const needs = needsOf(crab).filter((need) => panels.some(({ id }) => id === need.panel));
  return html`<a href=${link(crab.id, panels[0].id)} aria-current=${panels.includes(open) ? "page" : undefined}>
    ${label}<${Badge} count=${total(needs)} />
  </a>`;
}

/** @param {Props} props @returns {import("../lib/ui.js").View} */
export function Tabs(props) {
  return html`<nav class="tabs" aria-label="Panels">
    ${TABS.map(({ title, icon, panels }) => tab(props, panels, html`<${Icon} name=${icon} />${title}`))}
  </nav>`;
}

/** The panels of the open tab, if it has several. @param {Props} props @returns {import("../lib/ui.js").View} */
export function Parts(props) {
  const { title, panels } = TABS.find(({ panels }) => panels.includes(props.open)) ?? TABS[0];
  return panels.length > 1 && html`<nav class="parts" aria-label=${title}>${panels.map((panel) => tab(props, [panel], panel.title))}</nav>`;
}
