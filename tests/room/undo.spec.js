import fs from "node:fs";
import { button, expect, expectAccessible, journal, slip, test } from "./fixtures.js";
import { call } from "./harness.js";

test.use({ settings: { pace: "off" } });

test("a cycle's diff is in the feed, and is taken back from there without the owner's later edit", async ({ page, pagu, model, open }, info) => {
  const file = (name) => pagu.path("crabs", "coral", "box", name);
  const before = "# Tides\n\nHigh water at six.\nLow water at noon.\n";
  pagu.hatch("Coral");
  pagu.put("coral", { "tides.md": before });
  model.say(
    [
      call("edit_file", { path: "tides.md", old: "at six", new: "at <b>seven</b>" }),
      call("execute", { command: "mkdir data; echo limpet,12 > data/counts.csv; echo 'Count again.' > todo.txt" }),
    ],
    "I mended the table.",
  );
  await pagu.start();
  await open();
  const row = journal(page).locator(".changed");
  await row.getByText("Changed 3 files").click();
  const diff = row.getByRole("group", { name: "Changes to tides.md" });
  await expect(diff.getByRole("deletion")).toHaveText("-High water at six.");
  await expect(diff.getByRole("insertion")).toHaveText("+High water at <b>seven</b>.");
  await expect(row).toContainText("data/counts.csv added · +1 −0");
  await expectAccessible(page);

  model.say("Noted.");
  pagu.put("coral", { "todo.txt": "Mine now.\n" });
  await pagu.nth("coral", "cycle_end", 2);
  await slip(button(row, "Undo"), () => expect(button(row, "Redo")).toBeVisible());
  await expect(journal(page)).toContainText("Left alone: todo.txt (it has changed since).");
  expect(fs.readFileSync(file("tides.md"), "utf8")).toBe(before);
  expect(fs.readFileSync(file("todo.txt"), "utf8")).toBe("Mine now.\n");
  expect(fs.existsSync(file("data"))).toBe(false);
  await page.screenshot({ path: info.outputPath("undo.png") });

  await page.reload();
  await expect(row).toContainText("taken back");
  await button(row, "Redo").click();
  await expect(button(row, "Undo")).toBeVisible();
  expect(fs.readFileSync(file("data/counts.csv"), "utf8")).toBe("limpet,12\n");
});
