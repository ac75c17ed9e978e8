// The real binary in a scratch home, and a scripted model on loopback for it to think with.

import { execFile, execFileSync, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const BINARY = path.resolve(process.env.PAGU_TEST_BINARY ?? "target/debug/pagu");

export function launchOptions() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = process.env.PATH.split(path.delimiter).flatMap((folder) => names.map((name) => path.join(folder, name)));
  const executablePath = process.env.PAGU_TEST_CHROMIUM ?? onPath.find((file) => fs.existsSync(file));
  if (!executablePath) throw new Error("These tests need Chromium on PATH, or its path in PAGU_TEST_CHROMIUM.");
  // With no name that resolves, the browser can reach nothing but the tests' own servers.
  const offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"];
  return { executablePath, args: [...offline, "--disable-background-networking", "--disable-gpu"] };
}

export const call = (name, args) => ({ name, args });

/**
 * A Chat Completions server, and a search engine with given results. A request waits until the test has given it a
 * reply: a text, a `call`, or a list of those, in which a promise holds the rest back.
 */
export class Model {
  requests = [];
  /** Every other path that was asked for. */
  visits = [];
  /** The `Authorization` of each request. */
  keys = [];
  /** HTML to serve, or a function that answers, by path. */
  pages = {};
  /** The paths that a search finds. */
  found = ["/zones"];
  /** Makes the reply to a prompt, where that depends on it. Without one, the request waits as usual. */
  answer = () => null;
  #replies = [];
  #given = new EventEmitter().setMaxListeners(0);
  #server = http.createServer((request, response) => this.#answer(request, response).catch(() => response.destroy()));

  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.host = `127.0.0.1:${this.#server.address().port}`;
    return this;
  }

  stop() {
    this.#server.close().closeAllConnections();
  }

  say(...replies) {
    this.#replies.push(...replies);
    this.#given.emit("reply");
  }

  async #answer(request, response) {
    if (request.method !== "POST") {
      this.visits.push(request.url);
      const page = this.pages[request.url];
      if (typeof page === "function") return page(request, response);
      if (page) return response.writeHead(200, { "content-type": "text/html" }).end(page);
      if (request.url.startsWith("/hub")) return response.writeHead(404).end();
      const results = this.found.map((path) => ({ url: `http://${this.host}${path}`, title: "Life between the tides", content: "Four zones." }));
      return response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ results }));
    }
    const body = await json(request);
    this.keys.push(request.headers.authorization);
    const id = `call-${this.requests.push(body)}`;
    const own = this.answer(body.messages.map(({ content }) => content).join("\n"));
    while (!own && !this.#replies.length) await once(this.#given, "reply");
    if (response.destroyed) return;
    const parts = [own || this.#replies.shift()].flat();
    if (parts[0].status) return response.writeHead(parts[0].status).end(JSON.stringify({ error: parts[0] }));
    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    let index = 0;
    for (const part of parts) {
      if (part instanceof Promise) await part;
      else if (typeof part === "string") send({ choices: [{ index: 0, delta: { content: part } }] });
      else {
        const made = { index, id: `${id}-${index++}`, function: { name: part.name, arguments: JSON.stringify(part.args) } };
        send({ choices: [{ index: 0, delta: { tool_calls: [{ type: "function", ...made }] } }] });
      }
    }
    send({ choices: [{ index: 0, delta: {}, finish_reason: index ? "tool_calls" : "stop" }] });
    send({ choices: [], usage: { prompt_tokens: 1000, completion_tokens: 100 } });
    response.end("data: [DONE]\n\n");
  }
}

export class Pagu {
  home = fs.mkdtempSync(path.join(os.tmpdir(), "pagu-room-"));
  #port = 0;

  /** A crab thinks whenever the model has a reply for it, and reflects and plans only when `settings` say so. Null unsets one. */
  constructor(model, settings = {}) {
    const all = {
      home: path.join(this.home, "pagu"),
      provider: "custom",
      base_url: `http://${model.host}/v1`,
      model: "scripted",
      embedder: "none",
      checker: "none",
      allow_hosts: model.host,
      search_url: `http://${model.host}`,
      pace: "0s",
      reply_window: "10m",
      stall_timeout: "10m",
      reflect_at: 1000,
      plan_every: 1000,
      price_input: 1,
      price_output: 10,
      usd_per_day: "off",
      ...settings,
    };
    const variables = Object.entries(all).filter(([, value]) => value !== null).map(([key, value]) => [`PAGU_${key.toUpperCase()}`, String(value)]);
    const elsewhere = { HF_ENDPOINT: `http://${model.host}/hub`, OLLAMA_HOST: model.host };
    this.env = { PATH: process.env.PATH, HOME: this.home, TZ: "UTC", ...elsewhere, ...Object.fromEntries(variables) };
  }

  run(...words) {
    return promisify(execFile)(BINARY, words, { env: this.env, cwd: this.home });
  }

  hatch(name, ...flags) {
    return JSON.parse(execFileSync(BINARY, ["hatch", name, "--json", ...flags], { env: this.env, cwd: this.home }));
  }

  /** Puts files in a crab's box. */
  put(crab, files) {
    for (const [name, content] of Object.entries(files)) {
      const file = this.path("crabs", crab, "box", name);
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.writeFileSync(file, content);
    }
  }

  path(...parts) {
    return path.join(this.env.PAGU_HOME, ...parts);
  }

  /** A restart keeps the port. */
  async start() {
    const options = { env: this.env, cwd: this.home, stdio: ["ignore", "pipe", "pipe"] };
    const child = (this.child = spawn(BINARY, ["serve", "--port", String(this.#port)], options));
    let output = "";
    this.link = await new Promise((resolve, reject) => {
      const read = (data) => {
        const link = /(http:\S+token=\S+)\n/.exec((output += data));
        if (link) resolve(new URL(link[1]));
      };
      child.stdout.on("data", read);
      child.stderr.on("data", read);
      child.on("exit", () => reject(new Error(`pagu stopped: ${output}`)));
    });
    this.#port = this.link.port;
    return this;
  }

  async stop() {
    if (this.child?.kill("SIGKILL")) await once(this.child, "exit");
  }

  async remove() {
    await this.stop();
    fs.rmSync(this.home, { recursive: true, force: true });
  }

  async api(route, body) {
    const headers = { authorization: `Bearer ${this.link.searchParams.get("token")}` };
    const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
    const response = await fetch(new URL(`/api/${route}`, this.link), options);
    if (!response.ok) throw new Error(`${route}: ${await response.text()}`);
    return response.json();
  }

  /** Asks until `find` makes something of the answer. */
  async until(route, find) {
    for (const deadline = Date.now() + 120_000; Date.now() < deadline; await sleep(50)) {
      const found = find(await this.api(route));
      if (found) return found;
    }
    throw new Error(`${route} never got to ${find}`);
  }

  /** Waits for the `count`th event of a type. */
  nth(crab, type, count = 1) {
    return this.until(`crabs/${crab}/events?limit=1000`, (events) => events.filter((event) => event.type === type)[count - 1]);
  }
}
