"""Plain names for C++'s mangled symbols."""

import re


def function_name(symbol: str) -> str:
    """Return the function that a mangled C++ symbol names, or else the symbol as it is."""
    if not (prefix := re.match("_Z(N?)", symbol)):
        return symbol
    rest, names = symbol[prefix.end() :], []
    while length := re.match("L?([1-9][0-9]{0,3})", rest):
        end = length.end() + int(length[1])
        if end > len(rest):
            return symbol
        names.append(rest[length.end() : end])
        rest = rest[end:]
        if not prefix[1]:  # It is in no namespace, so what follows are its arguments.
            break
    return "::".join(name for name in names if not name.startswith("_GLOBAL__N")) or symbol
