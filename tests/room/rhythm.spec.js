import { button, expect, expectAccessible, journal, part, tab, test } from "./fixtures.js";
import { call } from "./harness.js";

test.use({ settings: { pace: "off", active_hours: "off" } });

test("jobs, the heartbeat, monitors and workflows are kept from the page", async ({ page, pagu, model, open, foreseen }) => {
  foreseen.push(/40[04]/);
  await open();
  await tab(page, "Tasks").click();
  await part(page, "Schedule").click();
  const dialog = page.getByRole("dialog");
  const card = (name) => page.getByRole("listitem", { name, exact: true });

  await button(page, "Add a workflow").click();
  await button(dialog, "Save").click();
  await button(card("double"), "Run").click();
  await dialog.getByLabel("Arguments").fill("20 + 1");
  await button(dialog, "Run").click();
  await expect(card("double").locator("pre")).toHaveText("42");

  await button(page, "Add a job").click();
  await dialog.getByLabel("When").fill("soon");
  await dialog.getByRole("combobox", { name: "What" }).selectOption("tool");
  await dialog.getByLabel("Which tool").fill("read_file");
  await dialog.getByLabel("Arguments").fill("tides.csv");
  await dialog.getByLabel("Name").fill("tides");
  await button(dialog, "Save").click();
  await expect(dialog.getByRole("alert")).toContainText("soon");
  await expectAccessible(page);
  await dialog.getByLabel("When").fill("30 7 1 1 *");
  await button(dialog, "Save").click();
  await button(card("tides"), "Run now").click();
  await button(card("tides"), "The last run failed").click();
  await expect(card("tides")).toContainText("no such file");

  model.say(call("use_tool", { tool: "schedule", arguments: { when: "@weekly", prompt: "Review the week" } }));
  model.say("I have asked you.");
  await pagu.api("crabs/coral/messages", { text: "Review every week" });
  await expect(card("job-2")).toContainText("waits for your yes");

  await pagu.nth("coral", "cycle_end");
  model.say("1: The pump is off.");
  await button(page, "Edit the checklist").click();
  await dialog.getByRole("textbox").fill("- Is the pump on?");
  await button(dialog, "Save").click();
  await expect(page.locator(".rhythm")).toContainText("The pump is off.");

  await button(page, "Add a monitor").click();
  await dialog.getByLabel("Name").fill("log");
  await dialog.getByLabel("Command").fill("true");
  await button(dialog, "Save").click();
  await expect(dialog).toHaveCount(0);
  await expect(card("log")).toContainText("nothing heard yet");
  await expectAccessible(page);

  await button(card("job-2"), "Approve").click();
  await expect(card("job-2")).toContainText("next");
  page.once("dialog", (question) => question.accept());
  await button(page, "Remove tides").click();
  await expect(card("tides")).toHaveCount(0);
  await tab(page, "Chat").click();
  await expect(journal(page)).toContainText("The job tides failed");
});
