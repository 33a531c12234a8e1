#pragma once
#include "register/tilingdata_base.h"

namespace optiling {
constexpr uint32_t FACTORS = 2;

BEGIN_TILING_DATA_DEF(ScaledSumTiling)
TILING_DATA_FIELD_DEF(uint8_t, isUnused);
TILING_DATA_FIELD_DEF(uint32_t, length);
TILING_DATA_FIELD_DEF_ARR(float, FACTORS, factors);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(ScaledSum, ScaledSumTiling)
} // namespace optiling
