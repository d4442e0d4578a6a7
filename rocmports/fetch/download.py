"""Downloads that are cached, resumed, retried and checked against a checksum or the lock file."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urldefrag, urljoin

from rocmports.errors import Infra
from rocmports.fetch.network import Network, NotFound, Unanswered
from rocmports.plan.steps import Download
from rocmports.system import files, locks, stored
from rocmports.system.activity import Activity
from rocmports.system.operating import native
from rocmports.text import hide_credentials

T = TypeVar("T")
LOCK_FORMAT = 1
ATTEMPTS = 5
FIRST_PAUSE = 0.5
STALL = 30.0


class LockFile:
    """The SHA-256 of each download that has no published one, for users to commit."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> dict[str, dict[str, str]]:
        if not self.path.exists():
            return {}
        remedy = "Restore it, or delete it to pin afresh."
        with stored.reading(self.path, "lock file", LOCK_FORMAT, remedy) as document:
            entries = stored.typed(document.get("downloads", {}), dict[str, dict[str, str]])
            for key, entry in entries.items():
                entry["sha256"] = entry.get("sha256", "").strip().lower()
                if "url" not in entry or not re.fullmatch("[0-9a-f]{64}", entry["sha256"]):
                    raise ValueError(f"{key} needs a url, and a sha256 of 64 digits")
        return {hide_credentials(key): entry for key, entry in entries.items()}

    def add(self, key: str, url: str, sha256: str) -> None:
        with files.replacing(self.path) as scratch:
            entries = self.read() | {key: {"url": hide_credentials(url), "sha256": sha256}}
            document = {"version": LOCK_FORMAT, "downloads": dict(sorted(entries.items()))}
            scratch.write_text(json.dumps(document, indent=2) + "\n", newline="\n")


@dataclass(frozen=True)
class _Note:
    """What is known of a cached file. While its size and time stay, it is not hashed again."""

    url: str
    sha256: str
    stat: list[int]


def fetch(step: Download, network: Network, lock: LockFile, activity: Activity) -> tuple[str, bool]:
    """Put the file at `step.path`. Return its SHA-256, and whether the cache had it."""
    key = hide_credentials(step.url) + (f" {step.link}" if step.link else "")
    note_path, partial = step.path.with_name(".note.json"), step.path.with_name(".partial")
    with locks.locked(step.path.with_name(".lock"), waiting=lambda: activity.waiting("in use")):
        pinned = {} if step.sha256 else lock.read().get(key, {})
        wanted = (step.sha256 or "").lower() or pinned.get("sha256")
        note = cached = _cached(step.path, note_path)
        if not note or wanted not in (None, note.sha256):
            url = pinned.get("url", "***") if step.link else step.url
            if step.link and "***" in url:  # It is not pinned, or not without its credentials.
                url = _retrying(lambda: _link(step, network), activity)
            activity.say(f"GET {network.mirrored(url)}")
            _retrying(lambda: _complete(url, partial, wanted, network, activity), activity)
            note = _Note(hide_credentials(url), files.sha256(partial), _stat(partial))
            if wanted not in (None, note.sha256):
                partial.unlink()
                where = "the port's data" if step.sha256 else lock.path
                raise Infra(
                    f"{url} has changed: its SHA-256 is {note.sha256}, and {where} has "
                    f"{wanted}. Check the mirror; if you trust the new file, remove that entry."
                )
            native.replace(partial, step.path)
            stored.write(note_path, note)
        if step.link:
            _link_by_name(step.path, note.url)
        if not wanted:
            lock.add(key, note.url, note.sha256)
    return note.sha256, note is cached


def _link_by_name(path: Path, url: str) -> None:
    named = path.with_name(Path(unquote(url.rpartition("/")[2])).name)
    if not (named.exists() and named.samefile(path)):
        named.unlink(missing_ok=True)
        named.hardlink_to(path)


def under_own_name(path: Path) -> Path:
    """Return the path of a wheel under its name on the index page.

    This is for a `Download` with a `link`. Any other path is returned unchanged.
    """
    beside = (other for other in path.parent.glob("*.whl") if other.samefile(path))
    return path if path.suffix == ".whl" else next(beside, path)


def _stat(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_mtime_ns]


def _cached(path: Path, note_path: Path) -> _Note | None:
    note = stored.read_cached(note_path, _Note)
    if not (note and path.is_file()):
        return None
    return note if note.stat == _stat(path) or note.sha256 == files.sha256(path) else None


def _retrying(action: Callable[[], T], activity: Activity) -> T:
    """Try `action` several times. Attempts that bring new bytes are not counted."""
    failures, furthest = 0, 0
    while True:
        try:
            return action()
        except Unanswered as error:
            failures = 1 if activity.done > furthest else failures + 1
            furthest = max(furthest, activity.done)
            if failures >= ATTEMPTS:
                raise
            activity.say(f"{error} Trying again.")
            activity.sleep(min(60.0, error.retry_after or FIRST_PAUSE * 2 ** (failures - 1)))


class _Links(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.found: list[str] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found += [text.strip() for name, text in attrs if name == "href" and text]


def _link(step: Download, network: Network) -> str:
    """Return the link on an index page whose file name matches and has the highest numbers."""
    page = network.following_host_pip(step.url)
    found = _Links(network.page(page)).found
    links = {
        unquote(url.rpartition("/")[2]): url
        for url in (urldefrag(urljoin(page, href)).url for href in found)
    }
    if not (names := [name for name in links if re.fullmatch(step.link or "", name)]):
        raise NotFound(f"{page} lists no file like {step.link}. Try another release.")
    return links[max(names, key=lambda name: [int(n) for n in re.findall(r"\d+", name)])]


def _complete(
    url: str, partial: Path, wanted: str | None, network: Network, activity: Activity
) -> None:
    """Download a file. If the server sends no length, a dropped connection looks like its end.

    Such a file is complete if it has the `wanted` checksum, or if a second request adds nothing.
    """
    seen = {wanted}
    for _ in range(ATTEMPTS):
        if _transfer(url, partial, network, activity) or (got := files.sha256(partial)) in seen:
            return
        seen.add(got)
    raise network.unanswered(network.mirrored(url), f"keeps sending {url} with a different end")


def _transfer(url: str, partial: Path, network: Network, activity: Activity) -> bool:
    """Resume the download in `partial`, and tell whether the server gave the file's length.

    If-Range has the server start again if its file has changed since the first request.
    """
    import requests

    validator = partial.with_name(".validator")
    start = partial.stat().st_size if partial.exists() and validator.exists() else 0
    headers = {"Accept-Encoding": "identity"}
    if start:
        headers["Range"] = f"bytes={start}-"
        headers |= {"If-Range": tag} if (tag := validator.read_text()) else {}
    with network.get(url, headers, STALL) as response:
        if response.status_code == 416:
            if start and response.headers.get("Content-Range") == f"bytes */{start}":
                return True
            partial.unlink(missing_ok=True)
            raise network.unanswered(network.mirrored(url), "cannot continue the download")
        activity.done = start if response.status_code == 206 else 0
        length = response.headers.get("Content-Length", "")
        exact = length.isdecimal() and "Content-Encoding" not in response.headers
        activity.total = activity.done + int(length) if exact else 0
        with partial.open("ab" if activity.done else "wb") as file:
            validator.write_text(
                response.headers.get("ETag") or response.headers.get("Last-Modified") or ""
            )
            whole = False
            try:
                for chunk in response.iter_content(1 << 16):
                    activity.done += file.write(chunk)
                    activity.check()
                whole = activity.done >= activity.total
            except requests.RequestException:
                pass
    if not whole:
        raise network.unanswered(network.mirrored(url), f"cut off or stalled sending {url}")
    return exact or "chunked" in response.headers.get("Transfer-Encoding", "").lower()
