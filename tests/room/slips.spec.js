// Nothing is done twice, and no words are lost, by a slip of the hand.

import fs from "node:fs";
import { aimAnew, button, expect, journal, part, slip, tab, test } from "./fixtures.js";

test.use({ settings: { pace: "off" } });

const crabLink = (page, name) => page.getByRole("navigation", { name: "Crabs" }).getByRole("link", { name });

test("a task is added once and closed once, says that it waits, and can be cancelled at work", async ({ page, pagu, model, open }) => {
  model.say("Which gulls do you mean?");
  await open("#/coral/tasks");
  const sessions = async () => (await pagu.api("crabs/coral/sessions")).sessions.map(({ summary }) => summary.split(" (")[0]);
  await page.getByLabel("A task for Coral").fill("Count the gulls");
  await button(page, "Add task").dblclick();
  const task = page.getByRole("article", { name: "Open task" });
  await expect(task).toContainText(/Waits for you[^]*Which gulls do you mean/);
  expect((await pagu.api("crabs/coral/sessions")).queued).toEqual([]);

  await pagu.api("crabs/coral/tasks", { text: "Count the terns" });
  await slip(button(task, "Mark as done"), () => expect(task).toContainText("Count the terns"));
  await expect(pagu.api("crabs/coral/sessions/close?session=S-001", {})).rejects.toThrow("S-001 is not the open session");
  expect(await sessions()).toEqual(["S-002 open", "S-001 completed"]);

  await expect.poll(() => model.requests.length).toBe(2);
  await expect(task).toContainText("In hand");
  await button(task, "Cancel task").click();
  expect((await pagu.nth("coral", "cycle_end", 2)).stopped).toBe(true);
  expect(await sessions()).toEqual(["S-002 cancelled", "S-001 completed"]);
});

test("a second click does not accept the proposal that takes the first one's place", async ({ page, pagu, open }) => {
  await open("#/coral/tasks");
  const evidence = ["Monday", "Tuesday", "Friday"].map((day) => `--evidence=The owner asked on ${day}.`);
  for (const unit of ["metres", "litres"]) await pagu.run("proposal", "add", ...evidence, `Use ${unit}`, `Measure in ${unit}.`);
  await expect(button(page, "Accept")).toHaveCount(2);
  await slip(button(page, "Accept").first(), () => expect(button(page, "Accept")).toHaveCount(1));
  const orders = fs.readFileSync(pagu.path("crabs/coral/OPERATOR.md"), "utf8");
  expect([orders.includes("metres"), orders.includes("litres")]).toEqual([true, false]);
});

test("drafts outlast another crab, another tab, a click outside and a reload", async ({ page, pagu, open }) => {
  ["Coral", "Pebble"].forEach((name) => pagu.hatch(name));
  await pagu.start();
  await open("#/coral");
  await page.getByLabel("Message").fill("half a thought");
  await crabLink(page, "Pebble").click();
  await expect(page.getByLabel("Message")).toHaveValue("");
  await crabLink(page, "Coral").click();
  await tab(page, "Tasks").click();
  await page.getByLabel("A task for Coral").fill("half a task");
  await part(page, "Schedule").click();
  await slip(button(page, "Add a job"));
  await page.getByLabel("Of what").fill("half a job");
  await page.mouse.click(5, 5);
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await tab(page, "Settings").click();
  await page.getByLabel("Brave key").fill("half-a-secret");

  await page.reload();
  await expect(page.getByLabel("Brave key")).toHaveValue("");
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain("half-a-secret");
  await tab(page, "Chat").click();
  await expect(page.getByLabel("Message")).toHaveValue("half a thought");
  await tab(page, "Tasks").click();
  await expect(page.getByLabel("A task for Coral")).toHaveValue("half a task");
  await part(page, "Schedule").click();
  await button(page, "Add a job").click();
  await expect(page.getByLabel("Of what")).toHaveValue("half a job");
  await button(page, "Discard changes").click();
  await expect(page.getByLabel("Of what")).toHaveValue("");
});

test("a message that fails after the owner has moved on, or is cut off by a reload, comes back", async ({ page, open, foreseen }) => {
  foreseen.push(/ERR_FAILED/);
  await open();
  const held = [];
  await page.route("**/messages", (route) => void held.push(route));
  await page.getByLabel("Message").fill("do not lose me");
  await button(page, "Send").click();
  await tab(page, "Tasks").click();
  await expect(page.getByLabel("A task for Coral")).toBeVisible();
  await held[0].abort();
  await expect(page.getByRole("status")).toContainText("Your message to Coral was not sent, and is back in its box. pagu does not answer");
  await button(page, "Focus").click();
  await expect(page.getByRole("status"), "an error goes with the next success").toBeEmpty();

  await tab(page, "Chat").click();
  await expect(page.getByLabel("Message")).toHaveValue("do not lose me");
  await button(page, "Send").click();
  await expect.poll(() => held.length).toBe(2);
  expect(held[1].request().postDataJSON()).toEqual(held[0].request().postDataJSON());
  await page.reload();
  await page.unrouteAll();
  await expect(page.getByLabel("Message")).toHaveValue("do not lose me");
  await button(page, "Send").click();
  await expect(journal(page).getByText("do not lose me")).toHaveCount(1);
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("the page stays with its crab, and says when an address names none", async ({ page, pagu, open }) => {
  await open();
  await page.getByLabel("Message").fill("for Coral");
  pagu.hatch("Abalone");
  await expect(crabLink(page, "Abalone")).toBeVisible();
  await expect(page.getByRole("heading", { name: "Coral" })).toBeVisible();
  await expect(page.getByLabel("Message")).toHaveValue("for Coral");

  await page.goto(`${pagu.link.origin}/#/korral/tasks`);
  await expect(page.getByRole("heading")).toHaveText("There is no crab “korral”");
  await page.getByRole("link", { name: "Go to the room" }).click();
  await expect(page.getByRole("heading", { name: "Coral" })).toBeVisible();
});

test("a name that is taken overwrites nothing, and renaming leaves one", async ({ page, pagu, open, foreseen }) => {
  foreseen.push(/400/);
  await open("#/coral/rhythm");
  await pagu.api("crabs/coral/monitors", { name: "log", command: "echo mine" });
  await pagu.api("crabs/coral/workflows", { name: "double", steps: [{ tool: "math", args: "1" }] });
  await pagu.api("crabs/coral/pause", { on: true });
  const dialog = page.getByRole("dialog");
  await button(page, "Add a monitor").click();
  await dialog.getByLabel("Name").fill("log");
  await dialog.getByLabel("Command").fill("echo other");
  await button(dialog, "Save").click();
  await expect(dialog.getByRole("alert")).toContainText("There is already a monitor log");
  await page.keyboard.press("Escape");
  await button(page, "Add a workflow").click();
  await button(dialog, "Save").click();
  await expect(dialog.getByRole("alert")).toContainText("There is already a workflow double");
  await page.keyboard.press("Escape");

  await aimAnew(page);
  await button(page, "Edit double").click();
  await dialog.getByRole("textbox").fill((await dialog.getByRole("textbox").inputValue()).replace("double", "twice"));
  await button(dialog, "Save").click();
  await expect(button(page, "Edit twice")).toBeVisible();
  expect(await pagu.api("crabs/coral/workflows")).toMatchObject([{ name: "twice", steps: [{ args: "1" }] }]);
  expect(await pagu.api("crabs/coral/monitors")).toMatchObject([{ command: "echo mine" }]);
});

test("an upload shows its progress, and giving the file again makes no copy", async ({ page, pagu, open }) => {
  await open();
  const give = (content) => page.locator("input[type=file]").setInputFiles({ name: "cut.csv", mimeType: "text/csv", buffer: Buffer.from(content) });
  const network = await page.context().newCDPSession(page);
  const limit = (uploadThroughput) => network.send("Network.emulateNetworkConditions", { offline: false, latency: 0, downloadThroughput: -1, uploadThroughput });
  const [rows, given] = ["1,2\n".repeat(500_000), () => fs.readdirSync(pagu.path("crabs/coral/box/raw"))];
  await network.send("Network.enable");
  await limit(20_000);
  await give(rows);
  await expect.poll(() => page.getByRole("progressbar", { name: "Sending cut.csv" }).evaluate((bar) => bar.value > 0 && bar.value < 1)).toBe(true);
  await limit(-1);
  for (const content of [rows, "3,4\n"]) {
    await expect(page.getByRole("status")).toHaveText("Coral has cut.csv.");
    expect(given()).toEqual(["cut.csv"]);
    await page.getByRole("status").getByRole("button").click();
    await give(content);
  }
  await expect.poll(given).toEqual(["cut-2.csv", "cut.csv"]);
});
