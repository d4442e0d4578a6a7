"""Renews report.png from a run's report. It needs Chromium.

ci/nox.sh -s test-rocm-6.4-debian
.venv/bin/python docs/make_picture.py runs/RUN
"""

import argparse
import os
import shutil
import subprocess
from pathlib import Path

PICTURE = Path(__file__).with_name("report.png")
WIDTH, HEIGHT = 1200, 712


def main() -> None:
    parser = argparse.ArgumentParser(description="Renew report.png from a run's report.")
    parser.add_argument("run", type=Path, help="the run's folder")
    page = parser.parse_args().run.resolve() / "report.html"
    if not page.is_file():
        parser.error(f"there is no {page}. Name a folder in runs/.")
    if not (chromium := shutil.which("chromium")):
        parser.error("Chromium is missing. Install the package chromium.")
    flags = ["--headless", "--hide-scrollbars", "--disable-background-networking"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    flags += [f"--window-size={WIDTH},{HEIGHT}", f"--screenshot={PICTURE}"]
    subprocess.run([chromium, *flags, page.as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    main()
