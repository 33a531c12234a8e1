// Chooses a Matmul's split over cores and its base block. The result keeps the documented constraints, and need not
// be the one that the vendor's library would choose.
#pragma once
#include "tiling/matmul_depths.h"

namespace cannbot::mm {

// What the host has said about one of M, N and K. A value that it has not set is not positive.
struct AxisWish {
    int64_t length = -1;
    int64_t single = -1;
    int64_t leastSingle = -1;
    int64_t mostSingle = -1;
    int64_t singleUnit = -1;
    int64_t base = -1;

    // One core's part when there are to be `parts`, or 0 if that breaks a wish.
    CANNBOT_FN int64_t Part(int64_t parts, int64_t unit) const
    {
        if (single > 0) {
            return Least(single, length);
        }
        const int64_t multiple = singleUnit <= 0 ? unit : singleUnit % unit == 0 ? singleUnit : singleUnit * unit;
        const int64_t part = Least(RoundUp(Most(Parts(length, parts), Most(leastSingle, base)), multiple), length);
        return mostSingle > 0 && part > mostSingle ? 0 : part;
    }
};

struct Planner {
    // The block that the vendor recommends for 16-bit data.
    static constexpr int64_t usualM = 128, usualN = 256;

    AxisWish m, n, k;
    Storage a{32, false}, b{32, true};
    int64_t cores = 1;
    bool splitsK = false;
    // Of a column's bias and scale in L1, and of an element of C if it goes to the Unified Buffer.
    int64_t biasBytes = 0, scaleBytes = 0, localResultBytes = 0;
    int64_t l1 = 0, l0a = 0, l0b = 0, l0c = 0, ub = 0, biasTable = 0;

    // The tiling's order must be set.
    CANNBOT_FN bool Plan(TCubeTiling& tiling) const
    {
        return m.length > 0 && n.length > 0 && k.length > 0 && cores > 0 && SplitOverCores(tiling) &&
               ChooseBase(tiling);
    }

private:
    CANNBOT_FN int64_t KUnit() const { return Most(a.KUnit(), b.KUnit()); }

    // Takes the split under which a core loads least, and then computes least.
    CANNBOT_FN bool SplitOverCores(TCubeTiling& tiling) const
    {
        const int64_t baseM = m.base > 0 ? m.base : usualM, baseN = n.base > 0 ? n.base : usualN;
        AxisWish wideN = n, longK = k;
        // Narrower rows and shorter sums would save less than they cost.
        wideN.leastSingle = Most(n.leastSingle, n.mostSingle > 0 ? 0 : Parts(n.length, Parts(n.length, baseN)));
        longK.leastSingle = Most(k.leastSingle, k.mostSingle > 0 ? 0 : 512);
        const bool isGiven = m.single > 0 && n.single > 0;
        int64_t leastLoad = INT64_MAX, leastArea = 0;
        for (int64_t kParts = 1; kParts <= (splitsK ? cores : 1); ++kParts) {
            for (int64_t nParts = 1; kParts * nParts <= cores; ++nParts) {
                const int64_t rows = m.Part(cores / kParts / nParts, a.OuterUnit());
                const int64_t columns = wideN.Part(nParts, b.OuterUnit()), depth = longK.Part(kParts, KUnit());
                if (rows == 0 || columns == 0 || depth == 0) {
                    continue;
                }
                const int64_t used =
                    Parts(m.length, rows) * Parts(n.length, columns) * (splitsK ? Parts(k.length, depth) : 1);
                const int64_t load = Parts(columns, baseN) * (rows + Parts(rows, baseM) * baseN) * depth;
                const int64_t area = rows * columns;
                // Between equals, the cut goes across the base block's shorter side.
                const bool wins = load != leastLoad   ? load < leastLoad
                                  : area != leastArea ? area < leastArea
                                                      : baseN < baseM;
                if (wins && (used <= cores || isGiven)) {
                    leastLoad = load;
                    leastArea = area;
                    tiling.usedCoreNum = Least(used, cores);
                    tiling.singleCoreM = rows;
                    tiling.singleCoreN = columns;
                    tiling.singleCoreK = depth;
                }
            }
        }
        return leastLoad != INT64_MAX;
    }

    CANNBOT_FN bool ChooseBase(TCubeTiling& tiling) const
    {
        const int64_t allM = RoundUp(tiling.singleCoreM, a.OuterUnit()),
                      allN = RoundUp(tiling.singleCoreN, b.OuterUnit());
        if (m.base > allM || n.base > allN) {
            return false;
        }
        int64_t baseM = m.base > 0 ? m.base : Least(usualM, allM), baseN = n.base > 0 ? n.base : Least(usualN, allN);
        while (!Fits(tiling, baseM, baseN)) {
            const bool mayCutM = m.base <= 0 && baseM > a.OuterUnit(), mayCutN = n.base <= 0 && baseN > b.OuterUnit();
            if (mayCutN && (baseN >= baseM || !mayCutM)) {
                baseN = RoundUp(baseN / 2, b.OuterUnit());
            } else if (mayCutM) {
                baseM = RoundUp(baseM / 2, a.OuterUnit());
            } else {
                return false;
            }
        }
        return true;
    }

    // Completes the tiling around a block of C, with the longest baseK that leaves room for double buffers.
    CANNBOT_FN bool Fits(TCubeTiling& tiling, int64_t baseM, int64_t baseN) const
    {
        if (baseM * baseN * sumBytes > l0c || baseM * baseN * localResultBytes > ub ||
            (biasBytes > 0 && baseN * sumBytes > biasTable)) {
            return false;
        }
        const int64_t room = l1 - baseN * (biasBytes + scaleBytes);
        const int64_t unitA = a.Bytes(baseM, KUnit()), unitB = b.Bytes(baseN, KUnit());
        const int64_t units = Least(Least(l0a / unitA, l0b / unitB), room / (unitA + unitB)) / 2;
        tiling.baseM = baseM;
        tiling.baseN = baseN;
        tiling.baseK = k.base > 0 ? k.base : Least(Most(units, 1), Parts(tiling.singleCoreK, KUnit())) * KUnit();
        tiling.dbL0A = Least(2, l0a / a.Bytes(baseM, tiling.baseK));
        tiling.dbL0B = Least(2, l0b / b.Bytes(baseN, tiling.baseK));
        tiling.dbL0C = 1;
        tiling.shareL0CSize = baseM * baseN * sumBytes;
        return tiling.dbL0A > 0 && tiling.dbL0B > 0 && PlanDepths(tiling, a, b, room);
    }
};

}  // namespace cannbot::mm
