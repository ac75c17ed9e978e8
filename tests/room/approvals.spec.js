import fs from "node:fs";
import { button, expect, expectAccessible, slip, tab, test } from "./fixtures.js";
import { call } from "./harness.js";

test.use({ settings: { pace: "off", ask_tools: "execute" } });

test("a request stays in view, shows the whole call, and is answered there", async ({ page, model, pagu, open }) => {
  const command = "echo '<b>41</b> crabs' | tee count.txt";
  model.say([call("execute", { command }), call("execute", { command: "touch other" })], "I have asked.", "There are 41.");
  await open("#/coral");
  pagu.put("coral", { "survey.txt": "Count the crabs." });
  const [first, second] = ["ASK-1", "ASK-2"].map((name) => page.getByRole("article", { name }));
  await expect(first).toContainText(command);
  await expect(page.locator(".feed")).toContainText("I have asked.");
  await expectAccessible(page);

  await button(second, "Refuse").click();
  await expect(second).toHaveCount(0);
  await button(first, "Approve once").click();
  await expect(page.locator(".feed")).toContainText(/ASK-2 is refused[^]*ASK-1 is approved[^]*There are 41/);
  await expect(page.getByRole("region", { name: "Waiting for your yes" })).toHaveCount(0);
  expect(["count.txt", "other"].map((name) => fs.existsSync(pagu.path("crabs", "coral", "box", name)))).toEqual([true, false]);
});

test("a second click does not approve the call that takes the first one's place", async ({ page, model, pagu, open }) => {
  model.say([call("execute", { command: "touch b.txt" }), call("execute", { command: "rm a.txt" })], "I have asked.", "Done.");
  await open("#/coral/library");
  pagu.put("coral", { "a.txt": "Keep me." });
  await button(page, "2 waiting for you").click();
  await page.getByRole("link", { name: "Coral asks your yes to 2 calls" }).click();
  await expect(page).toHaveTitle("(2) Coral · pagu");
  const first = page.getByRole("article", { name: "ASK-1" });
  await slip(button(first, "Approve once"), () => expect(first).toHaveCount(0));
  expect((await pagu.api("crabs/coral/approvals")).map(({ state }) => state)).toEqual(["pending", "approved"]);
  await button(page, "Refuse").click();
  await expect(page.getByRole("article")).toHaveCount(0);
  expect(fs.existsSync(pagu.path("crabs/coral/box/a.txt"))).toBe(true);
});

test("a job that waits for a yes says so, and after it is done, not failed", async ({ page, pagu, open }) => {
  await open("#/coral/rhythm");
  await pagu.api("crabs/coral/jobs", { id: "count", schedule: "@yearly", action: { type: "tool", tool: "execute", args: "echo 41 crabs" } });
  const card = page.getByRole("listitem", { name: "count" });
  await slip(button(card, "Run now"), () => expect(card).toContainText("waits for your yes"));
  await tab(page, "Chat 1 waiting").click();
  await expect(page.locator(".feed")).not.toContainText("failed");
  await button(page, "Approve once").click();
  await page.goBack();
  await button(card, "History").click();
  await expect(card.locator(".runs li")).toHaveText([/^done.*execute41 crabs$/]);

  await button(card, "Run now").click();
  await expect(card).toContainText("waits for your yes");
  await pagu.api("crabs/coral/approvals/ASK-2/refuse", {});
  await expect(card.locator(".runs li").first()).toContainText("ASK-2 was refused");
});
