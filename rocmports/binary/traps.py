"""Finds the kernels of a code object that trap instead of working.

A failed assertion, abort() and __builtin_trap() all come to `s_trap 2`, in the kernel or in what
it calls. Such a kernel may return instead, as after a bounds check, but only on a path that does
no work. Only the instructions that steer are read. Whatever is not understood counts as work.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from rocmports.binary import elf

_SYMBOLS, _DYNAMIC_SYMBOLS, _FUNCTION = 2, 11, 2
_MAX_DEPTH = 16


@dataclass(frozen=True)
class _Opcodes:
    end: int
    branch: int
    conditional: range
    """The last is `s_cbranch_execnz`."""
    trap_number: int
    get_pc: int
    """`s_setpc_b64` and `s_swappc_b64` follow it."""
    scalar_load: range
    """The values that the highest byte of a scalar load can have."""
    wait: bytes
    """The upper half of the instruction that waits for scalar loads."""
    memory: frozenset[int] = frozenset([*range(0xC4, 0xC8), *range(0xD8, 0xF4)])
    """The values of the highest byte in the instructions by which lanes load and store."""

    @property
    def trap(self) -> bytes:
        return bytes([2, 0, self.trap_number, 0xBF])

    @property
    def call(self) -> bytes:
        """The last three bytes of a call, which keeps its return address in s[30:31]."""
        return bytes([self.get_pc + 2, 0x9E, 0xBE])

    @cached_property
    def getting_pc(self) -> re.Pattern[bytes]:
        return re.compile(rb"\0%b[\x80-\xff]\xbe" % re.escape(bytes([self.get_pc])))

    @cached_property
    def steering(self) -> re.Pattern[bytes]:
        """Matches the last byte of such an instruction, which is the quickest to search for."""
        program = re.escape(bytes([self.end, self.branch, self.trap_number, *self.conditional]))
        counter = re.escape(bytes([self.get_pc + 1, self.get_pc + 2]))
        pattern = rb"[\xbe\xbf](?:(?<=[%b]\xbf)|(?<=[%b][\x80-\xff]\xbe))" % (program, counter)
        return re.compile(pattern)


_GFX9 = _Opcodes(0x81, 0x82, range(0x84, 0x8A), 0x92, 0x1C, range(0xC0, 0xC4), b"\x8c\xbf")
_GFX10 = _Opcodes(0x81, 0x82, range(0x84, 0x8A), 0x92, 0x1F, range(0xF4, 0xF8), b"\x8c\xbf")
_GFX11 = _Opcodes(0xB0, 0xA0, range(0xA1, 0xA7), 0x90, 0x47, range(0xF4, 0xF8), b"\x89\xbf")
_GFX12 = replace(_GFX11, wait=b"\xc7\xbf", memory=_GFX11.memory | {*range(0xD0, 0xD4)})
_BY_GENERATION = {"8": _GFX9, "9": _GFX9, "10": _GFX10, "11": _GFX11, "12": _GFX12}
_RINGS_THE_DOORBELL = re.compile(rb"\x80\x4c.\xbe", re.DOTALL)
"""What follows a trap on gfx11, which the compiler puts behind an `s_cbranch_execnz`."""


def trapping(code: bytes, gfx: str) -> set[str]:
    """Return the names of the kernels that only trap, in a code object for that processor."""
    opcodes = _BY_GENERATION.get(gfx[3:-2])
    if opcodes and code.startswith(elf.MAGIC) and opcodes.trap in code:
        with suppress(struct.error, IndexError, ValueError):  # Then it names no kernel.
            functions = list(_functions(code))
            flow = _Flow(code, opcodes, {start: end for _, start, end in functions})
            return {name for name, start, _ in functions if flow.paths(start).is_stub}
    return set()


def _functions(code: bytes) -> Iterator[tuple[str, int, int]]:
    """Yield the name of each function, and where it starts and ends in the file."""
    table_at, count = struct.unpack_from("<40xQ12xH", code)
    sections = [struct.unpack_from("<4xI8xQQQI", code, table_at + 64 * n) for n in range(count)]
    tables = {kind: rest for kind, _, *rest in sections}
    at, size, link = tables.get(_SYMBOLS) or tables.get(_DYNAMIC_SYMBOLS) or (0, 0, 0)
    for name, kind, home, address, length in struct.iter_unpack("<IBxHQQ", code[at : at + size]):
        if kind & 0xF == _FUNCTION and 0 < home < count:
            name += sections[link][2]
            start = address - sections[home][1] + sections[home][2]
            if 0 <= start < start + length <= len(code):
                yield code[name : code.index(0, name)].decode("latin-1"), start, start + length


@dataclass
class _Paths:
    """The paths through a function, whose blocks are known by where they start."""

    can_trap: bool = False
    exits: set[int] = field(default_factory=set)
    """The blocks that end in `s_endpgm`."""
    working: set[int] = field(default_factory=set)
    before: dict[int, list[int]] = field(default_factory=dict)
    """The blocks that lead to each block."""

    @property
    def always_traps(self) -> bool:
        return self.can_trap and not self.exits

    @property
    def is_stub(self) -> bool:
        todo, returning = list(self.exits), set[int]()
        while todo:
            if (block := todo.pop()) not in returning:
                returning.add(block)
                todo += self.before.get(block, ())
        return self.can_trap and returning.isdisjoint(self.working)


class _Flow:
    def __init__(self, code: bytes, opcodes: _Opcodes, ends: dict[int, int]) -> None:
        self.code, self.opcodes, self.ends = code, opcodes, ends
        self._known: dict[int, _Paths] = {}

    def paths(self, start: int, depth: int = 0) -> _Paths:
        if start not in self._known:
            self._known[start] = _Paths()  # For a function that calls itself.
            if (end := self.ends.get(start)) and depth < _MAX_DEPTH:
                signs = self.opcodes.trap, self.opcodes.call
                if any(self.code.find(sign, start, end) >= 0 for sign in signs):
                    self._known[start] = self._walk(start, end, depth)
        return self._known[start]

    def _walk(self, start: int, end: int, depth: int) -> _Paths:
        """Follow every path. Return none once it is plain that the function is no stub."""
        code, opcodes = self.code, self.opcodes
        todo, seen, paths = [start], set(), _Paths()
        waits = (at for at in range(start, end, 4) if code.startswith(opcodes.wait, at + 2))
        first_wait = next(waits, end)
        while todo:
            if (block := todo.pop()) in seen:
                continue
            seen.add(block)
            if not start <= block < end or (at := self._next_steering(block, end)) is None:
                return _Paths()
            if self._uses_memory(block, at, first_wait):
                paths.working.add(block)
            distance, opcode, kind = struct.unpack_from("<hBB", code, at)
            following, target, then = at + 4, at + 4 + 4 * distance, []
            if code.startswith(opcodes.call, at + 1):
                paths.working.add(block)
                callee = self._callee(block, at)
                # Nothing follows a call that the compiler knows not to return.
                if self.paths(callee, depth + 1).always_traps if callee else following == end:
                    paths.can_trap = True
                else:
                    then = [following]
            elif kind == 0xBE or (opcode == opcodes.end and block in paths.working):
                return _Paths()
            elif opcode == opcodes.end:
                paths.exits.add(block)
            elif code.startswith(opcodes.trap, at) or self._leads_to_a_trap(opcode, target):
                paths.can_trap = True
            elif opcode == opcodes.trap_number:  # A debugger's breakpoint.
                then = [following]
            else:
                then = [target] if opcode == opcodes.branch else [following, target]
            for later in then:
                paths.before.setdefault(later, []).append(block)
            todo += then
        return paths

    def _uses_memory(self, block: int, end: int, first_wait: int) -> bool:
        """Tell whether a block may load or store anything but its kernel's arguments.

        A kernel knows no other address until it has waited for a load, or asked where its code is.
        """
        code, opcodes = self.code, self.opcodes
        late = max(block, first_wait)
        return (
            not opcodes.memory.isdisjoint(code[block + 3 : end : 4])
            or any(byte in opcodes.scalar_load for byte in code[late + 3 : end : 4])
            or bool(opcodes.getting_pc.search(code, block, end))
        )

    def _next_steering(self, at: int, end: int) -> int | None:
        ends = (found.end() for found in self.opcodes.steering.finditer(self.code, at, end))
        return next((last - 4 for last in ends if (last - at) % 4 == 0), None)

    def _leads_to_a_trap(self, opcode: int, target: int) -> bool:
        is_trap = opcode == self.opcodes.conditional[-1] and self.code.startswith(
            self.opcodes.trap, target
        )
        return is_trap and bool(_RINGS_THE_DOORBELL.match(self.code, target + 4))

    def _callee(self, block: int, call: int) -> int | None:
        """Return the known function whose address this block has put in the call's register."""
        register = self.code[call]
        get_pc = bytes([0, self.opcodes.get_pc, 0x80 | register, 0xBE])
        at = self.code.rfind(get_pc, block, call)
        add = self.code.find(bytes([register, 0xFF, register, 0x80]), at, call) if at >= 0 else -1
        if add < 0:
            return None
        # The distance counts from the instruction after s_getpc_b64.
        callee: int = at + 4 + struct.unpack_from("<i", self.code, add + 4)[0]
        return callee if callee in self.ends else None
