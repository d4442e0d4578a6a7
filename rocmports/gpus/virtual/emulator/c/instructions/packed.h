/* The modifiers of instructions on two values at once. */
#pragma once
#include "../instruction.h"

/* For the low and the high result, a bit for each source: whether it gives its high part, and
   whether that is negated. */
struct selection {
    u32 takes_high[2], negates[2];
};

/* packed.c */
struct selection selection_of(struct instruction *in, u32 default_for_high);
place two_halves(struct instruction *in, struct selection selection, int index);
