// How long the room takes to open on a crab with 100,000 events: node bench/room.js
// Each run has a fresh browser profile, so nothing is cached. PAGU_TEST_BINARY names the binary.

import { execFileSync } from "node:child_process";
import { chromium } from "@playwright/test";
import { launchOptions, Model, Pagu } from "../tests/room/harness.js";
import { liveAMorning, SETTINGS } from "../tests/room/story.js";

const EVENTS = 100_000;
const RUNS = 9;

/** Repeats a real morning's events until the journal is long enough. */
const LENGTHEN = `
import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db:
    while missing := ${EVENTS} - db.execute("SELECT count(*) FROM events").fetchone()[0]:
        db.execute("INSERT INTO events (at, type, data) SELECT at, type, data FROM events WHERE seq > 1 LIMIT ?", [missing])
`;

/** Runs in the page: the time from the click on the link until the feed and the room are both on screen. */
function timeOpening() {
  /** @param {(ms: number) => void} done */
  const look = (done) => {
    const ready = document.querySelector(".feed [data-seq]") && document.querySelector(".room canvas")?.width > 256;
    requestAnimationFrame(() => (ready ? done(performance.now()) : look(done)));
  };
  window.opened = new Promise(look);
}

const model = await new Model().start();
const pagu = new Pagu(model, SETTINGS);
const browser = await chromium.launch(launchOptions());
const system = await browser.newBrowserCDPSession();

/** The CPU seconds of each of the browser's processes. A busy machine stretches these far less than the wall time. */
async function cpuTimes() {
  const { processInfo } = await system.send("SystemInfo.getProcessInfo");
  return new Map(processInfo.map(({ id, cpuTime }) => [id, cpuTime]));
}

/** @param {number[]} times @returns {string} */
function summary(times) {
  const sorted = times.map(Math.round).sort((a, b) => a - b);
  return `median ${sorted[RUNS >> 1]} ms (${sorted[0]} to ${sorted.at(-1)})`;
}

try {
  await liveAMorning(pagu, model);
  await pagu.stop();
  execFileSync("python3", ["-c", LENGTHEN, pagu.path("crabs/coral/state.db")]);
  await pagu.start();
  const [wall, cpu] = [[], []];
  for (let run = 0; run < RUNS; run++) {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await page.addInitScript(timeOpening);
    // A new profile is busy for a while with starting up, which is no part of opening a page.
    await page.waitForTimeout(2000);
    const before = await cpuTimes();
    await page.goto(pagu.link.href);
    wall.push(await page.evaluate(() => window.opened));
    cpu.push([...(await cpuTimes())].reduce((sum, [id, time]) => sum + 1000 * (time - (before.get(id) ?? 0)), 0));
    await page.close();
  }
  const { last_seq: events } = await pagu.api("crabs/coral");
  console.log(`${events} events, ${RUNS} runs. Until it shows: ${summary(wall)}. Browser CPU: ${summary(cpu)}`);
} finally {
  await browser.close();
  await pagu.remove();
  model.stop();
}
