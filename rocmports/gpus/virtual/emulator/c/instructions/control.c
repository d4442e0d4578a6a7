/* Branches, barriers, messages and hints. */
#include "../instruction.h"

/* In a block's last step, y is the address of the next instruction. */
void emit_last(struct instruction *in, struct step step) {
    step.y = in->address + in->size;
    emit(in, step);
    in->draft->ended = true;
    if (in->draft->indexing) refuse(in, "a branch while registers are indexed");
}

static u64 branch_target(struct instruction *in, const struct operand *distance) {
    if (distance->kind != INTEGER) refuse(in, "an unknown branch target");
    return in->address + in->size + 4 * (i16)distance->integer;
}

static void lower_branch(struct instruction *in, const struct meaning *meaning) {
    emit_last(in, (struct step){meaning->run, .x = branch_target(in, in->operands)});
}

#define BRANCH(name, condition)                           \
    STEP(name) { w->pc = condition ? step->x : step->y; } \
    MEANING(lower_branch, name, #name)
BRANCH(s_branch, true);
BRANCH(s_cbranch_scc0, !w->s[SCC]);
BRANCH(s_cbranch_scc1, w->s[SCC]);
BRANCH(s_cbranch_vccz, !mask_in(w, VCC));
BRANCH(s_cbranch_vccnz, mask_in(w, VCC));
BRANCH(s_cbranch_execz, !exec(w));
BRANCH(s_cbranch_execnz, exec(w));

STEP(call) {
    w->pc = scalar_pair(w, step->sa) | step->x;
    *(u64 *)&w->s[step->sd] = step->y;
}

static void lower_call(struct instruction *in, const struct meaning *meaning) {
    bool links = in->operand_count == 2;
    const struct operand *target = &in->operands[links];
    struct step step = {call, .sd = links ? scalar_result(in, in->operands) : SINK, .sa = ZERO};
    if (target->kind == SCALAR_REGISTER) step.sa = target->number;
    else step.x = branch_target(in, target);
    emit_last(in, step);
}
MEANING(lower_call, NULL, "s_setpc_b64 s_swappc_b64 s_call_b64");

static void lower_get_pc(struct instruction *in, const struct meaning *meaning) {
    emit(in, (struct step){step_of("s_mov_b64"), .sd = scalar_result(in, in->operands), .sa = ZERO,
                           .x = in->address + in->size});
}
MEANING(lower_get_pc, NULL, "s_getpc_b64");

STEP(go_on) {
    w->pc = step->y;
    w->state = step->x;
}

static void end_block_as(struct instruction *in, enum state state) {
    emit_last(in, (struct step){go_on, .x = state});
}

void end_block(struct instruction *in) { end_block_as(in, RUNNING); }

static void lower_sleep(struct instruction *in, const struct meaning *meaning) {
    end_block_as(in, SLEEPING);
}
MEANING(lower_sleep, NULL, "s_sleep");

static void lower_end(struct instruction *in, const struct meaning *meaning) {
    end_block_as(in, ENDED);
}
MEANING(lower_end, NULL, "s_endpgm");

/* gfx12 signals and waits apart, and -1 names the workgroup's barrier. Waiting does both here. */
static void lower_barrier(struct instruction *in, const struct meaning *meaning) {
    if (in->operand_count && (i16)in->operands[0].integer != -1) refuse(in, "an unknown barrier");
    if (!strstr(in->name, "signal")) end_block_as(in, AT_BARRIER);
}
MEANING(lower_barrier, NULL, "s_barrier s_barrier_signal s_barrier_wait");

/* A barrier for one wave of each workgroup, which cooperative launches use before gfx942. The
   register holds their number less one. A wave that must wait runs this instruction again. */
STEP(grid_barrier) {
    u64 *arrivals = &w->group->job->grid_arrivals;
    if (!w->awaited_arrivals) {
        u64 count = (u64)row_at(w, step->a)[exec(w) ? _tzcnt_u64(exec(w)) : 0] + 1;
        w->awaited_arrivals =
            (__atomic_fetch_add(arrivals, 1, __ATOMIC_SEQ_CST) / count + 1) * count;
    }
    bool is_open = __atomic_load_n(arrivals, __ATOMIC_SEQ_CST) >= w->awaited_arrivals;
    if (is_open) w->awaited_arrivals = 0;
    w->pc = is_open ? step->y : step->address;
    w->state = is_open ? RUNNING : SLEEPING;
}

static void lower_grid_barrier(struct instruction *in, const struct meaning *meaning) {
    modifier(in, "gds");
    emit_last(in, (struct step){grid_barrier, .a = vector_register(in, in->operands)});
}
MEANING(lower_grid_barrier, NULL, "ds_gws_barrier");

STEP(trap) { fault(w, step->address, "a trap"); }

static void lower_trap(struct instruction *in, const struct meaning *meaning) {
    enum { FOR_A_DEBUGGER = 3 }; /* With none attached, the wave goes on. */
    if (in->operands[0].integer != FOR_A_DEBUGGER) emit_last(in, (struct step){.run = trap});
}
MEANING(lower_trap, NULL, "s_trap s_sethalt");

/* Every load and store completes at once, and there are no caches. A workgroup has one thread, so
   its own fences are hints too. */
static void lower_hint(struct instruction *in, const struct meaning *meaning) {
    in->modifier_count = 0;
}
MEANING(lower_hint, NULL,
        "s_nop v_nop s_clause s_delay_alu s_setprio s_wakeup s_waitcnt s_waitcnt_* s_wait_* "
        "s_inst_prefetch s_set_inst_prefetch_distance s_prefetch_* s_singleuse_vdst "
        "s_dcache_wb s_dcache_inv s_gl1_inv buffer_gl0_inv");

STEP(fence) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

static void lower_fence(struct instruction *in, const struct meaning *meaning) {
    const char *scope = modifier(in, "scope") ?: "";
    in->modifier_count = 0;
    if (strcmp(scope, "SCOPE_SE")) emit(in, (struct step){.run = fence});
}
MEANING(lower_fence, NULL,
        "buffer_gl1_inv buffer_inv buffer_invl2 buffer_wbl2 buffer_wbinvl1 buffer_wbinvl1_vol "
        "global_inv global_wb global_wbinv");

/* printf, malloc and assert wake the host like this. */
STEP(interrupt) { w->group->job->launch.driver->interrupt(w->s[M0] & 0xffffff); }

static void lower_message(struct instruction *in, const struct meaning *meaning) {
    const char *message = in->operands[in->operand_count > 1].text ?: "";
    if (strstr(message, "MSG_INTERRUPT")) emit(in, (struct step){.run = interrupt});
    else if (strstr(message, "GET_DOORBELL")) /* How gfx11 starts a trap. */
        emit_last(in, (struct step){.run = trap});
    else if (strstr(message, "GET_REALTIME") && strstr(in->name, "b64"))
        emit(in, (struct step){step_of("s_memrealtime"), .sd = scalar_result(in, in->operands)});
    else if (!strstr(message, "MSG_DEALLOC_VGPRS")) refuse(in, "an unknown message");
}
MEANING(lower_message, NULL, "s_sendmsg s_sendmsg_rtn_b32 s_sendmsg_rtn_b64");
