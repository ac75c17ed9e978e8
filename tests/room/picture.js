// Takes docs/room.png: the real page, with a scripted crab at work. It needs pngquant, which keeps the file small.

import { execFileSync } from "node:child_process";
import { chromium } from "@playwright/test";
import { call, launchOptions, Model, Pagu } from "./harness.js";
import { liveAMorning, SETTINGS } from "./story.js";

const model = await new Model().start();
const pagu = new Pagu(model, SETTINGS);
const browser = await chromium.launch(launchOptions());
try {
  await liveAMorning(pagu, model);
  await pagu.api("crabs/coral/messages", { text: "What surprised you most so far?" });
  model.say(call("web_search", { query: "limpet homing" }), call("respond", { message: "That a limpet has an **address**. Shall I write it up?" }));
  await pagu.nth("coral", "said");
  await pagu.api("crabs/coral/messages", { text: "Yes, please!" });
  model.say(call("write_file", { path: "notes/homing.md", content: "# How a limpet gets home" }));
  await pagu.nth("coral", "wrote", 6);
  pagu.hatch("Pebble", "--genome", "17".repeat(32));
  pagu.hatch("Old Salt", "--genome", "4e".repeat(32));

  // At this size the room is exactly three times its pixels, and in this zone it is ten in the morning.
  const west = ((new Date().getUTCHours() - 10 + 36) % 24) - 12;
  const timezoneId = `Etc/GMT${west < 0 ? west : `+${west}`}`;
  const page = await browser.newPage({ viewport: { width: 1340, height: 808 }, locale: "en-GB", timezoneId });
  await page.goto(pagu.link.href);
  await page.getByText("Writing notes/homing.md").waitFor();
  // Time to walk to the desk.
  await page.waitForTimeout(6000);
  execFileSync("pngquant", ["--force", "--nofs", "--speed=1", "--output=docs/room.png", "-"], { input: await page.screenshot() });
} finally {
  await browser.close();
  await pagu.remove();
  model.stop();
}
