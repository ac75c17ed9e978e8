// The page: a header, and one crab's room beside its panels.

import { get } from "./lib/api.js";
import { setZone } from "./lib/format.js";
import { useLive, useLoad, useTick } from "./lib/hooks.js";
import { keep, kept } from "./lib/kept.js";
import { useLife } from "./lib/life.js";
import { needsOf, total } from "./lib/needs.js";
import { link, useRoute } from "./lib/route.js";
import { html, render, useErrorBoundary, useLayoutEffect, useState } from "./lib/ui.js";
import { PANELS } from "./panels/index.js";
import { checkReports } from "./panels/library.js";
import { Welcome } from "./panels/welcome.js";
import { Dialog } from "./parts/dialog.js";
import { DropZone, give } from "./parts/give.js";
import { Hatchery } from "./parts/hatchery.js";
import { Header } from "./parts/header.js";
import { Problem, Toasts } from "./parts/notice.js";
import { Stage } from "./parts/stage.js";
import { Parts, Tabs } from "./parts/tabs.js";

/** @typedef {import("./lib/ui.js").View} View */
/** @typedef {import("./lib/life.js").Crab} Crab */
/** @typedef {import("./panels/index.js").PanelProps} PanelProps */
/**
 * @typedef {Pick<PanelProps, "model" | "settings"> & { crabs: Crab[], route: import("./lib/route.js").Route, onHatch: () => void }} Shared
 */

/** A crab with fewer cycles was hatched a moment ago, in the terminal. */
const NEWBORN_CYCLES = 10;

/** A panel that fails takes nothing else with it. @param {PanelProps & { view: Function }} props @returns {View} */
function Panel({ view, ...props }) {
  const [error] = useErrorBoundary((error) => console.error(error));
  if (error) return html`<${Problem} title="This panel failed" text=${`${error}. Reload the page to try again.`} />`;
  return html`<${view} ...${props} />`;
}

/** @param {Shared & { crab: Crab }} props @returns {View} */
function Home({ crab, route, model, settings, onHatch, ...rest }) {
  const life = useLife(crab);
  const panel = PANELS.find(({ id }) => id === route.panel) ?? PANELS[0];
  const files = useLive(() => get(`${life.url}/files`), crab.id);
  const crabs = rest.crabs.map((other) => (other.id === crab.id ? life.crab : other));
  if (panel.id === "feed" && !document.hidden) life.markRead();
  useLayoutEffect(() => keep("crab", crab.id), [crab.id]);
  useLayoutEffect(() => {
    const waiting = total(crabs.flatMap(needsOf));
    if (!document.hidden) document.title = `${waiting ? `(${waiting}) ` : ""}${life.crab.name} · pagu`;
  });
  const isLibrary = panel.id === "library";
  const isReading = isLibrary && route.item;
  return html`<${Header} crabs=${crabs} current=${life.crab} panel=${panel.id} model=${model} onHatch=${onHatch} />
    <main class=${isReading ? "reading" : panel.wide ? "wide" : ""} data-panel=${panel.id}>
      <${Stage} life=${life} files=${files.value?.files ?? []} model=${model} />
      <section class="desk" aria-label=${panel.title}>
        <${Tabs} crab=${life.crab} open=${panel} />
        <div class="panel">
          <h2 class="unseen">${panel.title}</h2>
          ${!isReading && html`<${Parts} crab=${life.crab} open=${panel} />`}
          <${Panel} key=${`${panel.id} ${settings.zone}`} view=${panel.view} item=${route.item} ...${{ life, files, model, settings }} />
        </div>
      </section>
      <${DropZone}
        take=${(/** @type {File[]} */ files) => (isLibrary ? checkReports : give)(life, files)}
        text=${isLibrary ? "Drop a report to have it checked" : `Drop to give it to ${life.crab.name}`}
      />
    </main>`;
}

/** The first visit, an address that leads nowhere, or a crab. @param {Shared & { crab?: Crab, onHatched: (crab: Crab) => void }} props @returns {View} */
function Screen({ onHatched, ...props }) {
  const { crab, crabs, route, model, settings, onHatch } = props;
  const isUntouched = () => !kept("crab") && !settings.fixed.provider && crabs.length === 1 && crabs[0].cycles < NEWBORN_CYCLES;
  const [isNew] = useState(isUntouched);
  const isFirst = !route.crab && (!crab || (isNew && !kept("crab")));
  // From here on the address names the crab, so the list may change as it likes.
  useLayoutEffect(() => void (crab && !route.crab && !isFirst && location.replace(link(crab.id))));
  if (crab && !isFirst) return html`<${Home} key=${crab.id} ...${props} />`;
  return html`<${Header} crabs=${crabs} onHatch=${onHatch} />
    <main class="first">
      ${isFirst
        ? html`<${Welcome} ...${{ crab, model, settings, onHatched }} />`
        : html`<section class="card">
            <h1>There is no crab “${route.crab}”</h1>
            <p>It may have been retired, or the address is mistyped. <a href="#">Go to the room</a></p>
          </section>`}
    </main>`;
}

/** @returns {View} */
function App() {
  const route = useRoute();
  const [hatching, setHatching] = useState(false);
  const [hatched, setHatched] = useState(/** @type {Crab[]} */ ([]));
  const listed = useLoad(() => /** @type {Promise<Crab[]>} */ (get("/api/crabs")), "crabs", `${useTick(5000)} ${route.crab}`);
  const settings = useLive(() => get("/api/settings"), "settings");
  if (settings.value) setZone(settings.value.zone);

  const known = listed.value ?? [];
  const crabs = [...known, ...hatched.filter((crab) => !known.some(({ id }) => id === crab.id))];
  const named = (/** @type {string | null} */ name) => crabs.find(({ id }) => id === name?.toLowerCase());
  const crab = route.crab ? named(route.crab) : (named(kept("crab")) ?? crabs[0]);
  const loadModel = async () => listed.value && get("/api/model", crab && { crab: crab.id });
  const model = useLive(loadModel, `${Boolean(listed.value)} ${crab?.id}`).value;
  const onHatched = (/** @type {Crab} */ crab) => {
    setHatched([...hatched, crab]);
    setHatching(false);
    location.hash = link(crab.id);
  };
  // Settings that cannot be read must not hide the crabs, whose trouble says what to mend.
  const shown = settings.value ?? (settings.error && { values: {}, fixed: {}, zone: "", problem: settings.error });
  return html`
    ${listed.value && shown
      ? html`<${Screen} settings=${shown} onHatch=${() => setHatching(true)} ...${{ crab, crabs, route, model, onHatched }} />`
      : html`<main class="first"><${Problem} text=${listed.error} /></main>`}
    ${hatching &&
    html`<${Dialog} title="Hatch a crab" onClose=${() => setHatching(false)}><${Hatchery} onHatched=${onHatched} /><//>`}
    <${Toasts} />
  `;
}

render(html`<${App} />`, document.body);
