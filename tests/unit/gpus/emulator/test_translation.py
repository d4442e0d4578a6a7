"""The emulator reads the disassembler's text, and refuses all that it does not know."""

import random
import subprocess

import pytest

from rocmports.gpus.virtual.emulator import emulation
from tests.helpers.virtual_gpu_library import text
from tests.support import WORKSPACES

ACCEPTED = [
    "v_add_f32_e64 v1, -|v2|, s3 clamp mul:2",
    "v_cvt_f16_f32_e32 v12.h, v13",
    "v_dual_mov_b32 v7, 0 :: v_dual_lshlrev_b32 v2, 3, v7",
    "v_mov_b32_dpp v1, v2 row_shr:1 row_mask:0xf bank_mask:0xf bound_ctrl:1",
    "v_cmpx_nle_f64_e64 0x40080000, v[2:3]",
    "v_pk_fma_f16 v8, v22, 1.0, v8 op_sel_hi:[1,0,1] neg_lo:[1,0,0]",
    "v_wmma_i32_16x16x16_iu8 v[0:7], v[8:9], v[10:11], v[0:7] neg_lo:[1,1,0] clamp",
    "s_and_not1_saveexec_b32 s2, lit(0x1)",
    "s_cmp_neq_f32 s14, 0.15915494",
    "s_load_b96 s[4:6], s[0:1], -0x10",
    'ds_swizzle_b32 v1, v2 offset:swizzle(BITMASK_PERM,"01pip")',
    "ds_load_2addr_stride64_b64 v[0:3], v1 offset0:2 offset1:3",
    "buffer_store_b64 v[2:3], v1, s[4:7], null offen offset:8",
    "global_atomic_cmpswap_b32 v3, v1, v[2:3], s[10:11] th:TH_ATOMIC_RETURN scope:SCOPE_DEV",
]
REFUSED = {
    "s_ttracedata": "an unknown instruction",
    "v_cmp_sideways_f32 vcc_lo, v0, v1": "an unknown instruction",
    "v_wmma_f32_16x16x16_f6 v[0:7], v[8:9], v[10:11], v[0:7]": "an unknown instruction",
    "v_add_f32_e32 v1, src_pops_exiting_wave_id, v2": "an unknown operand",
    "v_add_f32_e32 v1, v2": "an unknown operand",
    "v_mul_lo_u32 v1, v2, v3 clamp": "an unknown modifier",
    "v_mul_lo_u32 v1, -v2, v3": "a sign modifier on an integer",
    "buffer_load_b32 v1, v2, s[4:7], null idxen": "an unknown modifier",
    "s_barrier_wait 3": "an unknown barrier",
    "s_denorm_mode 0": "an unknown denormal mode",
}


@pytest.fixture(scope="module")
def translate(tmp_path_factory):
    """The emulator as a program, which stops at an index out of bounds."""
    program = tmp_path_factory.mktemp("emulator") / "translate"
    words = [text(word) for word in emulation.compile_arguments(32, program) if word != "-shared"]
    checks = "-O0", "-fsanitize=bounds,null,unreachable", "-fsanitize-undefined-trap-on-error"
    subprocess.run([*words, *checks, WORKSPACES / "emulator/translate.c"], check=True)

    def run(lines):
        done = subprocess.run(
            [program, "gfx1201"], input="\n".join(lines) + "\n", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


def test_it_accepts_what_it_knows_and_says_why_it_refuses_the_rest(translate):
    assert translate(ACCEPTED) == ["accepted"] * len(ACCEPTED)
    assert translate(REFUSED) == list(REFUSED.values())
    assert "accepted" not in translate(f"{line} novel:1" for line in ACCEPTED)


def test_damaged_text_gets_an_answer_and_no_crash(translate):
    choose, words = random.Random(1), " ".join(ACCEPTED).split()

    def damaged(line):
        parts = line.split()
        for _ in range(choose.randint(1, 3)):
            at = choose.randrange(len(parts) + 1)
            other = choose.choice(words)
            parts[at : at + choose.randint(0, 2)] = choose.choice(
                [[], [other], [other] * 12, [other[: choose.randrange(len(other))]]]
            )
        return " ".join(parts)

    lines = [damaged(choose.choice(ACCEPTED)) for _ in range(20_000)]
    assert len(translate(lines)) == len(lines)
