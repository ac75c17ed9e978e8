// Tool calls in plain words.

/** @type {Record<string, [doing: string, done: string]>} */
const VERBS = {
  web_search: ["Searching for", "Searched for"],
  web_fetch: ["Reading", "Read"],
  read_file: ["Reading", "Read"],
  ls: ["Looking in", "Looked in"],
  write_file: ["Writing", "Wrote"],
  edit_file: ["Editing", "Edited"],
  execute: ["Running", "Ran"],
  remember: ["Noting", "Noted"],
  recall: ["Recalling", "Recalled"],
  respond: ["Saying", "Said"],
  move: ["Walking to the", "Walked to the"],
};
const SUBJECTS = ["query", "url", "command", "pattern", "path", "file_path", "location"];

/**
 * @param {import("./life.js").Entry} call
 * @returns {{ doing: string, done: string, subject: string }}
 */
export function describeCall({ name, arguments: given }) {
  const [doing, done] = Object.hasOwn(VERBS, name) ? VERBS[name] : [`Using ${name}`, `Used ${name}`];
  const values = [...SUBJECTS.map((key) => given?.[key]), ...Object.values(given ?? {})];
  const subject = values.find((value) => typeof value === "string") ?? ".";
  const plain = subject === "." ? (name === "ls" ? "its box" : "") : subject.replace(/^https?:\/\//, "");
  return { doing, done, subject: plain.slice(0, 200) };
}
