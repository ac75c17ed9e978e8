import fs from "node:fs";
import { button, expect, expectAccessible, slip, tab, test } from "./fixtures.js";

test.use({ settings: { pace: "off", reflect_at: "30" } });

test("a task becomes a session, then a report, and shows in the brief", async ({ page, model, open }) => {
  model.say("Twelve gulls so far.", "No terns yet.");
  await open("#/coral/tasks");
  for (const task of ["Count the gulls", "Count the clouds", "Count the terns"]) {
    await page.getByLabel("A task for Coral").fill(task);
    await button(page, "Add task").click();
    await expect(page.getByLabel("A task for Coral")).toHaveValue("");
  }
  const session = page.getByRole("article", { name: "Open task" });
  await expect(session).toContainText("Twelve gulls so far.");
  await button(page, "Drop task 2").click();
  await expect(button(page, "Drop task 2")).toHaveCount(0);
  await expectAccessible(page);

  await session.getByLabel("A lesson to keep (optional)").fill("Count at dusk");
  await button(session, "Mark as done").click();
  await expect(session).toContainText("Count the terns");
  await page.locator("summary", { hasText: "S-001 completed" }).click();
  await expect(page.getByRole("region", { name: "Queue" }).getByText("Count at dusk")).toBeVisible();
  await button(page, "evening").click();
  await expect(page.getByRole("region", { name: "Brief" })).toContainText(/evening brief[^]*Working on: Count the terns/);
  await button(page, "Send this regularly").click();
  await expect(page.locator(".toast")).toContainText("evening-brief");
});

test("a proposal shows its words and evidence, and accepting applies it", async ({ page, model, pagu, open }) => {
  const proposal = { kind: "orders", title: "Use metres", text: "Give heights in <b>metres</b>.", sources: [1, 2, 3] };
  const notes = ["Dover has six feet of tide.", "The owner prefers metric.", "I converted the table again."];
  await open("#/coral/tasks");
  for (const [number, note] of notes.entries()) {
    model.say(`${note} [importance: 10]`);
    if (number === 2) model.say(JSON.stringify({ insights: [], proposal }));
    pagu.put("coral", { [`note${number}.txt`]: note });
    await expect.poll(() => model.requests.length).toBeGreaterThan(number);
  }
  const card = page.getByRole("article", { name: "PROP-001" });
  await expect(card).toContainText(proposal.text);
  await card.getByText("Evidence").click();
  await expect(card.getByText(notes[1])).toBeVisible();
  await expectAccessible(page);
  await expect(tab(page, "Tasks 1 waiting")).toBeVisible();
  await slip(button(card, "Accept"));
  await expect(page.getByText("Decided")).toBeVisible();
  expect(fs.readFileSync(pagu.path("crabs", "coral", "OPERATOR.md"), "utf8")).toContain(proposal.text);

  const orders = page.getByRole("region", { name: "Standing orders" });
  await expect(orders).toContainText(proposal.text);
  await button(orders, "Edit the orders").click();
  await page.getByLabel("OPERATOR.md").fill("Write in German.");
  await button(page, "Save").click();
  await expect(orders.locator(".verbatim")).toHaveText("Write in German.");
  expect(fs.readFileSync(pagu.path("crabs", "coral", "OPERATOR.md"), "utf8")).toBe("Write in German.");
});
