// Matmul's tiling, and the sizes that both its planner and its kernel work out from one.
#pragma once
#include "cannbot/gate.h"

#define CANNBOT_CUBE_TILING_FIELDS(X)                                                                                 \
    X(usedCoreNum) X(M) X(N) X(Ka) X(Kb) X(singleCoreM) X(singleCoreN) X(singleCoreK) X(baseM) X(baseN) X(baseK)      \
    X(depthA1) X(depthB1) X(stepM) X(stepN) X(isBias) X(transLength) X(iterateOrder) X(shareMode) X(shareL1Size)      \
    X(shareL0CSize) X(shareUbSize) X(batchM) X(batchN) X(singleBatchM) X(singleBatchN) X(stepKa) X(stepKb)            \
    X(depthAL1CacheUB) X(depthBL1CacheUB) X(dbL0A) X(dbL0B) X(dbL0C) X(ALayoutInfoB) X(ALayoutInfoS) X(ALayoutInfoN)  \
    X(ALayoutInfoG) X(ALayoutInfoD) X(BLayoutInfoB) X(BLayoutInfoS) X(BLayoutInfoN) X(BLayoutInfoG) X(BLayoutInfoD)   \
    X(CLayoutInfoB) X(CLayoutInfoS1) X(CLayoutInfoN) X(CLayoutInfoG) X(CLayoutInfoS2) X(BatchNum) X(mxTypePara)

namespace AscendC::tiling {

struct TCubeTiling {
#define CANNBOT_FIELD(name) int32_t name = 0;
    CANNBOT_CUBE_TILING_FIELDS(CANNBOT_FIELD)
#undef CANNBOT_FIELD
};

}  // namespace AscendC::tiling

using AscendC::tiling::TCubeTiling;

#define CANNBOT_CONSTEXPR CANNBOT_UNSEEN constexpr

namespace cannbot::mm {

inline constexpr int64_t fractalRows = 16;
inline constexpr int64_t l1Bytes = CANNBOT_CHIP_L1_KIB << 10;
inline constexpr int64_t l0aBytes = CANNBOT_CHIP_L0A_KIB << 10;
inline constexpr int64_t l0bBytes = CANNBOT_CHIP_L0B_KIB << 10;
inline constexpr int64_t l0cBytes = CANNBOT_CHIP_L0C_KIB << 10;
inline constexpr int64_t biasTableBytes = 1024;
// Of a sum in L0C and of a bias in its table: float or int32_t.
inline constexpr int64_t sumBytes = 4;

CANNBOT_CONSTEXPR int64_t Least(int64_t left, int64_t right) { return left < right ? left : right; }
CANNBOT_CONSTEXPR int64_t Most(int64_t left, int64_t right) { return left > right ? left : right; }
CANNBOT_CONSTEXPR int64_t Parts(int64_t length, int64_t part) { return (length + part - 1) / part; }
CANNBOT_CONSTEXPR int64_t RoundUp(int64_t length, int64_t unit) { return Parts(length, unit) * unit; }

// How A or B lies in memory. Its outer axis is M for A and N for B.
struct Storage {
    int64_t bits;
    // True of a transposed A and of a plain B, which are turned on their way to L0.
    bool kIsRows;

    // Elements in a fractal's row of 32 bytes.
    CANNBOT_CONSTEXPR int64_t C0() const { return 256 / bits; }
    // Fractals are turned in squares.
    CANNBOT_CONSTEXPR int64_t OuterUnit() const { return kIsRows ? Most(fractalRows, C0()) : fractalRows; }
    CANNBOT_CONSTEXPR int64_t KUnit() const { return kIsRows ? Most(fractalRows, C0()) : C0(); }

    CANNBOT_CONSTEXPR int64_t Bytes(int64_t outer, int64_t k) const
    {
        return RoundUp(outer, OuterUnit()) * RoundUp(k, KUnit()) * bits / 8;
    }
};

}  // namespace cannbot::mm
