// How long the room takes to open on a crab with 100,000 events, its library on 1,000 reports, and a report of 300
// citations: node bench/room.js
// Each run has a fresh browser profile, so nothing is cached. PAGU_TEST_BINARY names the binary.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { chromium } from "@playwright/test";
import { launchOptions, Model, Pagu } from "../tests/room/harness.js";
import { researchLimpets } from "../tests/room/story.js";

const [EVENTS, REPORTS, CITATIONS, SOURCES] = [100_000, 1000, 300, 30];
const RUNS = Number(process.env.RUNS ?? 9);

/** Repeats a real piece of research until the journal and the library are long enough. */
const LENGTHEN = `
import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db:
    while missing := ${EVENTS} - db.execute("SELECT count(*) FROM events").fetchone()[0]:
        db.execute("INSERT INTO events (at, type, data) SELECT at, type, data FROM events WHERE seq > 1 LIMIT ?", [missing])
    for number in range(2, ${REPORTS} + 1):
        copy = "SELECT ?1, ?2, json_set(data, '$.id', 'P' || ?1, '$.report', ?2) FROM projects WHERE number = 1"
        db.execute("INSERT INTO projects (number, report, data) " + copy, [number, f"research/copy-{number}.md"])
`;

/** Runs in the page: the time from the start of its loading until `selector` finds `count` things. */
function timeOpening([selector, count]) {
  const look = (done) => requestAnimationFrame(() => (document.querySelectorAll(selector).length >= count ? done(performance.now()) : look(done)));
  window.opened = new Promise(look);
}

const model = await new Model().start();
const pagu = new Pagu(model, { pace: "off" });
const browser = await chromium.launch(launchOptions());
const system = await browser.newBrowserCDPSession();

/** The CPU seconds of pagu and of each of the browser's processes. A busy machine stretches these far less than the wall time. */
async function cpuTimes() {
  const { processInfo } = await system.send("SystemInfo.getProcessInfo");
  const [user, kernel] = fs.readFileSync(`/proc/${pagu.child.pid}/stat`, "utf8").split(" ").slice(13, 15).map(Number);
  return new Map([...processInfo.map(({ id, cpuTime }) => [id, cpuTime]), ["pagu", (user + kernel) / 100]]);
}

function summary(times) {
  const sorted = times.map(Math.round).sort((a, b) => a - b);
  return `${sorted[RUNS >> 1]} ms (${sorted[0]} to ${sorted.at(-1)})`;
}

/** Opens `hash` by the printed link, or with `from` by going there from that place in the open page. */
async function measure(name, hash, wanted, from) {
  const [wall, inBrowser, inPagu] = [[], [], []];
  for (let run = 0; run < RUNS; run++) {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, reducedMotion: from && "reduce" });
    await page.addInitScript(timeOpening, wanted);
    if (from) await page.goto(`${pagu.link}${from}`);
    // A new profile is busy for a while with starting up, which is no part of opening a page.
    await page.waitForTimeout(3000);
    const before = await cpuTimes();
    const began = from ? await page.evaluate((hash) => ((location.hash = hash), performance.now()), hash) : (await page.goto(`${pagu.link}${hash}`), 0);
    wall.push((await page.evaluate(() => window.opened)) - began);
    const used = [...(await cpuTimes())].map(([id, time]) => 1000 * (time - (before.get(id) ?? 0)));
    inPagu.push(used.pop());
    inBrowser.push(used.reduce((sum, time) => sum + time));
    await page.close();
  }
  console.log(`${name}: ${summary(wall)}. CPU in the browser ${summary(inBrowser)}, in pagu ${summary(inPagu)}`);
}

/** A report whose every sentence cites one of the pages that it puts on the web. */
function longReport() {
  const facts = Array.from({ length: CITATIONS }, (_, number) => `Station ${number + 1} counted ${1000 + number * 7} limpets on its northern ledge`);
  const filler = "<p>The shore is walked at low water, and each ledge is searched by hand from the weed upwards.</p>".repeat(10);
  facts.forEach((fact, number) => (model.pages[`/survey${number % SOURCES}`] = `${model.pages[`/survey${number % SOURCES}`] ?? ""}<p>${fact}.</p>${filler}`));
  const cited = (fact, number) => `${number % 20 ? "" : `\n\n## Part ${number / 20 + 1}`}${number % 4 ? " " : "\n\n"}${fact} [[1]](http://${model.host}/survey${number % SOURCES}).`;
  return `# A long survey${facts.map(cited).join("")}\n`;
}

try {
  const { report } = await researchLimpets(pagu, model);
  await pagu.api("crabs/coral/pause", { on: true });
  await pagu.stop();
  const text = fs.readFileSync(pagu.path("crabs/coral/box", report));
  const copies = Array.from({ length: REPORTS - 1 }, (_, index) => [`research/copy-${index + 2}.md`, text]);
  pagu.put("coral", { ...Object.fromEntries(copies), "research/long.md": longReport() });
  await pagu.run("verify", "research/long.md", "--crab", "coral", "--fetch");
  execFileSync("python3", ["-c", LENGTHEN, pagu.path("crabs/coral/state.db")]);
  await pagu.start();
  const long = "#/coral/library/research/long.md";
  console.log(`Medians of ${RUNS} runs`);
  await measure(`The room, ${EVENTS} events`, "#/coral/feed", [".feed [data-seq]", 1]);
  await measure(`The library, ${REPORTS} reports`, "#/coral/library", [".shelf .chip.sound", 30], "#/coral/feed");
  await measure(`A report's text, ${CITATIONS} citations`, long, [".prose sup", CITATIONS], "#/coral/library");
  await measure("The same with every badge", long, [".prose .cite", CITATIONS], "#/coral/library");
} finally {
  await browser.close();
  await pagu.remove();
  model.stop();
}
