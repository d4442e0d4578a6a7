"""The workflow that `init --ci` writes."""

from pathlib import Path

from rocmports.config.settings import Settings


def texts(settings_file: Path, release: str, settings: Settings) -> dict[Path, str]:
    """Return the text of each file, by its path from the current folder.

    `settings_file` may not be written yet. `release` is the one that it is about to get; if it
    exists, that of an explicit --rocm, or else empty.
    """
    return {Path(".github/workflows/rocm.yml"): Path(__file__).with_name("github.yml").read_text()}
