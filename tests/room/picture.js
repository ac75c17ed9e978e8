// Takes docs/room.png: the real page, with a scripted crab at work. It needs pngquant, which keeps the file small.

import { execFileSync } from "node:child_process";
import { chromium } from "@playwright/test";
import { call, launchOptions, Model, Pagu } from "./harness.js";
import { liveAMorning, PLAN, QUESTION, SETTINGS, stockTheWeb } from "./story.js";

// In this zone it is ten in the morning.
const west = ((new Date().getUTCHours() - 10 + 36) % 24) - 12;
const timezone = `Etc/GMT${west < 0 ? west : `+${west}`}`;
const model = await new Model().start();
const pagu = new Pagu(model, { ...SETTINGS, timezone });
const browser = await chromium.launch(launchOptions());
try {
  await liveAMorning(pagu, model);
  await pagu.api("crabs/coral/messages", { text: "What surprised you most so far?" });
  model.say(call("web_search", { query: "limpet homing" }), call("respond", { message: "That a limpet has an **address**. Shall I write it up?" }));
  await pagu.nth("coral", "said");
  stockTheWeb(model);
  model.answer = (prompt) => prompt.includes("Plan the research") && PLAN;
  await pagu.api("crabs/coral/projects", { question: QUESTION });
  await pagu.api("crabs/coral/messages", { text: "Yes, please!" });
  model.say("I will start with how they get home. [importance: 2]");
  await pagu.nth("coral", "progress", 4);
  pagu.hatch("Pebble", "--genome", "17".repeat(32));
  pagu.hatch("Old Salt", "--genome", "4e".repeat(32));

  // At this size the room is exactly three times its pixels.
  const page = await browser.newPage({ viewport: { width: 1340, height: 808 }, locale: "en-GB", timezoneId: timezone });
  await page.goto(pagu.link.href);
  await page.getByText("2 sources read").waitFor();
  // Time to walk to the desk.
  await page.waitForTimeout(6000);
  execFileSync("pngquant", ["--force", "--nofs", "--speed=1", "--output=docs/room.png", "-"], { input: await page.screenshot() });
} finally {
  await browser.close();
  await pagu.remove();
  model.stop();
}
