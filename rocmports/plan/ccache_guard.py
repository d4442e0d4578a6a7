"""ccache runs each preprocessor through this script, and hashes the text that comes out.

That text is not all that decides an object, so the script adds a digest of every file that was
read. It fails if the compiler may read more files later, and ccache then compiles with no cache.
It runs in users' images too, so it keeps to what Python 3.6 has.
"""

import hashlib
import re
import subprocess
import sys
from pathlib import Path

# A line marker with the flag 1 enters a header, and the first with no flag names the source.
_MARKER = re.compile(rb'\n# [01] "([^<\n].*)"( 1\b)?')
_ASSEMBLER_INCLUDE = re.compile(rb'\.(?:(?<=\W.)|(?<=\\[nt].))inc(?:lude|bin)(?:\s|\\t)*\\?"', re.I)
_EMBED = re.compile(rb"#\s*embed\b")


def files_read(text: bytes) -> "list[Path]":
    markers = _MARKER.findall(b"\n" + text)
    names = {name for number, (name, enters) in enumerate(markers) if enters or not number}
    unescaped = (name.decode("unicode_escape").encode("latin-1") for name in sorted(names))
    return [Path(name.decode()) for name in unescaped]


def names_a_later_input(word: str, read: "list[Path]") -> bool:
    """Tell whether a flag names a file that the compiler reads only after the preprocessor."""
    if word.startswith("-D"):
        return False
    if word.endswith(".bc") or word.startswith(("-fplugin", "-fpass-plugin")):
        return True
    path = Path(re.split("[=,]", word)[-1])
    return path.is_file() and all(path.name != other.name for other in read)


def main(argv: "list[str]") -> int:
    done = subprocess.run(argv, stdout=subprocess.PIPE)
    if done.returncode:
        return 1
    # An older ccache reads the text from standard output, and a newer one names a file.
    named = argv[argv.index("-o") + 1] if "-o" in argv else None
    text = Path(named).read_bytes() if named else done.stdout
    read = files_read(text)
    contents = b"\0".join(path.read_bytes() for path in read)
    if not read or _ASSEMBLER_INCLUDE.search(text) or _EMBED.search(contents):
        return 1
    if any(names_a_later_input(word, read) for word in argv[1:] if word != named):
        return 1
    text += f"\n/* {hashlib.sha256(contents).hexdigest()} */\n".encode()
    if named:
        Path(named).write_bytes(text)
    sys.stdout.buffer.write(done.stdout if named else text)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
