// The host's side of the high-level API.
#pragma once
#pragma GCC system_header

// Programs rely on getting these with the vendor's header.
#include <algorithm>
#include <cmath>
#include <string>

#include "register/tilingdata_base.h"
#include "tiling/elementwise.h"
#include "tiling/matmul.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/rowwise.h"
#include "tiling/sort.h"
