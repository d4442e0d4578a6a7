"""Reads the verdict from a folder's reports."""

import re
from pathlib import Path


def verdict(folder):
    """The verdict's first words and the exit status, if the page and the summary agree on them."""
    page, summary = (Path(folder, name).read_text() for name in ("report.html", "summary.md"))
    heading = re.search("<h1>(.*?)</h1>", page)[1]
    words = re.findall('class="mark"[^>]*>(.*?)<', heading)
    status = re.search(r"exit status (\d+)", heading)
    said = f" ({status[0]})" if status else ""
    assert summary.splitlines()[0] == f"## rocm-ports: {', '.join(words)}{said}"
    return words[0], status and int(status[1])
