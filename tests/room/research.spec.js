// From an empty home to a report that is read, checked and sent.

import fs from "node:fs";
import { aimAnew, button, expect, expectAccessible, expectToFit, journal, PHONE, tab, tabTo, test } from "./fixtures.js";
import { HOMING, PLAN, QUESTION, researchLimpets, scriptLimpets, stockTheWeb, TEETH } from "./story.js";

const UNCHOSEN = { provider: null, base_url: null, model: null, price_input: null, price_output: null, usd_per_day: null, pace: "off" };

/** A home in which nothing is chosen yet, and which looks for no model by itself. */
async function startEmpty(pagu) {
  await pagu.run("model", "set", "none");
  await pagu.start();
}

async function exported(page, format) {
  await button(page, "Export").click();
  await page.getByRole("radio", { name: format }).check();
  const [download] = await Promise.all([page.waitForEvent("download", { timeout: 0 }), button(page, "Download").click()]);
  return { name: download.suggestedFilename(), bytes: fs.readFileSync(await download.path()) };
}

test.describe(() => {
  test.use({ settings: UNCHOSEN });

  test("the first visit tests a key, tells the cost and takes a question", async ({ page, pagu, model, open, foreseen }) => {
    foreseen.push(/400/);
    await startEmpty(pagu);
    await open();
    await expect(page.getByRole("heading", { name: "Welcome" })).toBeVisible();
    await expectAccessible(page);
    await page.getByRole("radio", { name: "Another server" }).check();
    await page.getByLabel("Address").fill(`http://${model.host}/v1`);
    await page.getByLabel("Model", { exact: true }).fill("gpt-4o-mini");
    await page.getByLabel("Key", { exact: true }).fill("sk-wrong");
    model.say({ status: 401, message: "Incorrect API key" });
    await button(page, "Test and use it").click();
    await expect(page.getByRole("alert")).toContainText("Incorrect API key");
    expect([fs.existsSync(pagu.path(".env")), (await pagu.api("settings")).values.provider]).toEqual([false, "none"]);

    await page.getByLabel("Key", { exact: true }).fill(" sk-right$1 ");
    model.say("ready");
    await button(page, "Test and use it").click();
    await expect(page.getByRole("region", { name: "Cost" })).toContainText(/At most \$1\.00 a day.*That buys about [\d,]+ rounds/);
    await page.getByLabel("Your question").fill(QUESTION);
    await button(page, "Research it").dblclick();
    await expect(page.getByRole("article", { name: `Research: ${QUESTION}` })).toBeVisible();
    await expect.poll(() => model.keys).toEqual(["Bearer sk-wrong", "Bearer sk-right$1", "Bearer sk-right$1"]);
    expect(await pagu.api("crabs/coral/projects")).toHaveLength(1);
    expect(fs.statSync(pagu.path(".env")).mode & 0o777).toBe(0o600);

    await button(page.getByRole("article"), "Stop").click();
    await tab(page, "Settings").click();
    await expect(page.getByLabel("Key", { exact: true })).toHaveAttribute("placeholder", /A key is saved/);
    await page.getByLabel("Brave key").fill("brave-secret");
    await button(page.getByRole("region", { name: "Search" }), "Save").click();
    await expect(page.getByLabel("Brave key")).toHaveAttribute("placeholder", /A key is saved/);
    await expect(page.getByLabel("Brave key")).toHaveValue("");
    expect(JSON.stringify([await pagu.api("settings"), await page.evaluate(() => ({ ...localStorage }))])).not.toMatch(/sk-|secret/);

    await page.getByLabel("Address").fill(`http://${model.host}/other/v1`);
    model.say("ready");
    await button(page, "Test and use it").click();
    await expect(page.getByRole("status")).toContainText("It answers");
    expect(model.keys.at(-1), "one server's key does not go to the next").toBeUndefined();
    expect(fs.readFileSync(pagu.path(".env"), "utf8")).toBe("BRAVE_API_KEY='brave-secret'\n");
  });

  test("the keyboard alone goes from the first visit to an export, on a phone", async ({ page, pagu, model, open, foreseen }) => {
    foreseen.push(/400/);
    const reach = async (target, key = "Enter") => {
      await tabTo(target);
      await page.keyboard.press(key);
    };
    await startEmpty(pagu);
    await page.setViewportSize({ ...PHONE, height: 600 });
    await open();
    await reach(page.getByRole("radio", { name: "I have a key" }), "ArrowUp");
    await tabTo(page.getByLabel("Address"));
    await page.keyboard.type(`http://${model.host}/v1`);
    await tabTo(page.getByLabel("Model", { exact: true }));
    model.say({ status: 401, message: "Incorrect API key" });
    await page.keyboard.type("gpt-4o-mini");
    await page.locator("main").evaluate((main) => main.scrollTo(0, 0));
    await page.keyboard.press("Enter");
    await expect(page.getByRole("alert"), "a refusal is brought into sight").toBeInViewport({ ratio: 0.95 });
    await page.keyboard.press("Shift+Tab");
    await page.keyboard.type("sk-right");
    model.say("ready");
    await reach(button(page, "Test and use it"));

    await tabTo(page.getByLabel("Your question"));
    await page.keyboard.type(QUESTION);
    scriptLimpets(model);
    await reach(button(page, "Research it"));
    // The card moves to the end of the feed when the work is over.
    await expect(journal(page).locator(".changed ~ li .project")).toBeVisible();
    await reach(page.getByRole("link", { name: "Read the report" }));
    await reach(button(page, "Export"));
    const [download] = await Promise.all([page.waitForEvent("download"), reach(button(page, "Download"))]);
    expect(fs.readFileSync(await download.path(), "utf8")).toContain("94.6 per cent");
  });

  test("a model's download shows its progress, and one that fails is not chosen", async ({ page, pagu, model, open, foreseen }) => {
    foreseen.push(/400/);
    const [third, rest] = [Buffer.alloc(10 * 2 ** 20), {}];
    model.pages["/hub/acme/tiny/resolve/main/tiny.gguf"] = (request, response) => {
      response.writeHead(200, { "content-length": 3 * third.length, etag: '"one"' });
      if (request.method === "HEAD") return response.end();
      response.write(third);
      rest.send = () => response.end(Buffer.concat([third, third]));
    };
    await startEmpty(pagu);
    await open();
    await page.getByRole("radio", { name: "Download one" }).check();
    await page.getByLabel("Model", { exact: true }).fill("acme/tiny/tiny.gguf");
    await button(page, "Test and use it").click();
    await expect(page.getByRole("progressbar", { name: "Downloading acme/tiny, once: 10.0 MiB of 30.0 MiB" })).toBeVisible();
    rest.send();
    await expect(page.getByRole("alert")).toContainText("tiny.gguf");
    expect((await pagu.api("settings")).values.provider).toBe("none");
  });
});

test.describe(() => {
  test.use({ settings: { ...UNCHOSEN, embedder: null, checker: null, models_folder: process.env.PAGU_TEST_MODELS ?? null } });
  test.skip(!process.env.PAGU_TEST_MODELS && !process.env.CI, "needs PAGU_TEST_MODELS, a folder of downloaded models");

  test("real small models take an empty home to an exported report, which is found by its meaning", async ({ page, pagu, model, open }) => {
    test.setTimeout(1_200_000);
    const slow = { timeout: 900_000 };
    stockTheWeb(model);
    await startEmpty(pagu);
    await open();
    await page.getByRole("radio", { name: "Download one" }).check();
    await page.getByLabel("Model", { exact: true }).fill("HuggingFaceTB/SmolLM2-360M-Instruct");
    await button(page, "Test and use it").click();
    await expect(page.getByRole("region", { name: "Cost" })).toContainText("This model is free", slow);
    await page.getByLabel("Your question").fill("How many marked limpets came back to the same scar?");
    await button(page, "Research it").click();
    await expect(page.getByRole("link", { name: "Read the report" })).toBeVisible(slow);
    await page.getByRole("link", { name: "Read the report" }).click();
    await expect(page.locator(".prose .cite.verified").first()).toBeVisible(slow);
    const { name, bytes } = await exported(page, "Web page");
    expect([name, String(bytes)]).toEqual([expect.stringMatching(/limpets.*\.html$/), expect.stringContaining("94.6 per cent")]);

    await page.getByRole("link", { name: "All reports" }).click();
    await page.getByLabel("Search the library").fill("snail homing instinct");
    await expect(page.getByRole("region", { name: "Reports found" })).toContainText("limpets", slow);
    expect(model.requests).toEqual([]);
  });
});

test.describe(() => {
  test.use({ settings: { pace: "off" } });

  test("a question is watched as it is researched, and can be stopped and taken up", async ({ page, model, open }) => {
    stockTheWeb(model);
    await open();
    await page.getByLabel("Message").fill(QUESTION);
    await button(page, "Research").click();
    const card = page.getByRole("article", { name: `Research: ${QUESTION}` });
    model.say(PLAN);
    await expect(card.locator(".questions li")).toHaveText([/^Done: How many/, /^Done: What are/]);
    await expect(card).toContainText("2 sources read · $0.0020 spent");
    await expect(card.getByRole("list", { name: "Sources being read" })).toContainText("How limpets find their way home");
    await expect(page.locator(".room canvas")).toHaveAttribute("aria-label", /is writing/);
    await expectAccessible(page);
    await button(card, "Stop").click();
    await expect(card).toContainText("stopped");
    const asked = model.requests.length;
    await aimAnew(page);
    await button(card, "Go on").click();
    await expect.poll(() => model.requests.length).toBe(asked + 1);
    expect(JSON.stringify(model.requests.at(-1)), "the plan is not made again").toContain("Write the section");
  });

  test("on a phone the card is in sight at the work and after it, and a stopped question can be dropped", async ({ page, pagu, model, open }) => {
    stockTheWeb(model);
    await page.setViewportSize(PHONE);
    await open();
    await pagu.api("crabs/coral/projects", { question: "Do limpets sleep?" });
    model.say(PLAN);
    const card = page.getByRole("article", { name: "Research: Do limpets sleep?" });
    await expect(card).toContainText("2 sources read");
    await expect(button(card, "Stop")).toBeInViewport();
    await expect(journal(page)).not.toContainText("Using research");
    await button(card, "Stop").click();
    await expect(card).toContainText("stopped");

    await researchLimpets(pagu, model);
    await expect(journal(page).locator(".changed")).toBeVisible();
    await expect(page.getByRole("link", { name: "Read the report" })).toBeInViewport();
    await tab(page, "Library").click();
    await expect(page.getByRole("list", { name: "All reports" })).toBeVisible();
    await button(card, "Drop this question").click();
    await expect(card).toHaveCount(0);
    expect((await pagu.api("crabs/coral/projects/P1")).state).toBe("dropped");
  });

  test("every question that waits its turn is in the library", async ({ page, pagu, open }) => {
    await open("#/coral/library");
    await pagu.api("crabs/coral/pause", { on: true });
    const animals = ["limpets", "whelks", "gulls", "seals", "mussels", "terns", "otters"];
    for (const animal of animals) await pagu.api("crabs/coral/projects", { question: `Where do ${animal} sleep?` });
    await expect(page.getByRole("article")).toHaveCount(animals.length);
  });

  test("a report is listed, read by keyboard, kept up to date, searched and exported", async ({ page, pagu, model, open }) => {
    const { id } = await researchLimpets(pagu, model);
    await open("#/coral/library");
    const entry = page.getByRole("list", { name: "All reports" }).getByRole("link");
    await expect(entry).toHaveText([/^Limpets at home.*unreadfinished\d+ of \d+ claims verified/]);
    await entry.press("Enter");
    await expect(page.locator(".report .text"), "the keys scroll the text").toBeFocused();
    await page.getByRole("navigation", { name: "Contents" }).getByRole("button", { name: "Teeth" }).press("Enter");
    await expect(page.getByRole("heading", { name: "Teeth" })).toBeFocused();
    const [badge, receipt] = [page.locator(".prose p", { hasText: "Of 1,248" }).locator(".cite.verified").first(), page.getByRole("complementary", { name: "Receipt" })];
    await badge.press("Enter");
    await expect(receipt.locator("mark")).toContainText("94.6 per cent");
    await expect(receipt).toBeFocused();
    await expect(receipt.getByRole("blockquote")).toHaveText(/^How limpets find their way home/);
    await expect(badge).toBeInViewport();
    await expectAccessible(page);
    await page.keyboard.press("Escape");
    await expect(receipt).toHaveCount(0);
    await expect(badge).toBeFocused();

    expect((await exported(page, "Word")).bytes.subarray(0, 2).toString()).toBe("PK");
    await button(page, "Keep this up to date").press("Enter");
    await expect(button(page, "Keep this up to date")).toHaveAttribute("aria-pressed", "true");
    await page.getByRole("link", { name: "All reports" }).press("Enter");
    await expect(entry).toContainText("kept up to date");
    await expect(entry).not.toContainText("unread");

    model.pages["/teeth"] = TEETH.replace("4.9 gigapascals", "6.5 gigapascals");
    model.answer = (prompt) => {
      if (!prompt.includes("Bring the report up to date")) return null;
      const sentence = Number(/(\d+)\W+Limpet teeth have a tensile strength of 4/.exec(prompt)[1]);
      const mark = prompt.slice(0, prompt.lastIndexOf("6.5")).match(/\[p\d+\]/g).at(-1);
      const edits = [{ sentence, text: `Limpet teeth have a tensile strength of 6.5 gigapascals ${mark}.` }];
      return JSON.stringify({ edits, beside: [], additions: [], summary: "The teeth are stronger than was thought.", conclusion_changed: false });
    };
    await pagu.api(`crabs/coral/projects/${id}/recheck`, {});
    await expect(entry).toContainText("Changed since you read it");
    await entry.click();
    const since = page.getByRole("region", { name: "Since you last read it" });
    await expect(since.getByRole("deletion")).toContainText("4.9");
    await expect(since.getByRole("insertion")).toContainText("6.5");
    await page.setViewportSize(PHONE);
    await expectToFit(page);
    await button(page, "History").click();
    await expect(page.getByRole("dialog").getByRole("listitem")).toContainText([/^revised/, /^written/]);
    await expectAccessible(page);
    await page.keyboard.press("Escape");

    await button(page, "Go deeper").click();
    await page.getByLabel("Into what?").fill("How long do they live?");
    await button(page, "Research it").click();
    await expect(page.getByRole("article", { name: /^Research:/ })).toContainText("being researched");
    await expect.poll(() => JSON.stringify(model.requests.at(-1))).toContain("How long do they live?");

    await pagu.run("memory", "add", "The owner saw a scar on the harbour wall.", "--crab", "coral");
    await page.getByRole("link", { name: "All reports" }).click();
    await page.getByLabel("Search the library").fill("scar");
    expect((await page.getByLabel("Search the library").boundingBox()).width).toBeGreaterThan(PHONE.width / 2);
    await expect(page.getByRole("region", { name: "Reports found" })).toContainText("Limpets at home");
    await expect(page.getByRole("region", { name: "Memories found" })).toContainText("harbour wall");
    await page.getByRole("region", { name: "Sources found" }).getByRole("button").first().click();
    await expect(page.getByRole("dialog")).toContainText("grazes at high water");
  });

  test("someone else's report is dropped in and checked, doubt by doubt", async ({ page, model, open }) => {
    const site = `http://${model.host}`;
    model.pages["/homing"] = HOMING;
    const report = `<h1>Their memo</h1><p>Of 1,248 marked limpets, 94.6 per cent came back to the same scar (<a href="${site}/homing">survey</a>).</p>
      <p>The longest trip was 6.1 m (<a href="${site}/homing">survey</a>).</p><p>Some limpets live for 16 years.</p>`;
    await open("#/coral/library");
    await expect(page.getByText("No reports yet")).toBeVisible();
    const dataTransfer = await page.evaluateHandle((report) => {
      const data = new DataTransfer();
      data.items.add(new File([report], "memo.html"));
      return data;
    }, report);
    await page.dispatchEvent(".library", "drop", { dataTransfer });
    await expect(page.locator(".prose .cite")).toHaveText(["", "misquoted", "uncited"]);
    const receipt = page.getByRole("complementary", { name: "Receipt" });
    for (const [way, finding] of [["Next", "1.6 m"], ["Next", "names no source"], ["Previous", "1.6 m"]]) {
      await button(page, `${way} doubtful claim`).click();
      await expect(receipt).toContainText(finding);
    }
    await expect(page.locator(".prose [aria-current]")).toHaveText("misquoted");
    await tabTo(receipt, 2);
    await page.getByRole("link", { name: "All reports" }).click();
    await expect(page.getByRole("link", { name: "memo.html" })).toContainText("from you");
  });
});
