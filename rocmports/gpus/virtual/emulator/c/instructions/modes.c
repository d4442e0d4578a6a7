/* The hardware's own registers: clocks, and the modes of floating point. */
#include "../instruction.h"

/* Every clock ticks at 100 MHz, as the driver says the steady one does. */
STEP(read_clock) { *(u64 *)&w->s[step->sd] = clock_ns() / 10; }
STEP(read_part_of_clock) { w->s[step->sd] = clock_ns() / 10 >> step->x & step->y; }
MEANING(lower_scalar, read_clock, "U= s_memtime s_memrealtime");

static void lower_get_register(struct instruction *in, const struct meaning *meaning) {
    const char *name = in->operands[1].text ?: "";
    struct step step = {read_part_of_clock, .sd = scalar_result(in, in->operands), .y = UINT32_MAX};
    if (!strcmp(name, "hwreg(HW_REG_SHADER_CYCLES_HI)")) step.x = 32;
    else if (!strcmp(name, "hwreg(HW_REG_SHADER_CYCLES, 0, 20)")) step.y = (1 << 20) - 1;
    else if (strcmp(name, "hwreg(HW_REG_SHADER_CYCLES_LO)")) refuse(in, "an unknown register");
    emit(in, step);
}
MEANING(lower_get_register, NULL, "s_getreg_b32");

/* Scratch is wherever the emulator put it, so a kernel need not say. */
static void lower_set_register(struct instruction *in, const struct meaning *meaning) {
    if (!strstr(in->operands[0].text ?: "", "FLAT_SCR")) refuse(in, "an unknown register");
}
MEANING(lower_set_register, NULL, "s_setreg_b32");

/* Kernels that flush denormal floats turn that off around a division, and on again. Other kernels
   are lowered without the steps that flush, so they cannot turn it on. */
static void set_denormal_mode(struct instruction *in, u32 mode) {
    bool keeps_all = mode == (KEEPS_F16_AND_F64 | KEEPS_F32);
    if (!keeps_all && !(mode == KEEPS_F16_AND_F64 && in->draft->flushes))
        refuse(in, "an unknown denormal mode");
    emit(in, (struct step){step_of("s_mov_b32"), .sd = DENORMAL_MODE, .sa = ZERO, .x = mode});
}

static void lower_denormal_mode(struct instruction *in, const struct meaning *meaning) {
    set_denormal_mode(in, in->operands[0].integer);
}
MEANING(lower_denormal_mode, NULL, "s_denorm_mode");

static void lower_set_mode(struct instruction *in, const struct meaning *meaning) {
    if (strcmp(in->operands[0].text ?: "", "hwreg(HW_REG_MODE, 4, 2)"))
        refuse(in, "an unknown mode");
    set_denormal_mode(in, KEEPS_F16_AND_F64 | (in->operands[1].integer & KEEPS_F32));
}
MEANING(lower_set_mode, NULL, "s_setreg_imm32_b32");
