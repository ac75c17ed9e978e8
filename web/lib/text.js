// Reading the bytes of a file.

/**
 * Text as people really save it (a byte-order mark, UTF-16, Windows line ends), or null for what is not text.
 * @param {Uint8Array} bytes
 * @returns {string | null}
 */
export function decodeText(bytes) {
  const mark = (bytes[0] << 8) | bytes[1];
  const encoding = mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : "utf-8";
  const text = new TextDecoder(encoding).decode(bytes);
  return text.includes("\0") ? null : text.replace(/\r\n?/g, "\n");
}

/**
 * The rows of a CSV file, without blank lines. The first line decides between commas, semicolons and tabs.
 * @param {string} text
 * @returns {string[][]}
 */
export function parseCsv(text) {
  const first = text.trimStart().split("\n", 1)[0].replace(/"[^"]*"/g, "");
  const [separator] = [",", ";", "\t"].sort((a, b) => first.split(b).length - first.split(a).length);
  const rows = [[""]];
  let quoted = false;
  for (let at = 0; at < text.length; at++) {
    const [character, row] = [text[at], rows[rows.length - 1]];
    if (quoted && character === '"' && text[at + 1] === '"') row[row.length - 1] += text[at++];
    else if (character === '"' && (quoted || !row[row.length - 1])) quoted = !quoted;
    else if (!quoted && character === separator) row.push("");
    else if (!quoted && character === "\n") rows.push([""]);
    else row[row.length - 1] += character;
  }
  return rows.filter((row) => row.length > 1 || row[0].trim());
}
