import fs from "node:fs";
import { button, expect, expectAccessible, expectToFit, journal, part, PHONE, tab, test } from "./fixtures.js";
import { liveAMorning, SETTINGS } from "./story.js";

async function hatch(page, name, keys) {
  await page.getByLabel("Name", { exact: true }).fill(name);
  await expect(button(page, "Keep mashing")).toBeDisabled();
  await page.getByLabel("Mash keys").pressSequentially(keys);
  await button(page, "Hatch").click();
}

test("the printed link signs in and leaves no secret behind; the cookie alone opens nothing", async ({ page, pagu, open, foreseen }) => {
  await open();
  await expect(page.getByRole("heading", { name: "Coral" })).toBeVisible();
  expect(page.url()).toBe(`${pagu.link.origin}/#/coral/feed`);
  expect(await page.evaluate(() => document.cookie)).toBe("");

  const [{ name, value }] = await page.context().cookies();
  const withCookie = async (path) => (await fetch(new URL(path, pagu.link), { headers: { cookie: `${name}=${value}` } })).status;
  expect([await withCookie("/"), await withCookie("/api/crabs"), await withCookie("/api/crabs/coral/files")]).toEqual([200, 401, 401]);

  foreseen.push(/401/);
  await page.evaluate(() => localStorage.clear());
  await page.reload();
  await expect(page.getByRole("heading", { name: "The room is locked" })).toBeVisible();
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("signing in tells of a wrong token, and keeps the bookmark", async ({ page, pagu, foreseen }) => {
  foreseen.push(/401/);
  pagu.hatch("Coral");
  await pagu.start();
  await page.goto(`${pagu.link.origin}/#/coral/spend`);
  await page.getByLabel("Token").fill("wrong");
  await button(page, "Sign in").click();
  await expect(page.getByRole("alert")).toContainText("That is not the token");
  await expectAccessible(page);
  await page.getByLabel("Token").fill(pagu.link.searchParams.get("token"));
  await button(page, "Sign in").click();
  await expect(page.locator(".chart")).toBeVisible();
  expect(page.url()).toBe(`${pagu.link.origin}/#/coral/spend`);
});

test("among many crabs the switcher shows a few and finds the rest by name", async ({ page, pagu, open }) => {
  pagu.env.PAGU_PACE = "off";
  for (const letter of "ABCDEFGHIJKL") pagu.hatch(`Crab ${letter}`);
  await pagu.start();
  await open();
  const crabs = page.getByRole("navigation", { name: "Crabs" }).getByRole("link");
  await expect(crabs).toHaveCount(8);
  await page.getByLabel("Find a crab").fill("crab l");
  await crabs.click();
  await expect(page.getByRole("heading", { name: "Crab L" })).toBeVisible();
  await page.getByLabel("Find a crab").clear();
  await expect(crabs.first()).toHaveText("Crab L");
  await expectAccessible(page);
});

test("crabs hatch from mashed keys, and each has its own room", async ({ page, pagu, open, foreseen }) => {
  pagu.env.PAGU_PACE = "off";
  await pagu.start();
  await open();
  await button(page, "Hatch a crab").click();
  await page.getByLabel("What should it study?").fill("kelp");
  await expectAccessible(page);
  const [request] = await Promise.all([page.waitForRequest((it) => it.method() === "POST"), hatch(page, "Pebble", "asdfjkl;".repeat(3))]);
  expect(request.postDataJSON().keys.map(([key]) => key).join("")).toBe("asdfjkl;".repeat(3));
  await expect(page.getByText("Hello, Pebble.")).toBeVisible();
  const pebble = await pagu.api("crabs/pebble");
  expect(pebble.about).toBe("kelp");
  await expect(page.getByText(pebble.traits.temperament)).toBeVisible();
  await button(page, "Go to its room").click();
  await page.getByLabel("Message").fill("for Pebble");
  await button(page, "Send").click();

  foreseen.push(/409/);
  await button(page, "Hatch a crab").click();
  await hatch(page, "pebble", "qwertyui".repeat(3));
  await expect(page.getByRole("alert")).toContainText("There is already a crab pebble");
  await page.getByLabel("Name", { exact: true }).fill("Ébène 2");
  await button(page, "Hatch").click();
  await button(page, "Go to its room").click();
  await expect(journal(page)).toContainText("Ébène 2 hatched.");
  await expect(journal(page)).not.toContainText("for Pebble");

  await page.getByRole("navigation", { name: "Crabs" }).getByRole("link", { name: "Pebble" }).click();
  await expect(journal(page)).toContainText("for Pebble");
  await page.goto(pagu.link.origin);
  await expect(page.getByRole("heading", { name: "Pebble" }), "the last crab is remembered").toBeVisible();
});

test("with no model, a failing one or a broken crab, the page says what to mend", async ({ page, pagu, model, open, foreseen }) => {
  pagu.env.PAGU_PROVIDER = "none";
  await open();
  await expect(page.getByRole("alert")).toContainText("No model is working");
  await expect(page.getByRole("link", { name: "Choose a model" })).toBeVisible();
  await expectAccessible(page);

  await page.goto("about:blank");
  await pagu.stop();
  pagu.env.PAGU_PROVIDER = "custom";
  pagu.hatch("Zed");
  fs.writeFileSync(pagu.path("crabs/zed/crab.toml"), "identity = [");
  // pagu asks again with an empty conversation, to learn whether the fault was in what it sent.
  model.say({ status: 401, message: "Incorrect API key" });
  model.say({ status: 401, message: "Incorrect API key" });
  await pagu.start();
  await open();
  await expect(page.getByRole("alert")).toContainText("Incorrect API key");
  await expect(page.locator(".doing")).toContainText(/Resting until|Thinking/);

  foreseen.push(/400/);
  await page.getByRole("link", { name: "zed" }).click();
  await expect(page.getByRole("alert")).toContainText("crab.toml needs mending");
});

test("an unknown price never reads as free", async ({ page, pagu, model, open }) => {
  delete pagu.env.PAGU_PRICE_INPUT;
  delete pagu.env.PAGU_PRICE_OUTPUT;
  Object.assign(pagu.env, { PAGU_PACE: "off", PAGU_TOKENS_PER_DAY: "50000" });
  await open("#/coral/spend");
  await pagu.api("crabs/coral/messages", { text: "Hello" });
  model.say("Hello to you.");
  await expect(page.locator(".gauge")).toHaveText(["Cost unknown", "1.1K of 50K tokens"]);
  await expect(page.getByRole("row", { name: "Talking" })).toContainText("unknown");
});

test("with reduced motion the room is a still picture", async ({ page, open }) => {
  await page.clock.install();
  await open();
  await expect(page.locator(".doing")).toHaveAttribute("data-connection", "live");
  const pictures = async () => {
    const seen = new Set();
    for (let look = 0; look < 6; look++) {
      await page.clock.runFor(400);
      seen.add(await page.locator(".room canvas").evaluate((canvas) => canvas.toDataURL()));
    }
    return seen.size;
  };
  await expect.poll(pictures).toBeGreaterThan(3);
  await page.emulateMedia({ reducedMotion: "reduce" });
  await expect.poll(pictures).toBe(1);
});

test.describe(() => {
  test.use({ settings: SETTINGS });

  test("spend shows today against the cap, and each purpose by day", async ({ page, pagu, model, open }) => {
    await liveAMorning(pagu, model);
    await pagu.api("crabs/coral/pause", { on: true });
    await open("#/coral/spend");
    const { today } = await pagu.api("spend");
    await expect(page.locator(".gauge").first()).toHaveText(/^\$0\.\d+ of \$1\.00/);
    await expect(page.getByRole("progressbar").first()).toHaveAttribute("max", String(today.caps.usd));
    await expect(page.getByRole("row", { name: "Reflecting" }).getByRole("cell")).toHaveText(["1", "1.1K", "$0.0020"]);
    await expect(page.getByRole("img", { name: "Planning $0.0020" })).toBeVisible();
    await button(page, "Tokens").click();
    await expect(page.getByRole("img", { name: "Planning 1.1K" })).toBeVisible();
    await expect(page.locator(".chart li")).toHaveCount(14);

    const purposes = ["checking", "heartbeat", "monitor", "plan", "research", "routine", "search", "session", "summary", "think"];
    await page.route("**/api/spend?*", async (route) => {
      const spend = await pagu.api("spend");
      await route.fulfill({ json: { ...spend, history: purposes.map((purpose) => ({ ...spend.history[0], purpose })) } });
    });
    await page.reload();
    await expect(page.locator(".totals i")).toHaveCount(purposes.length);
    const colours = await page.locator(".totals i").evaluateAll((keys) => keys.map((key) => getComputedStyle(key).backgroundColor));
    expect(new Set(colours).size).toBe(purposes.length);
  });

  test("every panel is accessible and fits, on a desktop in the light and a phone in the dark", async ({ page, pagu, model, open }) => {
    await liveAMorning(pagu, model);
    await open();
    await pagu.api("crabs/coral/pause", { on: true });
    const panels = { feed: "li.plan", library: ".library", work: ".tree a", mind: ".memory", tasks: ".sections form", rhythm: ".rhythm", settings: ".sections form", spend: ".chart", reach: ".memory" };
    const tour = async () => {
      for (const [name, content] of Object.entries(panels)) {
        await page.evaluate((name) => (location.hash = `#/coral/${name}`), name);
        await expect(page.locator(`[data-panel=${name}] ${content}`).first()).toBeInViewport();
        await expectToFit(page);
        await expectAccessible(page);
      }
    };
    await tour();
    await button(page, "Use the dark theme").click();
    await page.setViewportSize(PHONE);
    await page.reload();
    await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
    await tour();

    await tab(page, "Library").click();
    await part(page, "Files").click();
    await page.getByRole("link", { name: "zones.md" }).click();
    await expect(page.getByRole("heading", { name: "Who lives where" })).toBeInViewport();
    await expectAccessible(page);
    await page.getByRole("link", { name: "All files" }).click();
    await expect(page.getByRole("link", { name: "zones.md" })).toBeVisible();
  });
});
