"""Kernels that always trap, in machine code as llvm-objdump shows it for hipcc's output."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports.binary import traps
from tests.helpers.bundle_samples import gpu_functions

NOP, END, TRAP, RETURN = 0xBF800000, 0xBF810000, 0xBF920002, 0xBE801D1E
BRANCH, IF_SCC, IF_NO_LANE = 0xBF820000, 0xBF850000, 0xBF880000
LOAD, WAIT = [0xC0020000, 0], 0xBF8CC07F
CALL, STORE = 0xBE9E1E04, [0xDC708000, 0x007F0200]


def call(words_ahead):
    """s_getpc_b64, s_add_u32, s_addc_u32 and s_swappc_b64, to that far after the first."""
    return [0xBE841C00, 0x8004FF04, 4 * words_ahead - 4, 0x8205FF05, 0, CALL]


@pytest.mark.parametrize(
    ("kernel", "helper", "is_named"),
    [
        ([TRAP], [RETURN], True),
        ([TRAP, END], [RETURN], True),
        ([IF_NO_LANE + 1, NOP, TRAP], [RETURN], True),
        ([NOP, IF_SCC + 0xFFFE, TRAP], [RETURN], True),
        ([*call(7), END], [NOP, TRAP, RETURN], True),
        ([NOP, CALL], [TRAP], True),
        ([END], [TRAP], False),
        ([IF_SCC + 1, END, TRAP], [RETURN], True),
        ([IF_NO_LANE + 3, *STORE, TRAP, END], [RETURN], True),
        ([*LOAD, WAIT, IF_SCC + 1, END, TRAP], [RETURN], True),
        ([*LOAD, WAIT, *LOAD, WAIT, IF_SCC + 1, END, TRAP], [RETURN], False),
        ([IF_SCC + 3, *STORE, END, TRAP], [RETURN], False),
        ([*STORE, IF_NO_LANE + 1, TRAP, END], [RETURN], False),
        ([IF_SCC + 4, *STORE, BRANCH, END, TRAP], [RETURN], False),
        ([IF_SCC + 2, CALL, END, TRAP], [RETURN], False),
        ([BRANCH + 1, TRAP, END], [RETURN], False),
        ([*call(7), END], [IF_SCC + 1, RETURN, TRAP], False),
        ([CALL, END], [TRAP], False),
        ([BRANCH + 0xFFFF, TRAP], [RETURN], False),
        ([IF_SCC + 100, TRAP], [RETURN], False),
        ([TRAP + 1, END], [TRAP], False),
    ],
)
def test_a_kernel_is_named_if_it_can_trap_and_no_path_returns_after_work(kernel, helper, is_named):
    code = gpu_functions(kernel=kernel, helper=helper)
    assert ("kernel" in traps.trapping(code, "gfx90a")) == is_named


def test_gfx11_hides_its_traps_behind_a_branch_that_is_always_taken():
    if_any_lane, end, trap, doorbell = 0xBFA60000, 0xBFB00000, 0xBF900002, 0xBE804C80
    stub = [if_any_lane + 1, end, trap, doorbell]
    code = gpu_functions(stub=stub, checks=[if_any_lane + 3, *STORE, end, *stub])
    assert traps.trapping(code, "gfx1100") == {"stub"}


@given(st.data())
def test_damaged_code_is_no_error(data):
    code = bytearray(gpu_functions(kernel=[*call(7), END], helper=[IF_SCC + 1, NOP, TRAP]))
    for _ in range(3):
        code[data.draw(st.integers(0, len(code) - 1))] = data.draw(st.integers(0, 255))
    assert len(traps.trapping(bytes(code), "gfx90a")) <= 3
