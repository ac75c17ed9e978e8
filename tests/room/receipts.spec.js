import { button, expect, expectAccessible, test } from "./fixtures.js";
import { call } from "./harness.js";

const SURVEY = `<meta charset="utf-8"><h1>How limpets find their way home</h1>
<p>The common limpet grazes at high water and returns before the rock dries. Of 1,248 marked animals, 94.6 per cent came
back to the same scar. They “follow their own trail”, and the longest trip was 1.6 m.</p>
<p>&lt;img src=x onerror=alert(1)&gt; ${"Weed and rock. ".repeat(40)} The last line.</p>`;

const report = (site) => `# How limpets get home 🐚

Of **1248** 🦀 marked animals, 94.6% came back ([survey](${site}/survey)). They "follow their own trail".[^1]
The longest trip was 6.1 m, says ${site}/survey. Their teeth are the strongest thing alive ([teeth](${site}/teeth)).
Limpets enjoy the rock ([survey](${site}/survey)). Some live for 16 years.

| | Longest trip | Source |
|---|---|---|
| | 1.6 m | [survey](${site}/survey) |

[^1]: ${site}/survey
`;

test("a report shows each citation's state and opens the stored passage", async ({ page, model, open }, info) => {
  const site = `http://${model.host}`;
  const write = (path, content) => call("write_file", { path, content });
  model.pages["/survey"] = SURVEY;
  model.say(call("web_fetch", { url: `${site}/survey` }), [write("homing.md", report(site)), write("hunch.md", "Crabs dream.")]);
  await open("#/coral/work");
  const files = page.getByRole("navigation", { name: "Files" });
  await files.getByRole("link", { name: "homing.md" }).click();
  const [tally, prose, receipt] = [page.getByRole("group", { name: "Citations" }), page.locator(".viewer .prose"), page.getByRole("complementary", { name: "Receipt" })];
  await expect(tally.locator("button.cite")).toHaveText(["3 verified", "1 misquoted", "1 unfetched", "1 unconfirmed", "1 uncited"]);
  await expect(tally).toContainText("3 of 7 claims verified");
  await expect(prose.locator(".cite")).toHaveText(["", "", "misquoted", "unfetched", "unconfirmed", "uncited", ""]);
  await expect(prose).toContainText(/survey\. misquoted\s+Their teeth/);
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath("report.png") });

  delete model.pages["/survey"];
  await prose.locator(".cite").first().click();
  await expect(receipt.locator("mark")).toContainText(["Of 1,248 marked animals, 94.6 per cent"]);
  await page.keyboard.press("Escape");
  await button(prose, `misquoted: ${site}/survey`).click();
  await expect(receipt).toContainText("The source does not hold 6.1 m.");
  await expect(receipt.locator("mark")).toContainText("the longest trip was 1.6 m");
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath("receipt.png"), animations: "disabled" });
  await button(receipt, "Show the whole stored text").click();
  await expect(receipt.locator(".plain")).toContainText(/<img src=x onerror.*The last line\./);
  await page.keyboard.press("Escape");
  await button(tally, "1 unfetched").click();
  await expect(receipt).toContainText("never fetched");
  await page.keyboard.press("Escape");

  model.say(write("homing.md", report(site).replace("6.1 m", "1.6 metres")));
  await expect(tally.locator("button.cite")).toHaveText(["4 verified", "1 unfetched", "1 unconfirmed", "1 uncited"]);
  await files.getByRole("link", { name: "hunch.md" }).click();
  await expect(tally).toContainText("unsourced");
});
