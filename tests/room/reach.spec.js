import { button, expect, expectAccessible, test } from "./fixtures.js";

// An address that cannot be parsed, so that the bot calls nobody.
test.use({ settings: { pace: "off", telegram_url: "nowhere" } });

test("a bot and a webhook are added and removed", async ({ page, open }) => {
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
  await expect(builds).toContainText("whsec_");
  await expectAccessible(page);

  await button(page, "Remove builds").click();
  await expect(builds).toHaveCount(0);
  await button(page, "Disconnect Telegram").click();
  await expect(telegram).toContainText("not connected");
});
