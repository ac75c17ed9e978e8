import { defineConfig } from "@playwright/test";
import { launchOptions } from "./tests/room/harness.js";

export default defineConfig({
  testDir: "tests/room",
  testMatch: "*.spec.js",
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  // These only keep a broken test from hanging. No test depends on how fast the machine is.
  timeout: 300_000,
  expect: { timeout: 60_000 },
  use: { launchOptions: launchOptions(), viewport: { width: 1280, height: 800 }, locale: "en-GB", timezoneId: "UTC" },
});
