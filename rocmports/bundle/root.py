"""A root file system seen from outside: the host's, an image's, or an unpacked archive's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from rocmports.errors import Failed

MAX_LINKS = 40


@dataclass(frozen=True)
class Root:
    path: Path = Path("/")
    """Where `/` is. Never call `resolve` on a path below it: links must stay inside."""
    mounts: Mapping[str, Path] = field(default_factory=dict)
    """Host folders and files that appear inside, by their path there."""

    def host(self, inside: str | PurePosixPath) -> Path:
        """The host's path for `inside`, which must have no link before its last part."""
        inside = PurePosixPath(inside)
        for place in (inside, *inside.parents):
            if str(place) in self.mounts:
                return self.mounts[str(place)] / inside.relative_to(place)
        return self.path / inside.relative_to("/")

    def real(self, inside: str | PurePosixPath) -> PurePosixPath:
        """`inside` with every link followed, as a process in this root would."""
        done, todo, links = PurePosixPath("/"), list(reversed(PurePosixPath(inside).parts)), 0
        while todo:
            part = todo.pop()
            if part == ".." or part.startswith("/"):
                done = done.parent if part == ".." else PurePosixPath("/")
            elif self.host(done / part).is_symlink():
                if (links := links + 1) > MAX_LINKS:
                    raise Failed(f"{inside} is a loop of symbolic links.")
                todo += reversed(self.host(done / part).readlink().parts)
            else:
                done /= part
        return done

    def open(self, inside: str | PurePosixPath) -> Path:
        """The host's path of the file or folder that `inside` leads to."""
        return self.host(self.real(inside))
