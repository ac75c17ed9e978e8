// The page: a header, and one crab's room beside its panels.

import { get } from "./lib/api.js";
import { useLoad, useTick } from "./lib/hooks.js";
import { keep, kept } from "./lib/kept.js";
import { useLife } from "./lib/life.js";
import { link, useRoute } from "./lib/route.js";
import { html, render, useEffect, useErrorBoundary, useLayoutEffect, useState } from "./lib/ui.js";
import { PANELS } from "./panels/index.js";
import { Dialog } from "./parts/dialog.js";
import { DropZone } from "./parts/give.js";
import { Hatchery } from "./parts/hatchery.js";
import { Header } from "./parts/header.js";
import { Icon } from "./parts/icon.js";
import { Problem, Toasts } from "./parts/notice.js";
import { Stage } from "./parts/stage.js";

/** @typedef {import("./lib/ui.js").View} View */
/** @typedef {import("./lib/life.js").Crab} Crab */
/** @typedef {import("./panels/index.js").PanelProps} PanelProps */

/** A panel that fails takes nothing else with it. @param {PanelProps & { view: Function }} props @returns {View} */
function Panel({ view, ...props }) {
  const [error] = useErrorBoundary((error) => console.error(error));
  if (error) return html`<${Problem} title="This panel failed" text=${`${error}. Reload the page to try again.`} />`;
  return html`<${view} ...${props} />`;
}

/** @param {{ crab: Crab, route: import("./lib/route.js").Route, trouble: View }} props @returns {View} */
function Home({ crab, route, trouble }) {
  const life = useLife(crab);
  const panel = PANELS.find(({ id }) => id === route.panel) ?? PANELS[0];
  const files = useLoad(() => get(`${life.url}/files`), crab.id, `${life.changed.files} ${panel.id}`);
  useEffect(() => keep("crab", crab.id), [crab.id]);
  useLayoutEffect(() => {
    if (!document.hidden) document.title = `${life.crab.name} · pagu`;
  });
  return html`<main class=${panel.wide ? "wide" : ""} data-panel=${panel.id}>
    <${Stage} life=${life} files=${files.value?.files ?? []} trouble=${trouble} />
    <section class="desk" aria-label=${panel.title}>
      <nav class="tabs" aria-label="Panels">
        ${PANELS.map(
          ({ id, title, icon, hasNews }) =>
            html`<a href=${link(crab.id, id)} aria-current=${id === panel.id ? "page" : undefined}>
              <${Icon} name=${icon} />${title}
              ${id !== panel.id && hasNews?.(life) && html`<i class="news" role="img" aria-label="has news"></i>`}
            </a>`,
        )}
      </nav>
      <div class="panel">
        <h2 class="unseen">${panel.title}</h2>
        <${Panel} key=${panel.id} view=${panel.view} life=${life} item=${route.item} files=${files} />
      </div>
    </section>
    <${DropZone} life=${life} />
  </main>`;
}

/** @returns {View} */
function App() {
  const route = useRoute();
  const tick = useTick(10_000);
  const [hatching, setHatching] = useState(false);
  const [hatched, setHatched] = useState(/** @type {Crab[]} */ ([]));
  const [remembered] = useState(() => kept("crab"));
  const listed = useLoad(() => /** @type {Promise<Crab[]>} */ (get("/api/crabs")), "crabs", tick);

  const known = listed.value ?? [];
  const crabs = [...known, ...hatched.filter((crab) => !known.some(({ id }) => id === crab.id))];
  const crab = crabs.find(({ id }) => id === (route.crab || remembered)) ?? crabs[0];
  const loadModel = async () => listed.value && get("/api/model", crab && { crab: crab.id });
  const model = useLoad(loadModel, `${Boolean(listed.value)} ${crab?.id}`, tick).value;
  const welcome = (/** @type {Crab} */ crab) => {
    setHatched([...hatched, crab]);
    setHatching(false);
    location.hash = link(crab.id);
  };
  const trouble = model?.problem && html`<${Problem} title="No model is working" text=${model.problem} />`;
  return html`
    <${Header} crabs=${crabs} current=${crab} panel=${route.panel} model=${model} onHatch=${() => setHatching(true)} />
    ${crab
      ? html`<${Home} key=${crab.id} crab=${crab} route=${route} trouble=${trouble} />`
      : html`<main class="first">
          <${Problem} text=${listed.error} />
          ${listed.value &&
          html`<section class="card">
            <h1>Hatch your first crab</h1>
            <${Hatchery} onHatched=${welcome} />
          </section>`}
          ${trouble}
        </main>`}
    ${hatching &&
    html`<${Dialog} title="Hatch a crab" onClose=${() => setHatching(false)}><${Hatchery} onHatched=${welcome} /><//>`}
    <${Toasts} />
  `;
}

render(html`<${App} />`, document.body);
