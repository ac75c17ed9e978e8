// A morning in one crab's life, with something in it for every panel.

import { call } from "./harness.js";

export const SETTINGS = { reflect_at: 20, plan_every: 3, usd_per_day: 1 };
export const GENOME = "c0".repeat(32);

const ZONES = `# Who lives where on a rocky shore

A shore is four neighbourhoods stacked on top of one another. **Time out of the water** sets each animal's upper
limit; its neighbours set the lower one.

| Zone | Dry for | Who lives there |
|---|--:|---|
| Splash | 90% | periwinkles, lichens |
| High | 70% | barnacles, limpets |
| Middle | 40% | mussels, anemones |
| Low | 10% | sea stars, kelp |

## Open questions

- [x] Why are the bands so sharp?
- [ ] Do limpets come home to the same spot?

> Check the figures against [the counts](../data/counts.csv).
`;
const COUNTS = 'height_m,barnacles,mussels,note\n0.5,2,14,"kelp, mostly"\n1.0,11,62,\n1.5,48,35,\n2.0,93,4,bare rock above\n';
const SCRIPT = `import csv

# Where do barnacles overtake mussels?
with open("data/counts.csv") as file:
    rows = list(csv.DictReader(file))
print(next(row["height_m"] for row in rows if int(row["barnacles"]) > int(row["mussels"])))
`;
const write = (path, content) => call("write_file", { path, content });

/** Hatches Coral and lets it live three cycles, a reflection and a plan. */
export async function liveAMorning(pagu, model) {
  pagu.hatch("Coral", "--genome", GENOME, "--about", "life on rocky shores");
  await pagu.start();
  const insight = "Every band on the shore has two borders: **weather draws the top one, neighbours draw the bottom.**";
  model.say(
    call("web_search", { query: "why rocky shores have bands" }),
    write("notes/zones.md", ZONES),
    "The bands on a shore are far sharper than the tide that makes them. Something else is drawing those lines. [importance: 7]",
    [write("data/counts.csv", COUNTS), write("tools/crossover.py", SCRIPT)],
    "Barnacles overtake mussels at about a metre and a half, right where the rock starts to dry out. [importance: 7]",
    [write("notes/limpets.md", "# Limpets\n\nEach grinds a scar that fits its shell."), write("notes/anemones.md", "# Anemones")],
    "A limpet grinds its shell to fit one spot, so it has to find its way home before the tide leaves. [importance: 8]",
    JSON.stringify({ insights: [{ text: insight, sources: [1, 2] }] }),
    JSON.stringify({
      focus: "Find out how limpets find their way home",
      projects: ["A field guide to the four zones"],
      ideas: ["Draw a tide curve"],
      completed: ["Counted barnacles and mussels by height"],
      log: "Mapped the four zones and where they meet.",
    }),
  );
  await pagu.nth("coral", "plan");
}

export const QUESTION = "How do limpets find their way home, and how strong are their teeth?";
export const HOMING = `<title>How limpets find their way home</title><h1>How limpets find their way home</h1>
<p>The common limpet grazes at high water and returns before the rock dries. Of 1,248 marked limpets, 94.6 per cent came
back to the same scar. They follow their own trail of mucus, and the longest trip was 1.6 m.</p>`;
export const TEETH = `<title>The teeth of the limpet</title><h1>The teeth of the limpet</h1>
<p>Limpet teeth are made of goethite fibres set in protein, and are worn down and replaced every two days. Limpet teeth have
a tensile strength of 4.9 gigapascals. No other living material that has been measured is as strong.</p>`;
export const PLAN = JSON.stringify({
  title: "Limpets at home",
  parts: [
    { heading: "Homing", needs: [{ ask: "How many limpets come back to their scar?", queries: ["marked limpets same scar"] }] },
    { heading: "Teeth", needs: [{ ask: "What are limpet teeth made of?", queries: ["limpet teeth tensile strength"] }] },
  ],
});

export function stockTheWeb(model) {
  Object.assign(model.pages, { "/homing": HOMING, "/teeth": TEETH });
  model.found = ["/homing", "/teeth"];
}

/** Gives the web its pages, and the model its replies, for a report on `QUESTION`. */
export function scriptLimpets(model) {
  stockTheWeb(model);
  const cited = (prompt, words) => prompt.slice(0, prompt.indexOf(words)).match(/\[p\d+\]/g).at(-1);
  const [returned, strong] = ["Of 1,248 marked limpets, 94.6 per cent came back to the same scar", "Limpet teeth have a tensile strength of 4.9 gigapascals"];
  let homing;
  model.answer = (prompt) => {
    if (prompt.includes("Plan the research")) return PLAN;
    if (prompt.includes('section "Homing"')) return `${returned} ${(homing = cited(prompt, "grazes at"))}. The longest trip was 1.6 m ${homing}.`;
    if (prompt.includes('section "Teeth"')) return `${strong} ${cited(prompt, "goethite fibres")}.`;
    return prompt.includes("Write the opening") && `**They follow their own trail of mucus** ${homing}.`;
  };
}

/** Has Coral write a report, and returns its project. */
export async function researchLimpets(pagu, model) {
  if (!pagu.link) {
    pagu.hatch("Coral", "--genome", GENOME);
    await pagu.start();
  }
  scriptLimpets(model);
  const { id } = await pagu.api("crabs/coral/projects", { question: QUESTION });
  return pagu.until(`crabs/coral/projects/${id}`, (project) => project.state === "finished" && project);
}
