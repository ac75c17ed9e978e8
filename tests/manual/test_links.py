"""Links between the Markdown files, and the pages that source files name, lead somewhere."""

import re
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

ROOT = Path(__file__).resolve().parents[2]
# Prompts and tests make up files of their own.
INVENTED = re.compile(r"/prompts/|/tests/recorded/")
PAGE = re.compile(r"(?<![\w@-])docs/[\w/-]+\.md(?:#[\w-]+)?")


def files():
    listed = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    return [ROOT / name for name in listed.split("\0") if (ROOT / name).is_file() and not INVENTED.search(name)]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    found = re.findall(r"\]\(([^)\s]+)|(?:src|href)=\"([^\"]+)|(?m:^\[[^\]^]+\]: (\S+))", text)
    return [link for link in map("".join, found) if not re.match(r"\w+:", link)]


def leads_somewhere(link, folder, page=None):
    path, _, anchor = unquote(link).partition("#")
    target = folder / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_relative_links_and_anchors():
    found = [(page, link) for page in files() if page.suffix == ".md" for link in links(page)]
    assert (ROOT / "README.md", "docs/start.md") in found
    broken = [(page, link) for page, link in found if not leads_somewhere(link, page.parent, page)]
    assert not broken, "\n".join(f"{page.relative_to(ROOT)}: {link}" for page, link in broken)


def test_pages_named_in_source():
    found = []
    for file in files():
        text = file.read_text(errors="replace")
        if "tests" in file.relative_to(ROOT).parts:
            text = "\n".join(re.findall(r'(?m)^\s*(?://|#|""").*', text))
        found += [(file, page) for page in PAGE.findall(text)]
    assert any(file.suffix == ".rs" for file, _ in found)
    broken = [f"{file.relative_to(ROOT)}: {page}" for file, page in found if not leads_somewhere(page, ROOT)]
    assert not broken, "\n".join(broken)


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set((ROOT / "docs").rglob("*.md")) <= listed
