import fs from "node:fs";
import { button, expect, expectAccessible, journal, tab, test } from "./fixtures.js";
import { call } from "./harness.js";

const lastRequest = (model) => JSON.stringify(model.requests.at(-1) ?? "");

test.use({ settings: { pace: "off" } });

test("an answer inside the countdown is the tool's result", async ({ page, model, open }) => {
  await open();
  const box = page.getByLabel("Message");
  await box.fill("Hello,");
  await box.press("Shift+Enter");
  await box.pressSequentially("Coral");
  await box.press("Enter");
  await expect(page.locator("li.message")).toHaveText("You: Hello,\nCoral");
  await tab(page, "Library").click();
  await expect(page.getByLabel("Search the library")).toBeVisible();
  model.say(call("respond", { message: "Shall I look at *limpets*?" }));
  await tab(page, "Chat 1 waiting").click();
  await expect(page.locator("li.said em")).toHaveText("limpets");
  const seconds = async () => parseInt(await page.getByRole("timer").locator("b").textContent());
  const first = await seconds();
  expect(first).toBeLessThanOrEqual(600);
  await expect.poll(seconds).toBeLessThan(first);
  await expectAccessible(page);

  await box.fill("Yes please");
  await box.press("Enter");
  await expect(page.getByRole("timer")).toHaveCount(0);
  await expect.poll(() => model.requests[1]?.messages.at(-1)).toMatchObject({ role: "tool", content: expect.stringContaining("Yes please") });
});

test("a late answer is simply the next message", async ({ page, pagu, model, open }) => {
  pagu.env.PAGU_REPLY_WINDOW = "200ms";
  model.say(call("respond", { message: "Limpets or barnacles?" }), "No answer, so I will wait.");
  await open();
  await pagu.api("crabs/coral/messages", { text: "Hello" });
  await expect(journal(page)).toContainText("No answer, so I will wait.");
  await expect(page.getByRole("timer")).toHaveCount(0);
  await page.getByLabel("Message").fill("Barnacles, please");
  await button(page, "Send").click();
  await expect.poll(() => model.requests[2]?.messages.at(-1)).toMatchObject({ role: "user", content: expect.stringContaining("Barnacles, please") });
});

test("files are given by picking or dropping, and one over the limit is refused", async ({ page, pagu, model, open }) => {
  await open();
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Give a file").click()]);
  await chooser.setFiles({ name: "tide table #1.txt", mimeType: "text/plain", buffer: Buffer.from("High water 06:12") });
  await expect.poll(() => lastRequest(model)).toContain("High water 06:12");
  await journal(page).getByRole("link", { name: "raw/tide table #1.txt" }).click();
  await expect(page.getByRole("article")).toContainText("High water 06:12");

  const drag = (name, size) =>
    page.evaluateHandle(([name, size]) => {
      const data = new DataTransfer();
      data.items.add(new File([new Uint8Array(size).fill(120)], name));
      return data;
    }, [name, size]);
  const dataTransfer = await drag("dropped.txt", 3);
  await page.dispatchEvent(".room", "dragover", { dataTransfer });
  await expect(page.getByText("Drop to give it to Coral")).toBeVisible();
  await page.dispatchEvent(".room", "drop", { dataTransfer });
  await expect(page.getByRole("status")).toHaveText("Coral has dropped.txt.");
  expect(fs.readFileSync(pagu.path("crabs/coral/box/raw/dropped.txt"), "utf8")).toBe("xxx");

  await page.dispatchEvent(".room", "drop", { dataTransfer: await drag("film.mov", 33 * 2 ** 20) });
  await expect(page.getByRole("status")).toHaveText("film.mov was not given. It is 33.0 MiB and the limit is 32.0 MiB.");
});

test("pause, snapshot, focus and resume work from the keyboard alone", async ({ page, pagu, model, open }) => {
  pagu.env.PAGU_PACE = "0s";
  await open();
  await expect.poll(() => model.requests.length).toBe(1);
  const tabTo = async (target, key = "Tab") => {
    for (let presses = 0; presses < 30; presses++) {
      if (await target.evaluate((element) => element === document.activeElement)) return;
      await page.keyboard.press(key);
    }
    throw new Error(`the keyboard cannot reach ${target}`);
  };
  await tabTo(button(page, "Focus"));
  await page.keyboard.press("Space");
  await expect(button(page, "Focus")).toHaveAttribute("aria-pressed", "true");
  await tabTo(button(page, "Pause"));
  await page.keyboard.press("Enter");
  await expect(page.locator(".doing")).toHaveText("Paused");
  await tabTo(button(page, "Snapshot"));
  await page.keyboard.press("Enter");
  await expect(page.getByRole("status")).toContainText("will see this picture");
  expect(await pagu.api("crabs/coral")).toMatchObject({ paused: true, focus_mode: true, cycles: 1 });

  await tabTo(button(page, "Resume"), "Shift+Tab");
  await page.keyboard.press("Enter");
  await expect.poll(() => model.requests.length).toBe(2);
  model.say("One last thought.");
  expect((await pagu.nth("coral", "thought")).text).toBe("One last thought.");
  await expect.poll(() => lastRequest(model)).toContain("data:image/png;base64,iVBOR");
  expect((await pagu.nth("coral", "cycle_start", 2)).trigger).toBe("focus");

  await tabTo(page.getByLabel("Message"));
  await page.keyboard.type("typed\n");
  await expect(page.locator("li.message")).toContainText("typed");
});
