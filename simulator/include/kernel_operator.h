// Ascend C for Atlas A2, as the simulator runs it. Integers are wider than the vendor's and every dtype compiles:
// the simulator judges them.
#pragma once
#pragma GCC system_header
#include "cannbot/prelude.h"

#include "basic/compare.h"
#include "basic/composed_copy.h"
#include "basic/constants.h"
#include "basic/copy.h"
#include "basic/cube.h"
#include "basic/debug.h"
#include "basic/dequantize.h"
#include "basic/elementwise.h"
#include "basic/fixpipe.h"
#include "basic/lanes.h"
#include "basic/queue.h"
#include "basic/rearrange.h"
#include "basic/reduce.h"
#include "basic/scalar.h"
#include "basic/sort.h"
#include "basic/sync.h"
#include "basic/system.h"
#include "basic/tensor.h"
#include "basic/tiling.h"

#ifdef CANNBOT_HIGH_LEVEL
#include "adv_api/adv_api.h"
#endif
