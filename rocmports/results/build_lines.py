"""Patterns for the kinds of line that compilers, linkers and build tools print."""

import re

_FILE = r"""(?:[A-Za-z]:)?[^\s:|"'][^:|"]*"""
_PLACE = rf"{_FILE}(?::\d+){{1,2}}|{_FILE}\(\d+(?:,\d+)?\) ?"
_TOOL = r"""(?:[A-Za-z]:)?[^\s:|"']+"""
_BUILD_TOOL = (
    r"(?:\S*[/\\-])?(?:\w*(?:cc|[cg]\+\+|clang|flang|fortran)|cc1\w*|l?ld|lto1|llvm|ninja)"
    r"(?:[-+.][-+.\w]*)?"
)
_MAKE = r"\S*make(?:\.exe)?(?:\[\d+\])?"
MAY_MATTER = re.compile(
    r"rror|ERROR|FAILED|\*\*\*|ld\b|reference|definition|CMake|make|ninja|extension"
)
CERTAIN = re.compile(
    rf"(?:{_PLACE}): (?:fatal error|error|Error|ERROR|internal compiler error)(?: \w+)?:"
    rf"|(?:{_BUILD_TOOL}|<command[ -]line>): (?:fatal )?error:"
    r"|CMake Error(?::| at | in | \(dev\))"
    rf"|(?:{_MAKE}|{_PLACE}): \*\*\* .*(?:Stop\.|No rule to make target.*)$"
    rf"|ERROR: (?:{_PLACE}): "
    r"|(?!.*warning:)[^\s|\"'][^|\"]*(?::\d+|\)): "
    r"(?:undefined reference to|multiple definition of) "
    r"|\S+:function .*: error: "
    r"|(?:\S*[/-])?ld(?:\.\w+)?: "
    r"(?!.*(?i:warning|note):|skipping |missing --end-group|.*in function .*:$)"
)
OPENS = re.compile(rf"FAILED: \S|ERROR: (?:{_PLACE}): .* failed: \(")
"""Ninja and Bazel print this before the output of a command that has failed."""
GIVES_UP = re.compile(rf"{_MAKE}: \*\*\* \[|ninja: build stopped|ERROR: Build did NOT complete")
TARGET = re.compile(r"\*\*\* \[(?:.*: )?([^]]+)\]")
SUMS_UP = re.compile(rf"{_TOOL}: error: (?:ld returned|\S+ command failed)")
SOURCE = re.compile(
    rf"(?:In file included from |from )?({_FILE})(?:(?::\d+){{1,2}}[:,]|\(\d+(?:,\d+)?\) ?:)"
    r"(?: (?!undefined reference|multiple definition)|$)"
)
LACKS_AN_OBJECT = re.compile(r"\.o: No such file|no such file or directory: '[^']*\.o'")
"""This follows from an earlier error, in a script that goes on after one."""
BLAMES_A_TOOL = re.compile(r"(?i)fail|compil|exit")
GOES_ON = re.compile(rf"{_MAKE}: \[.*\(ignored\)$|building '.*' extension$")
"""Errors before this were those of a trial, as when setup.py tries a compiler's flag."""
FOLDER = re.compile(rf"(?:{_MAKE}|ninja): (Entering|Leaving) directory [`'](.*)'$")
CMAKE_REMARK = re.compile(r"CMake (?:\w+ )?Warning\b")

NOT_FOUND = re.compile(
    rf"{_TOOL}: .*: (?:(?:command )?not found|No such file or directory|Permission denied)$"
)
DOUBTFUL = re.compile(
    rf"(?!warning:|note:){_TOOL}: error: |"
    r"(?i:(?:fatal )?error|fatal)(?:\[\w+\])?(?::| in \w+:) |[\w.]*(?:Error|Exception): "
    rf"|{NOT_FOUND.pattern}"
)
SAYS_NOTHING = re.compile(
    r"error: (?:[a-z]+(?:-[a-z]+)+$|command .* failed with exit)|[\w.]*CalledProcessError: "
    r"|ERROR: (?:Failed (?:building wheel|to build)|.* exited with \d+$)"
)
PIPS_ASIDE = "ERROR: Ignored the following"
FRAME = re.compile(r'File ".*", line \d+')
OTHER_WORK = re.compile(rf"\[ *\d+%\] |\[[\d,]+ ?/ ?[\d,]+\] |{_MAKE}: (?!\*\*\*)|INFO: ")
LEADS_IN = re.compile(
    r"In file included from |from \S.*:\d+[:,]$|inlined from "
    r"|(?:.*: )?(?:[Ii]n (?:\w+ ){0,3}(?:function|instantiation|substitution|\w+structor)\b.*"
    r"|At (?:global scope|top level))[:,]$"
    rf"|(?:{_PLACE}):  +(?:recursively )?(?:required|in) "
)
GUTTER = re.compile(r"(?:\d+|\+\+\+)? *\|")
CARET = re.compile(r"[ ~]*\^[ ~^]*$")
NOTE = re.compile(rf"(?:{_PLACE}|{_TOOL}): note: |>>> ")
NEXT_MESSAGE = re.compile(rf"(?:{_PLACE}|{_TOOL}): warning: |\d+ (?:error|warning)s? .*generated")
