import fs from "node:fs";
import { expect, journal, part, tab, test } from "./fixtures.js";
import { call } from "./harness.js";
import { liveAMorning, SETTINGS } from "./story.js";

const file = (page, name) => page.getByRole("navigation", { name: "Files" }).getByRole("link", { name });
const loaded = (image) => expect.poll(() => image.evaluate((image) => image.naturalWidth)).toBeGreaterThan(0);
const svg = (inside) => `<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40"><circle r="20"/>${inside}</svg>`;

test.describe(() => {
  test.use({ settings: SETTINGS });

  test("the shelf and the tree open the plan, the log, Markdown, a table and code", async ({ page, pagu, model, open }) => {
    await liveAMorning(pagu, model);
    await open();
    const room = page.locator(".room canvas");
    await expect(room).toHaveAttribute("aria-label", /holds 5 works/);
    const { width, height } = await room.boundingBox();
    await room.click({ position: { x: (14 / 256) * width, y: (45 / 176) * height } });
    const viewer = page.getByRole("article");
    await expect(viewer.getByRole("heading", { name: "Who lives where on a rocky shore" })).toBeVisible();
    await expect(viewer.getByRole("row", { name: "High 70% barnacles, limpets" })).toBeVisible();
    await expect(viewer.getByRole("checkbox", { checked: true })).toHaveCount(1);

    await viewer.getByRole("link", { name: "the counts" }).click();
    await expect(viewer.getByRole("cell", { name: "kelp, mostly" })).toBeVisible();
    await expect(viewer).toContainText("4 rows");

    await file(page, "crossover.py").click();
    await expect(viewer.locator(".comment")).toHaveText("# Where do barnacles overtake mussels?");
    const [download] = await Promise.all([page.waitForEvent("download"), viewer.getByRole("link", { name: "Download" }).click()]);
    expect(download.suggestedFilename()).toBe("crossover.py");
    expect(fs.readFileSync(await download.path(), "utf8")).toBe(await viewer.locator("code").textContent());

    await page.locator("details", { hasText: "Daily logs" }).getByRole("link").click();
    await expect(viewer).toContainText("Mapped the four zones");
    await file(page, "The plan").click();
    await expect(viewer).toContainText("A field guide to the four zones");

    await tab(page, "Chat").click();
    await journal(page).getByRole("link", { name: "Open notes/limpets.md" }).click();
    await expect(viewer).toContainText("Each grinds a scar");
    model.say(call("write_file", { path: "notes/limpets.md", content: "They follow their own trail." }));
    await expect(viewer, "an open file follows the crab's edits").toContainText("They follow their own trail.");
  });
});

test("files as people really save them read like clean ones", async ({ page, pagu, open }) => {
  pagu.hatch("Coral");
  pagu.put("coral", {
    "EXCEL.CSV": '\ufeffname;note\r\n\r\nÉtrille;"two\r\nlines, ""quoted"""\r\n',
    "notepad.md": Buffer.from("\ufeff# Überschrift\r\n\r\n&lt;a&gt; &amp; `&amp;`", "utf16le"),
    "western.csv": Buffer.from("place,dish\r\nCafé du Port,crème brûlée à l'étrille\r\n", "latin1"),
    "prices.tsv": "what, where, when\tcost\nkelp, dried, in May\t1,20\n",
    "torn.png": "not a picture",
    "noted.md": "Limpets go home.[^2] And [^9] is no note.\n[^2]: Said *Aristotle*,\n    long ago.\n\n![Map](torn.png)",
    "blob.bin": Buffer.from([1, 0, 2]),
    "deep.md": `${">".repeat(20_000)} bottom`,
    "long.log": "x\n".repeat(2 ** 20 + 1),
  });
  await pagu.start();
  await open("#/coral/work/EXCEL.CSV");
  const viewer = page.getByRole("article");
  await expect(viewer.locator("th, td")).toHaveText(["name", "note", "Étrille", 'two\nlines, "quoted"']);
  await file(page, "notepad.md").click();
  await expect(viewer.locator(".prose > *")).toHaveText(["Überschrift", "<a> & &amp;"]);
  await file(page, "western.csv").click();
  await expect(viewer.locator("td")).toHaveText(["Café du Port", "crème brûlée à l'étrille"]);
  await file(page, "prices.tsv").click();
  await expect(viewer.locator("th, td")).toHaveText(["what, where, when", "cost", "kelp, dried, in May", "1,20"]);
  await file(page, "torn.png").click();
  await expect(viewer).toContainText("torn.png cannot be shown");
  await file(page, "noted.md").click();
  await expect(viewer.locator(".prose > *")).toHaveText(["Limpets go home.2 uncited And [^9] unfetched is no note.", "2 Said Aristotle, long ago.", /torn.png cannot be shown/]);
  await viewer.getByRole("button", { name: "Note 2" }).click();
  await expect(viewer.locator(".footnote")).toBeFocused();
  await file(page, "deep.md").click();
  await expect(viewer).toContainText("bottom");
  for (const name of ["blob.bin", "long.log"]) {
    await file(page, name).click();
    await expect(page.getByRole("article", { name })).toContainText("Download it to open it");
  }
});

test("nothing that a crab wrote can run a script or load from elsewhere", async ({ page, pagu, model, open, foreseen }) => {
  const elsewhere = `http://${model.host}/beacon`;
  const hostile = [
    `<script>window.ran = true</script>\n\n<img src="${elsewhere}" onerror="window.ran = true">`,
    `![pixel](${elsewhere}) ![bare](//${model.host}/beacon) ![up](../../../../token) ![drawing](drawing.svg)`,
    "[one](javascript:window.ran=true) [two]( JaVaScRiPt:window.ran=true) [three](data:text/html,x) [fine](https://example.org/)",
  ].join("\n\n");
  pagu.hatch("Coral");
  pagu.put("coral", {
    "hostile.md": hostile,
    "page.html": hostile,
    "drawing.svg": svg(`<script>top.ran = true</script><image href="${elsewhere}" width="9" height="9"/>`),
  });
  await pagu.start();
  model.say(hostile);
  await open();
  const expectHarmless = async (scope) => {
    await expect(scope).toContainText("<script>window.ran = true</script>");
    const links = await scope.locator(".prose a").evaluateAll((links) => links.map((link) => link.href));
    expect(links).toEqual([elsewhere, "https://example.org/"]);
    await expect(scope.locator("img")).toHaveAttribute("alt", "drawing");
    await loaded(scope.locator("img"));
  };
  await expectHarmless(journal(page));
  await tab(page, "Library").click();
  await part(page, "Files").click();
  await file(page, "hostile.md").click();
  await expectHarmless(page.getByRole("article"));
  await file(page, "page.html").click();
  await expect(page.getByRole("article").locator("code")).toHaveText(hostile);
  await file(page, "drawing.svg").click();
  await loaded(page.getByRole("img", { name: "drawing.svg" }));
  expect(await page.evaluate(() => window.ran)).toBeUndefined();

  // Were the page ever to slip, its policy would still stand in the way.
  foreseen.push(/TrustedHTML/);
  const slip = page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>x</b>"));
  await expect(slip).rejects.toThrow(/TrustedHTML/);
  expect(model.visits.filter((path) => path.includes("beacon"))).toEqual([]);
});
