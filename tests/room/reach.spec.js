import { button, expect, expectAccessible, expectToFit, PHONE, test } from "./fixtures.js";

// An address that cannot be parsed, so that the bot calls nobody.
test.use({ settings: { pace: "off", telegram_url: "nowhere" } });

test("a bot and a webhook are added, explained, resumed and removed", async ({ page, pagu, model, open }) => {
  page.on("dialog", (dialog) => dialog.accept());
  await open("#/coral/reach");
  const telegram = page.getByRole("article", { name: "Telegram" });
  await telegram.getByLabel("The bot's token").fill("12345:not-a-real-token-at-all");
  await button(telegram, "Connect").click();
  await expect(telegram).toContainText(/Send [A-Z2-9]{6} to the bot/);
  await telegram.getByLabel("Quiet hours").fill("22-7");
  await button(telegram, "Set").click();
  await expect(telegram).toContainText("quiet 22:00-07:00");

  const incoming = page.getByRole("group").filter({ hasText: "Let a post wake the crab" });
  await incoming.getByText("Let a post wake the crab").click();
  await incoming.getByLabel("Name").fill("builds");
  await button(incoming, "Add").click();
  const builds = page.getByRole("article", { name: "builds" });
  await expect(builds).toContainText("/hooks/coral/builds");
  await expect(builds).toContainText("Give the address and the secret to the service");
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await button(builds, "Copy the secret").click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toMatch(/^whsec_\S{30,}$/);
  await pagu.run("webhook", "pause", "builds");
  await button(builds, "Resume").click();
  await expect(builds).toContainText("wakes the crab");
  expect(await pagu.api("crabs/coral/webhooks")).toMatchObject([{ stopped: false }]);
  await page.setViewportSize(PHONE);
  await pagu.api("crabs/coral/webhooks", { name: "long", url: `http://${model.host}/${"x".repeat(300)}`, events: ["hatched"] });
  await expect(button(page, "Remove long")).toBeVisible();
  await expectToFit(page);
  await expectAccessible(page);

  await button(page, "Remove builds").click();
  await expect(builds).toHaveCount(0);
  await button(page, "Disconnect Telegram").click();
  await expect(telegram).toContainText("not connected");
});
