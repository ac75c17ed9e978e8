// The first five minutes: a model, what a day may cost, and a question.

import { crabUrl, post } from "../lib/api.js";
import { BROWSER_ZONE } from "../lib/format.js";
import { link } from "../lib/route.js";
import { html, useRef, useState } from "../lib/ui.js";
import { Form } from "../parts/form.js";
import { Portrait } from "../parts/portrait.js";
import { CapsForm, Cost, InUse, ModelForm, saveSettings } from "./settings.js";

/** @typedef {import("../lib/life.js").Crab} Crab */

/**
 * @param {import("./settings.js").Props & { crab?: Crab, onHatched: (crab: Crab) => void }} props
 * @returns {import("../lib/ui.js").View}
 */
export function Welcome({ crab, settings, model, onHatched }) {
  const { values, fixed } = settings;
  // A model that was named, or a key that was found, needs no choosing. A download that pagu fell back on does.
  const isGiven = model && !model.problem && (model.provider !== "local" || values.model);
  const [step, setStep] = useState(/** @type {"choosing" | "chosen" | null} */ (null));
  const isChoosing = !fixed.provider && (step ? step === "choosing" : !isGiven);
  const own = useRef(crab);

  const ask = async (/** @type {Record<string, string>} */ { name, question }) => {
    // The zone is a help, and no reason to hold up the question.
    if (!values.timezone) await saveSettings({ timezone: BROWSER_ZONE }).catch(() => {});
    const asked = (own.current ??= /** @type {Crab} */ (await post("/api/crabs", { name })));
    await post(`${crabUrl(asked.id)}/projects`, { question });
    onHatched(asked);
  };
  const fields = [
    { name: "question", label: "Your question", rows: 3, required: true, hint: "Should our service move from SQLite to PostgreSQL?" },
    ...(own.current ? [] : [{ name: "name", label: "Your crab's name", required: true }]),
  ];
  return html`<section class="card welcome sections">
    <div class="greeting">
      <${Portrait} genome=${crab?.genome ?? "5a".repeat(32)} hatched=${crab ? 1 : 0.4} />
      <h1>Welcome</h1>
      <p>Ask a question. Your crab reads the web, and writes a report in which every claim is checked against its source.</p>
    </div>
    <section aria-label="Choose a model">
      <h2><i>1</i>Choose a model</h2>
      ${isChoosing
        ? html`<${ModelForm} settings=${settings} onSaved=${() => setStep("chosen")} />
            <button class="link" onClick=${() => setStep("chosen")}>Decide later</button>`
        : html`<div class="head">
            <p>${model?.model ? html`<${InUse} settings=${settings} model=${model} />` : model && "None yet, so reports only quote their sources."}</p>
            ${!fixed.provider && html`<button onClick=${() => setStep("choosing")}>Change</button>`}
          </div>`}
    </section>
    <section aria-label="Cost">
      <h2><i>2</i>What a day may cost</h2>
      ${!isChoosing && model && html`<${Cost} model=${model} />`}
      ${!isChoosing && model?.model && !model.is_free &&
      html`<details><summary>Change the cap</summary><${CapsForm} settings=${settings} model=${model} /></details>`}
    </section>
    <section aria-label="Ask">
      <h2><i>3</i>Ask</h2>
      ${!isChoosing && html`<${Form} name="welcome" start=${{ name: "Coral" }} fields=${fields} send=${ask} submit="Research it" />`}
    </section>
    ${crab && html`<a href=${link(crab.id)}>Skip this, and go to ${crab.name}'s room</a>`}
  </section>`;
}
