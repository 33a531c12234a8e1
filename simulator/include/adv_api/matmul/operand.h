// The way of A or B from global memory through L1 to L0.
#pragma once
#include "adv_api/matmul/job.h"

namespace cannbot::mm {

// The longest step between rows, or between columns of fractals, that one copy takes.
inline constexpr int64_t maxStride = 65535;

inline constexpr AscendC::IsResetLoad3dConfig withoutPadding{true, false};

// A job's terms for A or for B, so that one code serves both.
struct Side {
    Matrix matrix;
    Storage storage;
    int64_t length, base, step, stepK, depth;
    // Of the whole matrix as it is stored.
    int64_t rows, stride;
};

CANNBOT_FN Side SideA(const Job& job, int64_t bits)
{
    const TCubeTiling& t = job.tiling;
    const bool kIsRows = job.a.isTransposed;
    return {job.a,     {bits, kIsRows},      t.singleCoreM,       t.baseM, t.stepM, t.stepKa,
            t.depthA1, kIsRows ? t.Ka : t.M, kIsRows ? t.M : t.Ka};
}

CANNBOT_FN Side SideB(const Job& job, int64_t bits)
{
    const TCubeTiling& t = job.tiling;
    const bool kIsRows = !job.b.isTransposed;
    return {job.b,     {bits, kIsRows},      t.singleCoreN,       t.baseN, t.stepN, t.stepKb,
            t.depthB1, kIsRows ? t.Kb : t.N, kIsRows ? t.N : t.Kb};
}

// L1 holds panels in NZ format: one base block each under the Norm template, and a step of them under MDL.
template <typename T, TPosition l0>
class Operand {
public:
    // Forgets what L1 holds, and returns the bytes that it will take.
    CANNBOT_FN int64_t Begin(const Job& job, const Side& chosen)
    {
        side = chosen;
        k = job.tiling.singleCoreK;
        baseK = job.tiling.baseK;
        kBlocks = job.KBlocks();
        // A block that ends inside a fractal cannot be cut from a larger panel.
        takesSteps = job.LoadsSteps() && side.base % side.storage.OuterUnit() == 0 && baseK % side.storage.KUnit() == 0;
        span = takesSteps ? side.step : 1;
        spanK = takesSteps ? side.stepK : 1;
        slots = Least(Most(side.depth / (span * spanK), 1), maxSlots);
        slotBytes = side.storage.Bytes(span * side.base, spanK * baseK);
        __builtin_memset(held, -1, sizeof(held));
        return slots * slotBytes;
    }

    CANNBOT_FN void Place(int64_t address)
    {
        space =
            LocalTensor<uint8_t>(l0 == TPosition::A2 ? TPosition::A1 : TPosition::B1, address, slots * slotBytes).view;
    }

    CANNBOT_FN int64_t SlotBytes() const { return slotBytes; }

    // Makes the panel of a base block the present one. True if it had to be copied.
    CANNBOT_FN bool Fetch(const Job& job, int64_t outerBlock, int64_t kBlock)
    {
        const int64_t outerPanel = outerBlock / span, kPanel = kBlock / spanK, name = outerPanel * kBlocks + kPanel;
        if (held[slot] == name) {
            return false;
        }
        Signal(PIPE_MTE1, firstMark + slot);
        slot = SlotFor(outerPanel, kPanel, name);
        outerStart = outerPanel * span * side.base;
        kStart = kPanel * spanK * baseK;
        const int64_t outerLength = Least(span * side.base, side.length - outerStart),
                      kLength = Least(spanK * baseK, k - kStart);
        const bool kIsRows = side.storage.kIsRows;
        const int64_t height = kIsRows ? kLength : outerLength, width = kIsRows ? outerLength : kLength;
        rows = RoundUp(height, kIsRows ? side.storage.KUnit() : fractalRows);
        columns = RoundUp(width, kIsRows ? side.storage.OuterUnit() : c0);
        if (held[slot] == name) {
            return false;
        }
        held[slot] = name;
        Await(PIPE_MTE2, firstMark + slot);
        const int64_t row = kIsRows ? kStart : outerStart, column = kIsRows ? outerStart : kStart;
        if (side.matrix.copy != nullptr) {
            const bool isA = l0 == TPosition::A2;
            side.matrix.copy(Panel<int8_t>(), reinterpret_cast<const void*>(side.matrix.view.address),
                             isA ? outerBlock : kBlock, isA ? kBlock : outerBlock, isA ? outerLength : kLength,
                             isA ? kLength : outerLength, job.userInfo, job.userData);
        } else if (side.matrix.format == CubeFormat::NZ) {
            CopyFractals(row, column, height, width);
        } else {
            CopyRows(row, column, height, width);
        }
        return true;
    }

    // Loads a base block of the present panel, `outer` by `depth` elements long.
    CANNBOT_FN void Load(const LocalTensor<T>& target, int64_t outerBlock, int64_t kBlock, int64_t outer,
                         int64_t depth) const
    {
        const int64_t outerAt = outerBlock * side.base - outerStart, kAt = kBlock * baseK - kStart;
        if (side.storage.kIsRows && bitsOf<T> < 16) {
            LoadSquares(target, outerAt, kAt, outer, depth);
        } else if (side.storage.kIsRows) {
            LoadWindow(target, kAt, outerAt, RoundUp(depth, fractalRows), RoundUp(outer, fractalRows));
        } else if (l0 == TPosition::A2) {
            LoadWindow(target, outerAt, kAt, RoundUp(outer, fractalRows), RoundUp(depth, c0));
        } else {
            LoadFractals(target, outerAt, kAt, outer, depth);
        }
    }

private:
    static constexpr int64_t c0 = 256 / bitsOf<T>, maxSlots = 64;
    static constexpr int64_t firstMark = markPanels + (l0 == TPosition::A2 ? 0 : maxSlots);
    // Copies count int4b_t in pairs.
    using Unit = std::conditional_t<bitsOf<T> == 4, int8_t, T>;
    static constexpr int64_t perUnit = bitsOf<Unit> / bitsOf<T>;

    template <typename U>
    CANNBOT_FN LocalTensor<U> Panel(int64_t offset = 0) const
    {
        LocalTensor<U> panel;
        panel.view = space;
        return panel[slot * slotBytes * 8 / bitsOf<U> + offset];
    }

    // Blocks that will be used again keep a slot of their own as far as there are slots. The rest share two.
    CANNBOT_FN int64_t SlotFor(int64_t outerPanel, int64_t kPanel, int64_t name) const
    {
        const int64_t index = outerPanel % side.step * kBlocks + kPanel, own = takesSteps ? 0 : Most(slots - 2, 0);
        if (!takesSteps && slots >= side.step * kBlocks) {
            return outerPanel % (slots / kBlocks) * kBlocks + kPanel;
        }
        if (index < own) {
            return index;
        }
        return held[own] == name ? own : held[slots - 1] == name || slot == own ? slots - 1 : own;
    }

    CANNBOT_FN void CopyRows(int64_t row, int64_t column, int64_t height, int64_t width) const
    {
        const int64_t stride = side.stride / perUnit, atOnce = stride <= maxStride ? height : 1;
        for (int64_t done = 0; done < height; done += atOnce) {
            AscendC::DataCopy(
                Panel<Unit>(done * c0 / perUnit), At<Unit>(side.matrix.view, (row + done) * stride + column / perUnit),
                AscendC::Nd2NzParams(1, atOnce, width / perUnit, 0, Least(stride, maxStride), rows, 1, 0));
        }
    }

    CANNBOT_FN void CopyFractals(int64_t row, int64_t column, int64_t height, int64_t width) const
    {
        const int64_t pitch = RoundUp(side.rows, fractalRows),
                      length = Least(RoundUp(height, fractalRows), pitch - row);
        const int64_t count = Parts(width, c0), atOnce = pitch - length <= maxStride ? count : 1;
        for (int64_t done = 0; done < count; done += atOnce) {
            const int64_t offset = (column + done * c0) * pitch + row * c0;
            AscendC::DataCopy(Panel<Unit>(done * rows * c0 / perUnit), At<Unit>(side.matrix.view, offset / perUnit),
                              AscendC::DataCopyParams(atOnce, length, atOnce > 1 ? pitch - length : 0, rows - length));
        }
    }

    // The panel as an image of one line, under a filter of one pixel. The load to L0B always transposes.
    CANNBOT_FN void LoadWindow(const LocalTensor<T>& target, int64_t row, int64_t column, int64_t height,
                               int64_t width) const
    {
        AscendC::LoadData3DParamsV2<T> params;
        params.l1H = 1;
        params.l1W = rows;
        params.channelSize = columns;
        params.mStartPt = row;
        params.kStartPt = column;
        params.mExtension = height;
        params.kExtension = width;
        params.enTranspose = l0 == TPosition::A2 && side.storage.kIsRows;
        AscendC::LoadData<T, withoutPadding>(target, Panel<T>(), params);
    }

    // A transposed B in NZ format has the fractals of L0B already.
    CANNBOT_FN void LoadFractals(const LocalTensor<T>& target, int64_t row, int64_t column, int64_t height,
                                 int64_t width) const
    {
        const int64_t down = Parts(height, fractalRows), across = Parts(width, c0),
                      atOnce = down * fractalRows == rows ? across : 1;
        for (int64_t done = 0; done < across; done += atOnce) {
            AscendC::LoadData(target[done * down * fractalRows * c0], Panel<T>((column + done * c0) * rows + row * c0),
                              AscendC::LoadData2DParams(0, down * atOnce, 1, 0, 0, false, 0));
        }
    }

    // Integers are turned in squares of c0 by c0, each of which becomes several fractals.
    CANNBOT_FN void LoadSquares(const LocalTensor<T>& target, int64_t outerAt, int64_t kAt, int64_t outer,
                                int64_t depth) const
    {
        const int64_t alongOuter = Parts(outer, c0), alongK = Parts(depth, c0), first = outerAt * rows + kAt * c0;
        for (int64_t line = 0; line < (l0 == TPosition::A2 ? alongOuter : alongK); ++line) {
            if (l0 == TPosition::A2) {
                AscendC::LoadDataWithTranspose(target[line * alongK * c0 * c0], Panel<T>(first + line * c0 * rows),
                                               AscendC::LoadData2dTransposeParams(0, alongK, 1, 0, alongK - 1));
            } else {
                AscendC::LoadDataWithTranspose(
                    target[line * RoundUp(outer, fractalRows) * c0], Panel<T>(first + line * c0 * c0),
                    AscendC::LoadData2dTransposeParams(0, alongOuter, rows / c0, c0 / fractalRows - 1, 0));
            }
        }
    }

    Side side;
    LocalView space;
    bool takesSteps;
    int64_t k, baseK, kBlocks;
    // A panel's base blocks along each axis.
    int64_t span, spanK;
    int64_t slots, slotBytes;
    // The name of each slot's panel.
    int64_t held[maxSlots];
    // The present panel: its slot, its first element, and its padded shape.
    int64_t slot = 0, outerStart, kStart, rows, columns;
};

}  // namespace cannbot::mm
