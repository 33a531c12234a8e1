// A tiling that is known when the kernel compiles.
#pragma once
#include "adv_api/matmul/types.h"
#include "tiling/matmul_depths.h"

// A field of -1 is left to the tiling that the kernel is given.
struct MatmulApiStaticTiling {
#define CANNBOT_FIELD(name) int32_t name = -1;
    CANNBOT_CUBE_TILING_FIELDS(CANNBOT_FIELD)
#undef CANNBOT_FIELD
    MatmulConfig cfg = CFG_NORM;
};

namespace AscendC {

CANNBOT_CONSTEXPR MatmulConfig ToMatmulConfig(const MatmulConfig& config) { return config; }
CANNBOT_CONSTEXPR MatmulConfig ToMatmulConfig(const MatmulApiStaticTiling& tiling) { return tiling.cfg; }

template <typename A, typename B, typename C, typename Bias>
CANNBOT_CONSTEXPR MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t l1Size = Impl::L1_SIZE)
{
    using namespace cannbot::mm;
    MatmulApiStaticTiling tiling;
    tiling.cfg = config;
    if (config.basicM == 0 || config.basicN == 0 || config.basicK == 0) {
        return tiling;
    }
    const Storage a{cannbot::bitsOf<typename A::T>, A::isTrans}, b{cannbot::bitsOf<typename B::T>, !B::isTrans};
    tiling.baseM = config.basicM;
    tiling.baseN = config.basicN;
    tiling.baseK = config.basicK;
    tiling.dbL0A = 2 * a.Bytes(tiling.baseM, tiling.baseK) <= l0aBytes ? 2 : 1;
    tiling.dbL0B = 2 * b.Bytes(tiling.baseN, tiling.baseK) <= l0bBytes ? 2 : 1;
    tiling.isBias = config.enableSetBias;
    if (config.singleCoreM == 0 || config.singleCoreN == 0 || config.singleCoreK == 0) {
        return tiling;
    }
    tiling.M = tiling.singleCoreM = config.singleCoreM;
    tiling.N = tiling.singleCoreN = config.singleCoreN;
    tiling.Ka = tiling.Kb = tiling.singleCoreK = config.singleCoreK;
    tiling.iterateOrder = config.iterateOrder == IterateOrder::ORDER_N;
    tiling.dbL0C = 1;
    const int64_t biasBytes = config.enableSetBias ? sizeof(typename Bias::T) : 0;
    const int64_t scaleBytes = isScaled<typename A::T, typename C::T> ? sizeof(uint64_t) : 0;
    PlanDepths(tiling, a, b, l1Size - tiling.baseN * (biasBytes + scaleBytes));
    return tiling;
}

}  // namespace AscendC

namespace cannbot::mm {

CANNBOT_FN void Override(TCubeTiling&, const MatmulConfig&) {}

CANNBOT_FN void Override(TCubeTiling& tiling, const MatmulApiStaticTiling& constant)
{
#define CANNBOT_FIELD(name) tiling.name = constant.name == -1 ? tiling.name : constant.name;
    CANNBOT_CUBE_TILING_FIELDS(CANNBOT_FIELD)
#undef CANNBOT_FIELD
}

}  // namespace cannbot::mm
