import { test as base, expect } from "@playwright/test";
import axe from "axe-core";
import { Model, Pagu } from "./harness.js";

export { expect };

/** Every test fails on a console error, an uncaught exception, or a request to anything but pagu. */
export const test = base.extend({
  settings: [{}, { option: true }],
  // eslint-disable-next-line no-empty-pattern
  model: async ({}, use) => {
    const model = await new Model().start();
    await use(model);
    model.stop();
  },
  pagu: async ({ model, settings }, use) => {
    const pagu = new Pagu(model, settings);
    await use(pagu);
    await pagu.remove();
  },
  /** Patterns of the console errors that a test brings about on purpose. */
  // eslint-disable-next-line no-empty-pattern
  foreseen: ({}, use) => use([]),
  page: async ({ page, pagu, foreseen }, use) => {
    const faults = [];
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("request", (request) => new URL(request.url()).host === pagu.link.host || faults.push(request.url()));
    await use(page);
    await page.close();
    expect(faults.filter((fault) => !foreseen.some((pattern) => pattern.test(fault)))).toEqual([]);
  },
  /** Signs in by the printed link, and hatches and starts Coral unless the test has started pagu itself. */
  open: ({ page, pagu }, use) =>
    use(async (hash = "") => {
      if (!pagu.link) {
        pagu.hatch("Coral");
        await pagu.start();
      }
      await page.goto(`${pagu.link}${hash}`);
    }),
});

export async function expectAccessible(page) {
  await page.evaluate(`window.axe || (() => { ${axe.source} })(), null`);
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))).toEqual([]);
}

/** Playwright keeps every page visible, so this tells the page otherwise. */
export function setHidden(page, hidden) {
  return page.evaluate((hidden) => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const tab = (page, name) => page.getByRole("navigation", { name: "Panels" }).getByRole("link", { name });
export const part = (page, name) => page.locator("nav.parts").getByRole("link", { name });
export const journal = (page) => page.getByRole("group", { name: "Journal" });

/** Two clicks on one spot, the second after the page has had time to put something else there. */
export async function slip(target, between = () => {}) {
  await target.scrollIntoViewIfNeeded();
  const [{ x, y, width, height }, page] = [await target.boundingBox(), target.page()];
  // The page's clock stands still, so the second click is as early on a slow machine as on a fast one.
  await page.evaluate(() => (performance.now = ((now) => () => now)(performance.now())));
  await page.mouse.click(x + width / 2, y + height / 2);
  await between();
  await page.waitForTimeout(180);
  await page.mouse.click(x + width / 2, y + height / 2);
  await page.evaluate(() => delete performance.now);
  await page.waitForTimeout(300);
  await aimAnew(page);
}

/** A pointer that has left the spot of its last click means its next one. */
export const aimAnew = (page) => page.mouse.move(0, 0);

/** Reaches a control as a keyboard does, which `press` and `focus` do not prove. */
export async function tabTo(target, most = 40) {
  await expect(target).toBeVisible();
  const isReached = () => target.evaluate((element) => element === document.activeElement);
  for (let presses = 0; presses < most && !(await isReached()); presses++) await target.page().keyboard.press("Tab");
  expect(await isReached(), `${target} within ${most} presses of Tab`).toBe(true);
}

export const PHONE = { width: 360, height: 740 };

export async function expectToFit(page) {
  const outside = await page.evaluate(() => {
    const controls = [...document.querySelectorAll("main :is(button, a, input, select, textarea), dialog button, header > button")];
    const shown = controls.filter((control) => control.checkVisibility() && !control.closest(".table"));
    return shown.filter((control) => control.getBoundingClientRect().right > innerWidth).map((control) => control.outerHTML);
  });
  expect([outside, await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)]).toEqual([[], 0]);
}
