// Chooses how many base blocks of A and B stay in L1. It serves the host's tiling and the constant one.
#pragma once
#include "kernel_tiling/cube_tiling.h"

namespace cannbot::mm {

// One operand's share of L1, in base blocks.
struct Share {
    int64_t blockBytes;
    int64_t outerBlocks;
    int64_t step = 1;
    int64_t stepK = 1;
    int64_t copies = 1;

    CANNBOT_CONSTEXPR int64_t Depth() const { return step * stepK * copies; }
    CANNBOT_CONSTEXPR int64_t Bytes() const { return Depth() * blockBytes; }

    // Keeps all of K for one row of blocks, twice if the next row can load meanwhile.
    CANNBOT_CONSTEXPR void Hold(int64_t kBlocks, int64_t room)
    {
        stepK = kBlocks;
        copies = outerBlocks > 1 && 2 * kBlocks * blockBytes <= room ? 2 : 1;
    }

    // Passes K through two buffers, whose length is a power of two so that copies stay aligned.
    CANNBOT_CONSTEXPR void Stream(int64_t kBlocks, int64_t room)
    {
        copies = 2 * blockBytes <= room ? 2 : 1;
        for (stepK = 1; 2 * stepK <= kBlocks && 2 * Bytes() <= room;) {
            stepK *= 2;
        }
    }
};

// Fills in steps and depths from the single core's shape, the base block and the order. False if nothing fits.
template <typename Tiling>
CANNBOT_CONSTEXPR bool PlanDepths(Tiling& tiling, Storage storageA, Storage storageB, int64_t room)
{
    const int64_t kBlocks = Parts(tiling.singleCoreK, tiling.baseK);
    Share a{storageA.Bytes(tiling.baseM, tiling.baseK), Parts(tiling.singleCoreM, tiling.baseM)};
    Share b{storageB.Bytes(tiling.baseN, tiling.baseK), Parts(tiling.singleCoreN, tiling.baseN)};
    // Successive blocks of C use the same part of one operand, and sweep over the other.
    Share& still = tiling.iterateOrder == 0 ? b : a;
    Share& swept = tiling.iterateOrder == 0 ? a : b;
    const int64_t stillRow = kBlocks * still.blockBytes, sweptWhole = swept.outerBlocks * kBlocks * swept.blockBytes;
    if (stillRow + sweptWhole <= room) {
        swept.step = swept.outerBlocks;
        swept.stepK = kBlocks;
        still.Hold(kBlocks, room - sweptWhole);
    } else if (swept.outerBlocks > 1 && stillRow + 4 * swept.blockBytes <= room) {
        swept.Stream(kBlocks, room - stillRow);
        still.Hold(kBlocks, room - swept.Bytes());
    } else {
        // A longer step gives longer copies only to an operand whose rows run along K, so that one chooses first.
        Share& first = storageB.kIsRows ? a : b;
        Share& second = storageB.kIsRows ? b : a;
        first.Stream(kBlocks, Least(RoundUp(room / 2, 1024), room - second.blockBytes));
        second.Stream(kBlocks, room - first.Bytes());
        // The MDL template wants one operand's number of steps to divide the other's.
        const int64_t stepsA = Parts(kBlocks, a.stepK), stepsB = Parts(kBlocks, b.stepK);
        if (Most(stepsA, stepsB) % Least(stepsA, stepsB) != 0) {
            a.stepK = b.stepK = Least(a.stepK, b.stepK);
        }
    }
    tiling.stepM = a.step;
    tiling.stepKa = a.stepK;
    tiling.depthA1 = a.Depth();
    tiling.stepN = b.step;
    tiling.stepKb = b.stepK;
    tiling.depthB1 = b.Depth();
    tiling.shareL1Size = a.Bytes() + b.Bytes();
    return a.Bytes() + b.Bytes() <= room;
}

}  // namespace cannbot::mm
