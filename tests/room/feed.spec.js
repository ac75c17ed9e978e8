import { button, expect, expectAccessible, journal, setHidden, tab, test } from "./fixtures.js";
import { call } from "./harness.js";
import { liveAMorning, SETTINGS } from "./story.js";

const seqs = (page) => page.locator("[data-seq]").evaluateAll((rows) => rows.map((row) => Number(row.dataset.seq)));
const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

/** A paused crab's journal grows only by what the test sends. */
async function pausedCoral(pagu) {
  pagu.env.PAGU_PACE = "off";
  pagu.hatch("Coral");
  await pagu.start();
  await pagu.api("crabs/coral/pause", { on: true });
}

async function send(pagu, first, last) {
  for (const number of range(first, last)) await pagu.api("crabs/coral/messages", { text: `note ${number}` });
}

test("a thought streams in, a tool call folds open, and the prompt is the one the model got", async ({ page, model, open }) => {
  let finish;
  await open();
  await expect(page.locator(".doing")).toHaveAttribute("data-connection", "live");
  model.say(call("web_search", { query: "tide pools" }));
  await expect(page.locator(".doing")).toHaveText("Searching for tide pools");
  await expect(page.locator(".room canvas")).toHaveAttribute("aria-label", /search/i);

  model.say(["The rock pool is a small sea, ", new Promise((resolve) => (finish = resolve)), "and **it breathes**. [importance: 4]"]);
  await expect(page.locator(".draft")).toContainText("The rock pool is a");
  finish();
  await expect(page.locator(".thought .prose")).toHaveText("The rock pool is a small sea, and it breathes.");
  await expect(page.locator(".thought strong")).toHaveText("it breathes");
  await expect(page.locator(".draft")).toHaveCount(0);

  await expect(page.getByText("Life between the tides")).toHaveCount(0);
  await journal(page).getByText("Searched for").click();
  await expect(page.getByText("Life between the tides")).toBeVisible();

  await button(page, "Prompt").click();
  const parts = page.getByRole("dialog").locator("details[open] code");
  const sent = model.requests[1].messages;
  await expect(parts).toHaveCount(sent.length);
  const shown = await parts.allTextContents();
  expect([shown[0], shown[1], shown.at(-1)]).toEqual([sent[0].content, sent[1].content, sent.at(-1).content]);
  await expectAccessible(page);
  await page.keyboard.press("Escape");
  await expect(button(page, "Prompt")).toBeFocused();
});

test("history pages back to the start while the page holds and asks for only a part", async ({ page, pagu, open }) => {
  await pausedCoral(pagu);
  await send(pagu, 3, 520);
  const limits = [];
  page.on("request", (request) => request.url().includes("/events") && limits.push(new URL(request.url()).searchParams.get("limit")));
  await open();
  await expect(page.getByText("note 520")).toBeInViewport();
  expect(await seqs(page)).toEqual(range(421, 520));
  expect(limits).toEqual(["100"]);

  for (const first of [421, 321, 221, 121, 21]) {
    await journal(page).evaluate((list) => (list.scrollTop = 0));
    await expect(page.locator(`[data-seq="${first - 1}"]`)).toBeAttached();
    await expect(page.locator(`[data-seq="${first}"]`), "the reader keeps their place").toBeInViewport();
  }
  expect(await seqs(page)).toEqual(range(1, 400));
  await expect(button(page, "Earlier")).toHaveCount(0);

  await send(pagu, 521, 521);
  await journal(page).evaluate((list) => (list.scrollTop = list.scrollHeight));
  await expect.poll(() => seqs(page)).toEqual(range(101, 500));
  await button(page, "Jump to now").click();
  await expect(page.getByText("note 521")).toBeInViewport();
  await send(pagu, 522, 522);
  await expect(page.getByText("note 522")).toBeInViewport();
});

test("after a lost connection the feed has no gap and no repeat, and a message is not lost", async ({ page, pagu, open, foreseen }) => {
  foreseen.push(/ERR_(CONNECTION|FAILED|EMPTY)|WebSocket connection/);
  await pausedCoral(pagu);
  await open();
  await send(pagu, 3, 5);
  await expect(page.getByText("note 5")).toBeVisible();

  await pagu.stop();
  await page.route("**/api/**", (route) => route.abort());
  await expect(page.locator(".doing")).toContainText("Connection lost");
  await page.getByLabel("Message").fill("are you there?");
  await button(page, "Send").click();
  await expect(page.getByRole("alert")).toContainText("Not sent");
  await expect(page.getByLabel("Message")).toHaveValue("are you there?");

  await pagu.start();
  await send(pagu, 6, 9);
  await page.unrouteAll();
  await expect(page.locator(".doing")).toHaveText("Paused");
  await button(page, "Send").click();
  await expect(journal(page).getByText("are you there?")).toBeVisible();
  expect(await seqs(page)).toEqual(range(1, 10));
});

test("a hidden page draws nothing, and sums up the absence with no model call", async ({ page, pagu, model, open }) => {
  await open();
  await expect(page.locator(".doing")).toHaveAttribute("data-connection", "live");
  await setHidden(page, true);
  await page.evaluate(async () => {
    // A frame that was asked for while the page was still seen may come first.
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    window.drawn = 0;
    const { drawImage } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.drawImage = function (...args) {
      window.drawn++;
      drawImage.apply(this, args);
    };
    new MutationObserver(() => window.drawn++).observe(document.querySelector(".feed"), { subtree: true, childList: true });
  });
  model.say(call("write_file", { path: "notes/kelp.md", content: "Kelp" }), "Kelp is not a plant.", call("respond", { message: "Look at my kelp!" }));
  await expect(page).toHaveTitle("Coral says: Look at my kelp!");
  expect(await page.evaluate(() => window.drawn)).toBe(0);

  await page.clock.setSystemTime(Date.now() + 3_600_000);
  await setHidden(page, false);
  const away = page.getByRole("region", { name: "While you were away" });
  await expect(away).toContainText("1 cycle");
  await expect(away).toContainText("Look at my kelp!");
  await expect(away.getByRole("link", { name: "notes/kelp.md" })).toBeVisible();
  await expect(page).toHaveTitle("Coral · pagu");
  await expect(page.getByRole("timer"), "it counts by the server's clock").toBeVisible();
  await expect.poll(() => page.evaluate(() => window.drawn)).toBeGreaterThan(0);
  expect((await pagu.api("spend")).today.calls).toBe(3);
  await expectAccessible(page);
  await button(away, "Dismiss").click();
  await expect(away).toHaveCount(0);
});

test.describe(() => {
  test.use({ settings: SETTINGS });

  test("a reflection leads down to its sources, which can be searched and forgotten", async ({ page, pagu, model, open }) => {
    await liveAMorning(pagu, model);
    await open();
    await expect(page.locator("li.plan")).toContainText("Find out how limpets find their way home");
    await expect(page.locator("li.reflection")).toContainText("two borders");
    await page.getByRole("link", { name: "From 2 memories" }).click();
    const sources = page.locator(".roots .memory");
    await expect(sources).toContainText(["far sharper than the tide", "Barnacles overtake mussels"]);

    await button(sources.last(), "Forget").click();
    await button(page, "Keep it").click();
    await button(sources.last(), "Forget").click();
    await expect(page.getByRole("dialog")).toContainText(/blanked in \d+ records?/);
    await button(page, "Forget it").click();
    await expect(sources).toHaveCount(1);

    await page.getByRole("link", { name: "All memories" }).click();
    await expect(page.locator(".memory")).toHaveCount(3);
    await expect(page.locator(".bar"), "the server's total counts passages of files, which are not listed").not.toContainText(/\d/);
    await page.getByLabel("Search memories").fill("limpet");
    // Passages of the crab's files are found too.
    const thoughts = page.locator(".memory", { has: page.getByText("thought", { exact: true }) });
    await expect(page.locator(".memory", { hasText: "Each grinds a scar" })).toBeVisible();
    await expect(thoughts).toHaveText([/A limpet grinds/]);
    await page.getByLabel("Search memories").fill("overtake");
    await expect(page.getByText("Nothing it remembers matches that.")).toBeVisible();
    await tab(page, "Chat").click();
    await expect(journal(page)).toContainText("far sharper than the tide");
    await expect(journal(page), "what is forgotten leaves the open feed").not.toContainText("Barnacles overtake mussels at");
  });
});
