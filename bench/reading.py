"""How whole, how fast and how linear `pagu read` is. Linux only.

Usage: reading.py --pagu BINARY manuals [FOLDER...]   the paragraphs and headings of Debian's manuals that are kept
       reading.py --pagu BINARY growth                time and memory for long files, and for those that are refused
"""

import argparse
import importlib
import os
import resource
import subprocess
import tempfile
import time
import unicodedata
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from statistics import mean

from measure import in_turns, row

MANUALS = ["/usr/share/doc/sqlite3", "/usr/share/doc/postgresql-doc-15/html", "/usr/share/doc/python3.11/html"]
# What those three put around a page's body.
FURNITURE = {"navheader", "navfooter", "related", "sphinxsidebar", "mobile-nav", "footer", "menu", "tagline"}
HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
BLOCKS = HEADINGS | {"p", "div", "pre", "ul", "ol", "li", "dl", "dt", "dd", "table", "tr", "td", "blockquote", "center"}


@dataclass
class Reading:
    text: str
    error: str
    seconds: float
    megabytes: float


def read(pagu: str, file: Path, home: str) -> Reading:
    """The time and memory include those of the helper that parses."""
    environment = {"PAGU_HOME": home, "PAGU_PROVIDER": "none"}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen([pagu, "read", file], env=environment, stdout=out, stderr=errors)
        usage = os.wait4(process.pid, 0)[2]
        out.seek(0)
        errors.seek(0)
        return Reading(out.read(), errors.read().strip(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text)))


class Body(HTMLParser):
    """The letters of each paragraph and heading outside the furniture."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.found: list[tuple[str, str]] = []
        self.open, self.text, self.skipped, self.depth = "", "", "", 0
        self.feed(html)

    def end_block(self, following: str) -> None:
        if self.open and letters(self.text):
            self.found.append(("paragraphs" if self.open == "p" else "headings", letters(self.text)))
        self.open, self.text = following if following == "p" or following in HEADINGS else "", ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        is_unseen = tag in ("script", "style", "svg") or tag == "h"  # SQLite's hidden terms for its own search
        if self.depth:
            self.depth += tag == self.skipped
        elif is_unseen or FURNITURE & set((dict(attrs).get("class") or "").split()):
            self.skipped, self.depth = tag, 1
        elif tag in BLOCKS:
            self.end_block(tag)

    def handle_endtag(self, tag: str) -> None:
        if self.depth:
            self.depth -= tag == self.skipped
        elif tag in BLOCKS:
            self.end_block("")

    def handle_data(self, data: str) -> None:
        self.text += "" if self.depth else data


def manuals(pagu: str, folders: list[str], home: str) -> None:
    pages = [page for folder in folders or MANUALS for page in sorted(Path(folder).rglob("*.html"))]
    wanted, lost = {"paragraphs": 0, "headings": 0}, {"paragraphs": 0, "headings": 0}
    for page in pages:
        text = letters(read(pagu, page, home).text)
        for kind, words in Body(page.read_text(errors="replace")).found:
            wanted[kind] += 1
            if words not in text:
                lost[kind] += 1
                print(f"lost from {page}, of its {kind}: {words[:60]}")
    for kind, count in wanted.items():
        print(f"{len(pages)} pages: {count - lost[kind]} of {count} {kind} kept ({1 - lost[kind] / count:.3%})")


def read_pages(pagu: str) -> None:
    """A part of compare.py. pagu starts two processes for each page; trafilatura is loaded and warm."""
    extract = importlib.import_module("trafilatura").extract
    files = [page for folder in MANUALS for page in sorted(Path(folder).rglob("*.html"))[::40]]
    extract(files[0].read_bytes())

    def ours() -> float:
        with tempfile.TemporaryDirectory() as home:
            return 1e3 * mean(read(pagu, file, home).seconds for file in files)

    def theirs() -> float:
        started = time.process_time()
        for file in files:
            extract(file.read_bytes())
        return 1e3 * (time.process_time() - started) / len(files)

    own, peer = in_turns(ours, theirs)
    row(f"Reading a page, mean of {len(files)}, CPU", own, "ms", "trafilatura", peer)


def write_pdf(file: Path, pages: int) -> None:
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in range(pages))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {pages}/MediaBox[0 0 600 800]>>"]
    objects.append("<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>")
    for page in range(pages):
        lines = "".join(f"(line {row} of page {page}, in one of its two columns) ' " for row in range(55))
        content = "".join(f"BT /F 10 Tf 12 TL {left} 750 Td {lines}ET\n" for left in (50, 320))
        objects.append(f"<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(content)}>>\nstream\n{content}\nendstream")
    with file.open("w") as out:
        out.write("%PDF-1.4\n")
        index = "0000000000 65535 f \n"
        for number, body in enumerate(objects, 1):
            index += f"{out.tell():010} 00000 n \n"
            out.write(f"{number} 0 obj\n{body}\nendobj\n")
        size, start = len(objects) + 1, out.tell()
        out.write(f"xref\n0 {size}\n{index}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{start}\n%%EOF\n")


def write_sheet(file: Path, rows: Iterable[str]) -> None:
    relation = "<Relationships><Relationship Id='a' Type='x/{}' Target='{}'/></Relationships>"
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        package.writestr("_rels/.rels", relation.format("officeDocument", "book.xml"))
        package.writestr("book.xml", "<workbook xmlns='x/spreadsheetml/'><sheet name='Rows' r:id='a'/></workbook>")
        package.writestr("_rels/book.xml.rels", relation.format("worksheet", "sheet.xml"))
        with package.open("sheet.xml", "w") as sheet:
            sheet.writelines(row.encode() for row in rows)


def growth(pagu: str, home: str) -> None:
    folder = Path(home)
    for pages in (125, 500, 2000):
        write_pdf(folder / f"{pages}-pages.pdf", pages)
    cells = "<c t='inlineStr'><is><t>port {0}</t></is></c>" + "<c><v>{0}.5</v></c>" * 9
    for rows in (25_000, 100_000, 400_000):
        write_sheet(folder / f"{rows}-rows.xlsx", (f"<row>{cells.format(row)}</row>" for row in range(rows)))
    write_sheet(folder / "bomb.xlsx", (" " * (1 << 20) for _ in range(1024)))
    (folder / "nested.html").write_text("<div>" * 200_000)
    for file in sorted(folder.glob("*.*"), key=lambda file: (file.suffix, len(file.name), file.name)):
        reading = read(pagu, file, home)
        outcome = reading.error.rsplit(": ", 1)[-1] or f"{len(reading.text):,} characters"
        print(f"{file.name:>18}  {reading.seconds:6.2f} s  {reading.megabytes:5.0f} MB  {outcome}")
    floor = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Linux counts a child's memory from its parent's, here {floor:.0f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pagu", required=True)
    parser.add_argument("what", choices=["manuals", "growth"])
    parser.add_argument("folders", nargs="*")
    arguments = parser.parse_args()
    pagu = str(Path(arguments.pagu).resolve())
    with tempfile.TemporaryDirectory() as home:
        if arguments.what == "manuals":
            manuals(pagu, arguments.folders, home)
        else:
            growth(pagu, home)


if __name__ == "__main__":
    main()
