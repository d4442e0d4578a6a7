/* An emulator of AMD's GPUs, which the virtual GPU's library hands its launches to. This file is
   the whole of it, as one unit to compile. LANES is the size of a wave, 32 or 64. */

/* From machine code to steps. */
#include "decoding/comgr.c"
#include "decoding/parse.c"
#include "decoding/table.c"
#include "decoding/operands.c"
#include "decoding/vector.c"
#include "decoding/blocks.c"

/* What each instruction does. */
#include "instructions/control.c"
#include "instructions/modes.c"
#include "instructions/scalars.c"
#include "instructions/scalar_floats.c"
#include "instructions/integers.c"
#include "instructions/floats.c"
#include "instructions/conversions.c"
#include "instructions/comparisons.c"
#include "instructions/packed.c"
#include "instructions/dot_products.c"
#include "instructions/matrices.c"
#include "instructions/cross_lane.c"
#include "instructions/dpp.c"
#include "instructions/indexing.c"
#include "instructions/addresses.c"
#include "instructions/transfers.c"
#include "instructions/atomics.c"
#include "instructions/scalar_loads.c"

/* From a launch to waves that run. */
#include "running/launch.c"
#include "running/workgroups.c"
#include "running/lockstep.c"
#include "running/threads.c"
#include "running/sanitizer.c"
#include "running/reports.c"
