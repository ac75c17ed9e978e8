// The page says what is so, and gives the owner a way out.

import fs from "node:fs";
import { button, expect, expectAccessible, expectToFit, journal, part, PHONE, setHidden, tab, test } from "./fixtures.js";
import { call } from "./harness.js";
import { QUESTION, stockTheWeb } from "./story.js";

test.use({ settings: { pace: "off", usd_per_day: null } });

test("at the cap the page says what waits, and the cap is raised there", async ({ page, pagu, model, open }) => {
  await pagu.run("config", "set", "usd_per_day", "0.0001");
  await open("#/coral/rhythm");
  await pagu.api("crabs/coral/jobs", { id: "review", schedule: "in 1s", action: { type: "prompt", text: "Review the week" } });
  const card = page.getByRole("listitem", { name: "review" });
  await expect(card).toContainText("held by the spending cap");
  await button(card, "History").click();
  await expect(card).not.toContainText(/finished|thinking/i);

  await tab(page, "Chat").click();
  await page.getByLabel("Message").fill("Are you there?");
  await button(page, "Send").click();
  await expect(page.locator(".composer")).toContainText(/Messages are kept, and read at .*0:00 or when you raise the cap/);
  await expect(page.locator("main")).not.toContainText("usd_per_day");
  model.say("Here I am.", "A good week.");
  await page.getByRole("link", { name: "Raise the cap" }).click();
  const cost = page.getByRole("region", { name: "Cost" });
  await cost.getByLabel("Dollars a day").fill("2");
  await button(cost, "Save").click();
  await expect(cost).toContainText("At most $2.00 a day");
  await tab(page, "Chat").click();
  await expect(journal(page)).toContainText("Here I am.");
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("research that the cap cut short leads to the cap", async ({ page, pagu, model, open }) => {
  stockTheWeb(model);
  await pagu.run("config", "set", "usd_per_day", "0.0001");
  await open();
  await pagu.api("crabs/coral/projects", { question: QUESTION });
  await page.getByRole("article").getByRole("link", { name: "See the cap" }).click();
  await expect(page.getByLabel("Dollars a day")).toHaveValue("0.0001");
});

test("a failure that repeats stands once in the feed", async ({ page, pagu, open }) => {
  pagu.env.PAGU_PROVIDER = "none";
  await open();
  await pagu.api("crabs/coral/messages", { text: "Hello" });
  await expect(async () => {
    await pagu.api("crabs/coral/retry", {});
    expect((await pagu.api("crabs/coral/events?limit=1000")).filter(({ type }) => type === "error").length).toBeGreaterThan(2);
  }).toPass();
  await pagu.api("crabs/coral/pause", { on: true });
  await expect(journal(page)).toContainText("You paused it.");
  await expect(journal(page).locator(".error")).toHaveText([/no model is set/]);
});

test("a model that hangs is said to, and is asked again", async ({ page, pagu, model, open }) => {
  await open();
  await pagu.api("crabs/coral/messages", { text: "Hello" });
  await expect.poll(() => model.requests.length).toBe(1);
  await expect(page.locator(".doing")).toHaveText("Thinking");
  // News from the server sets the page's clock right again.
  let minutes = 0;
  await expect(async () => {
    await page.clock.setSystemTime(Date.now() + (minutes += 2) * 60_000);
    await expect(page.getByRole("alert")).toContainText(/The model is not answering.*2 minutes/, { timeout: 5000 });
    await expect(page.locator(".doing")).toHaveText("Waiting for the model");
    await button(page, "Try again").click({ timeout: 5000 });
  }).toPass();
  await expect.poll(() => model.requests.length).toBe(2);
  model.say("Sorry, I was away.");
  await expect(journal(page)).toContainText("Sorry, I was away.");
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("a model that cannot see is offered no picture", async ({ page, pagu, open }) => {
  pagu.env.PAGU_MODEL = "deepseek-chat";
  await open();
  await expect(page.locator(".model")).toHaveText("deepseek-chat");
  await expect(button(page, "Snapshot")).toHaveCount(0);
});

test("an open report follows what other programs fetch and delete", async ({ page, pagu, model, open, foreseen }) => {
  foreseen.push(/404/);
  model.pages["/survey"] = "<p>Of 1,248 marked limpets, 94.6 per cent came back to the same scar.</p>";
  pagu.hatch("Coral");
  pagu.put("coral", { "homing.md": `Of 1,248 marked limpets, 94.6 per cent came back ([survey](http://${model.host}/survey)).` });
  await pagu.start();
  await open("#/coral/work/homing.md");
  await expect(page.locator(".prose .cite")).toHaveText("unfetched");
  await pagu.run("verify", "homing.md", "--crab", "coral", "--fetch");
  await expect(page.getByRole("group", { name: "Citations" })).toContainText("1 of 1 claim verified");
  fs.rmSync(pagu.path("crabs/coral/box/homing.md"));
  await expect(page.getByRole("article")).toContainText("This file is not in the box");
  await expect(page.getByRole("article")).not.toContainText("limpets");
});

test.describe(() => {
  test.use({ timezoneId: "America/New_York" });

  test("every time is in the owner's zone, in words, and a job is edited in place", async ({ page, pagu, open, foreseen }) => {
    foreseen.push(/400/);
    await open("#/coral/rhythm");
    await pagu.api("crabs/coral/jobs", { id: "tea", schedule: "0 8 * * 1-5", action: { type: "remind", text: "Tea" } });
    const [card, dialog] = [page.getByRole("listitem", { name: "tea" }), page.getByRole("dialog")];
    await expect(card).toContainText(/every weekday at 08:00 · next .*8:00/);
    await expect(page.locator(".rhythm")).toContainText("Times are in UTC, and this device is in America/New_York");
    await button(page, "Use America/New_York").click();
    await expect(page.locator(".aside-note")).toHaveCount(0);
    const hour = async (id) => {
      const { next } = (await pagu.api("crabs/coral/jobs")).find((job) => job.id === id);
      return new Date(next).toLocaleTimeString("en-GB", { timeZone: "America/New_York" });
    };
    await expect.poll(() => hour("tea")).toBe("08:00:00");

    await button(card, "Run now").click();
    await button(card, "Edit tea").click();
    await dialog.getByLabel("When").fill("every day at 4:30pm");
    await expect(dialog).toContainText(/every day at 16:30; next .*16:30/);
    await dialog.getByLabel("Of what").fill("Scones");
    await button(dialog, "Save").click();
    await expect(card).toContainText(/every day at 16:30[^]*Scones[^]*History/);
    expect(await hour("tea")).toBe("16:30:00");

    await pagu.api("crabs/coral/jobs", { id: "tides", schedule: "*/20 9-17 1,15 * *", action: { type: "remind", text: "Look" } });
    await button(page, "Edit tides").click();
    await dialog.getByLabel("When").fill((await dialog.getByLabel("When").inputValue()).replace("20", "30"));
    await button(dialog, "Save").click();
    await expect(page.getByRole("listitem", { name: "tides" })).toContainText("every 30 minutes");

    await part(page, "To do").click();
    await button(page, "morning").click();
    await button(page, "Send this regularly").click();
    await expect(page.getByRole("status")).toContainText("8:00");
    expect(await hour("morning-brief")).toBe("08:00:00");
  });

  test("the room's clock and daylight are the owner's too", async ({ page, open }) => {
    await page.clock.setFixedTime("2030-06-01T01:00:00-04:00");
    await open("#/coral/rhythm");
    await expect(page.locator(".room canvas")).toHaveAttribute("aria-label", /It is dawn/);
    await button(page, "Use America/New_York").click();
    await expect(page.locator(".room canvas")).toHaveAttribute("aria-label", /It is night/);
  });
});

test("another crab's question shows from anywhere, until it is read", async ({ page, pagu, model, open }) => {
  ["Coral", "Pebble"].forEach((name) => pagu.hatch(name));
  await pagu.start();
  await open("#/coral/settings");
  model.say(call("respond", { message: "Limpets or barnacles?" }));
  await pagu.api("crabs/pebble/messages", { text: "Study something" });
  await expect(page.getByRole("link", { name: "Pebble 1 waiting" })).toBeVisible();
  await button(page, "1 waiting for you").click();
  await expectAccessible(page);
  await page.getByRole("link", { name: "Pebble has a question for you" }).click();
  await expect(journal(page)).toContainText("Limpets or barnacles?");
  await expect(page.locator(".waiting, .badge")).toHaveCount(0);
});

test("on a phone, with six crabs and the model down, the feed and the current crab are in view", async ({ page, pagu, model, open }) => {
  ["Abalone", "Barnacle", "Coral", "Dulse", "Eelgrass", "Whelk"].forEach((name) => pagu.hatch(name));
  model.say(...Array(2).fill({ status: 401, message: `http://${model.host}/${"v1/".repeat(60)} does not know that key` }));
  await pagu.start();
  await pagu.api("crabs/whelk/messages", { text: "Hello" });
  await page.setViewportSize(PHONE);
  await open("#/whelk");
  await expect(page.getByRole("alert")).toContainText("does not know that key");
  await expect(page.getByRole("link", { name: "Whelk" })).toBeInViewport({ ratio: 0.95 });
  await expect(button(page, "Try again")).toBeInViewport();
  expect((await journal(page).boundingBox()).height).toBeGreaterThan(250);
  await expectToFit(page);
  await button(page, "Focus").click();
  await expect(button(page, "Focus")).toHaveAttribute("aria-pressed", "true");
  await page.setViewportSize({ width: 1400, height: 900 });
  await button(page, "Focus").hover();
  await expectAccessible(page);

  const sentences = await page.evaluate(async () => {
    const { messageOf } = await import("/lib/api.js");
    return ["http://x is down", "notes.md is gone", "pagu stopped", "there is none"].map(messageOf);
  });
  expect(sentences).toEqual(["http://x is down", "notes.md is gone", "pagu stopped", "There is none"]);
});

test("one error in an absence is one error", async ({ page, pagu, model, open }) => {
  await open();
  await expect(page.locator(".doing")).toHaveAttribute("data-connection", "live");
  await setHidden(page, true);
  model.say(...Array(2).fill({ status: 401, message: "Unknown key" }));
  await pagu.api("crabs/coral/messages", { text: "Hello" });
  await pagu.nth("coral", "error");
  await page.clock.setSystemTime(Date.now() + 3_600_000);
  await setHidden(page, false);
  await expect(page.getByRole("region", { name: "While you were away" })).toContainText("1 error since");
});

test("the theme's button follows the system", async ({ page, open }) => {
  await open();
  await expect(button(page, "Use the dark theme")).toBeVisible();
  // The page's polling would otherwise mend the button a little later.
  await setHidden(page, true);
  await page.emulateMedia({ colorScheme: "dark" });
  await button(page, "Use the light theme").click();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "light");
});

test("a scroll that ends after the feed has gone is no error", async ({ page, open }) => {
  await open();
  const feed = await journal(page).elementHandle();
  await tab(page, "Tasks").click();
  await expect(page.getByLabel("A task for Coral")).toBeVisible();
  const errors = await feed.evaluate((list) => {
    const errors = [];
    addEventListener("error", ({ message }) => errors.push(message));
    list.dispatchEvent(new Event("scroll"));
    return errors;
  });
  expect(errors).toEqual([]);
});
