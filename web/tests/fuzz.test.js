// @ts-nocheck
import assert from "node:assert/strict";
import { mock, test } from "node:test";

import { parseCsv } from "../lib/csv.js";
import { h, render } from "../lib/ui.js";

// What the page's modules touch as they load.
Object.assign(globalThis, { location: { search: "" }, document: { addEventListener() {} } });
mock.method(globalThis, "setInterval", () => {});
const { Markdown } = await import("../parts/markdown.js");

const MARKS = [..."\0\n\r\t \\\"'`[]()<>|*_#&;,:!^%/\ue000\ue001é🦀", "```", "..", "&#x110000;", "&#0;", "%ff", "javascript:"];

/** The samples, and then damaged copies of them: the same ones every time. */
function* fuzz(cases, samples) {
  let state = 1;
  const below = (limit) => (state = (state * 48271) % 2147483647) % limit;
  yield* samples;
  for (let done = 0; done < cases; done++) {
    let text = samples[below(samples.length)];
    for (let changes = 1 << below(4); changes > 0; changes--) {
      const [at, length, mark] = [below(text.length + 1), below(12), MARKS[below(MARKS.length)]];
      const inserted = ["", mark, mark, mark.repeat(1 << below(9)), text.slice(at, at + length).repeat(1 << below(6))];
      text = text.slice(0, at) + inserted[below(inserted.length)] + text.slice(at + length * below(2));
    }
    // The server sends UTF-8, which has no half characters.
    yield text.toWellFormed();
  }
}

test("any text is a table, which reads the same once it is written out again", () => {
  const samples = ['Port;Depth\n\nOban;"3;""5""\n"\n', "a,b\n1,\n", "a\tb\n"];
  assert.deepEqual(parseCsv(samples[0], [",", ";"]), [["Port", "Depth"], ["Oban", '3;"5"\n']]);
  for (const text of fuzz(2000, samples)) {
    const rows = parseCsv(text, [",", ";", "\t"]);
    const written = rows.map((row) => row.map((cell) => cell && `"${cell.replaceAll('"', '""')}"`).join(",")).join("\n");
    assert.deepEqual(parseCsv(written, [","]), rows, JSON.stringify(text));
  }
});

/** Every element of the text. Hooks work only while something renders, so this renders nothing. */
function elements(props) {
  let view;
  render(h(() => void (view = Markdown(props))), { ownerDocument: {} });
  const all = (node) => [node].flat(Infinity).flatMap((it) => (it?.type ? [it, ...all(it.props.children)] : []));
  return all(view);
}

test("any Markdown is built of harmless elements, whose links lead only to the web, mail or the box", () => {
  const samples = [
    "# A &amp; &#233;\n\n[b](https://a.test) [c](../c%20d.md#e) [[1]](mailto:a@b.test) ![f](g.png) ![h](//a.test/i) note[^1]\n[^1]: *j*\n  k",
    "| a | b |\n|:-|-:|\n| `c` | <br> |\n\n> 3. [x] ~~d~~\n\n```js\ne\n```\n\n<script>f</script>\n\n[g](javascript:h) <data:i> [j]\n\n[j]: /k",
  ];
  const tags = /^(div|p|h[3-6]|blockquote|strong|em|del|br|hr|[ou]l|li|input|table|thead|tbody|t[rhd]|code|sup|a|button)$/;
  const place = { crab: "coral", path: "notes/a.md", asides: [{ line: 1, column: 3, view: "1" }] };
  assert.equal(elements({ ...place, text: samples[0] }).filter(({ type }) => type === "a").length, 3);
  for (const text of fuzz(1000, samples)) {
    const all = elements({ ...place, text });
    // Plain text is what a failure falls back on.
    assert.equal(all[0].props.class, "prose", JSON.stringify(text));
    for (const { type, props } of all) {
      const isSafe = typeof type === "function" ? !props.path?.split("/").includes("..") : tags.test(type);
      assert.ok(isSafe && /^(https?:\/\/|mailto:|#\/coral\/work\/)/i.test(props.href ?? "mailto:"), JSON.stringify(text));
    }
  }
});
