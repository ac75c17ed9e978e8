// Tables as text.

/**
 * The rows of a CSV file, without blank lines. The first line decides between the separators.
 * @param {string} text
 * @param {string[]} separators
 * @returns {string[][]}
 */
export function parseCsv(text, separators) {
  const first = text.trimStart().split("\n", 1)[0].replace(/"[^"]*"/g, "");
  const [separator] = separators.toSorted((a, b) => first.split(b).length - first.split(a).length);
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
