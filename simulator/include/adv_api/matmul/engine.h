// A cube core's work on a job: base blocks of C, each summed in L0C and then stored.
#pragma once
#include "adv_api/matmul/operand.h"

namespace cannbot::mm {

// One thing that the owner of a Matmul object has the cube core do.
struct Command {
    enum Verb { Compute, Store, ComputeAndStore, End };

    Verb verb;
    // The first of a product, before which L1 holds nothing of use.
    bool begins;
    // Whether to add to what L0C holds.
    bool accumulates;
    int64_t firstTile, tiles;
    Output output;
    // L0C of the kernel's own, if it has any bytes.
    LocalView sums;
};

// The distance between C's rows, or between the rows of its fractals, and where a tile starts.
struct Placement {
    int64_t offset, pitch, fractalWidth;
};

template <typename C>
CANNBOT_FN Placement PlaceOf(const Job& job, const Tile& tile, bool isSequential)
{
    const TCubeTiling& t = job.tiling;
    const int64_t row = tile.row * t.baseM, column = tile.column * t.baseN, perBlock = 32 / sizeof(C);
    if (job.formatOfC != CubeFormat::NZ) {
        const int64_t width =
            RoundUp(job.widthOfC != 0 ? job.widthOfC : t.N, job.formatOfC == CubeFormat::ND_ALIGN ? perBlock : 1);
        return isSequential ? Placement{0, job.Width(tile), 0} : Placement{row * width + column, width, 0};
    }
    const bool splits = job.config.isEnableChannelSplit;
    const int64_t width = splits ? perBlock : Most(fractalRows, perBlock),
                  height = RoundUp(t.M, splits ? fractalRows : 1);
    return isSequential ? Placement{0, RoundUp(job.Height(tile), fractalRows), width}
                        : Placement{column * height + row * width, height, width};
}

template <typename T, typename C, typename Bias>
class Engine {
public:
    CANNBOT_FN void Run(const Job& job, const Command& command)
    {
        if (command.verb == Command::End) {
            return End();
        }
        if (command.begins) {
            isReady = Begin(job);
        }
        for (int64_t index = command.firstTile; index < command.firstTile + command.tiles; ++index) {
            const Tile tile = job.TileAt(index);
            if (isReady && !job.Skips(tile) && command.verb != Command::Store) {
                Compute(job, tile, command);
            }
            if (isReady && !job.Skips(tile) && command.verb != Command::Compute) {
                // In a run of sequential tiles each has the room of a whole base block.
                const bool follows = command.output.isSequential && command.verb == Command::ComputeAndStore;
                Store(job, tile, command.output, follows ? index * job.tiling.baseM * job.tiling.baseN : 0);
            }
        }
    }

    // All objects use the same L1 and L0, so the next one must come after this one's work.
    CANNBOT_FN void End()
    {
        if (layout.end != 0) {
            Order(PIPE_FIX, PIPE_M);
            Order(PIPE_M, PIPE_MTE1);
            Order(PIPE_MTE1, PIPE_MTE2);
            layout = {};
        }
    }

private:
    // The copy into the bias table counts in these.
    static constexpr int64_t biasBurst = 64;

    // What decides which bytes each mark guards.
    struct Layout {
        int64_t start, slotA, startOfB, slotB, end, halves, sumBytes;
    };

    CANNBOT_FN bool Begin(const Job& job)
    {
        const TCubeTiling& t = job.tiling;
        const Side sideA = SideA(job, bitsOf<T>), sideB = SideB(job, bitsOf<T>);
        const int64_t start = Call("FreeL1"), startOfB = start + a.Begin(job, sideA),
                      startOfBias = startOfB + b.Begin(job, sideB);
        const int64_t startOfScales = startOfBias + (job.hasBias ? RoundUp(t.baseN * sizeof(Bias), biasBurst) : 0);
        const int64_t end = startOfScales + (job.hasScales ? t.baseN * sizeof(uint64_t) : 0);
        if (!Require(end <= l1Bytes, "make the depths smaller",
                     "Matmul's depthA1 and depthB1 need L1 up to byte %ld, and it holds %ld", end, l1Bytes)) {
            return false;
        }
        const bool halves = t.dbL0A == 2 && t.dbL0B == 2 && 2 * sideA.storage.Bytes(t.baseM, t.baseK) <= l0aBytes &&
                            2 * sideB.storage.Bytes(t.baseN, t.baseK) <= l0bBytes;
        const Layout wanted{start, a.SlotBytes(), startOfB, b.SlotBytes(), end, halves, t.baseM * t.baseN * sumBytes};
        if (__builtin_memcmp(&wanted, &layout, sizeof(Layout)) == 0) {
            return true;
        }
        End();
        layout = wanted;
        turn = bank = 0;
        a.Place(start);
        b.Place(startOfB);
        biasInL1 = LocalTensor<uint8_t>(TPosition::C1, startOfBias, startOfScales - startOfBias).view;
        scalesInL1 = LocalTensor<uint8_t>(TPosition::C1, startOfScales, end - startOfScales).view;
        biasTable = LocalTensor<uint8_t>(TPosition::C2, 0, job.hasBias ? biasTableBytes : 0).view;
        l0a = LocalTensor<uint8_t>(TPosition::A2, 0, l0aBytes).view;
        l0b = LocalTensor<uint8_t>(TPosition::B2, 0, l0bBytes).view;
        l0c = LocalTensor<uint8_t>(TPosition::CO1, 0, layout.sumBytes * (t.dbL0C == 2 ? 2 : 1)).view;
        return true;
    }

    template <typename U>
    CANNBOT_FN static LocalTensor<U> In(const LocalView& view, int64_t bytes = 0)
    {
        LocalTensor<U> tensor;
        tensor.view = view;
        return tensor[bytes * 8 / bitsOf<U>];
    }

    CANNBOT_FN void Compute(const Job& job, const Tile& tile, const Command& command)
    {
        const int64_t height = job.Height(tile), width = job.Width(tile), baseK = job.tiling.baseK;
        const bool isOurs = command.sums.bytes == 0, addsBias = job.hasBias && !command.accumulates;
        if (isOurs && !command.accumulates) {
            bank = l0c.bytes > layout.sumBytes ? 1 - bank : 0;
        }
        const LocalTensor<Sum<T>> sums = isOurs ? In<Sum<T>>(l0c, bank * layout.sumBytes) : In<Sum<T>>(command.sums);
        AscendC::MmadParams params;
        // With an m of 1, Mmad would read A as a plain vector.
        params.m = height == 1 ? fractalRows : height;
        params.n = width;
        params.kDirectionAlign = isOneOf<T, float> && job.a.isTransposed;
        for (int64_t block = tile.kBegin; block < tile.kEnd; ++block) {
            const bool isFirst = block == tile.kBegin;
            params.k = Least(baseK, job.tiling.singleCoreK - block * baseK);
            params.cmatrixSource = isFirst && addsBias;
            params.cmatrixInitVal = isFirst && !addsBias && !command.accumulates;
            params.unitFlag = !job.config.enUnitFlag ? 0 : block + 1 < tile.kEnd ? 2 : 3;
            if (a.Fetch(job, tile.row, block) | b.Fetch(job, tile.column, block)) {
                Order(PIPE_MTE2, PIPE_MTE1);
            }
            if (params.cmatrixSource) {
                LoadBias(job, tile);
            }
            const LocalTensor<T> left = In<T>(l0a, turn * l0aBytes / 2), right = In<T>(l0b, turn * l0bBytes / 2);
            Await(PIPE_MTE1, markL0 + turn);
            a.Load(left, tile.row, block, height, params.k);
            b.Load(right, tile.column, block, width, params.k);
            Order(PIPE_MTE1, PIPE_M);
            if (isFirst && !job.config.enUnitFlag) {
                Await(PIPE_M, markL0C + bank);
            }
            AscendC::Mmad(sums, left, right, params);
            // The cube unit orders its own sums only where they are large.
            if (params.m / fractalRows * (params.n / fractalRows) < 10) {
                AscendC::PipeBarrier<PIPE_M>();
            }
            if (params.cmatrixSource) {
                Signal(PIPE_M, markBiasTable);
            }
            Signal(PIPE_M, markL0 + turn);
            turn = layout.halves - turn;
        }
    }

    // Copies `count` elements into L1, however many bytes they are.
    template <typename U>
    CANNBOT_FN static void CopyLine(const LocalView& target, const GlobalTensor<U>& source, int64_t count)
    {
        AscendC::DataCopy(In<U>(target), source, AscendC::Nd2NzParams(1, 1, count, 0, count, 1, 1, 0));
    }

    CANNBOT_FN void LoadBias(const Job& job, const Tile& tile)
    {
        Await(PIPE_MTE2, markBiasL1);
        CopyLine(biasInL1, At<Bias>(job.bias, tile.column * job.tiling.baseN), job.Width(tile));
        Order(PIPE_MTE2, PIPE_MTE1);
        Await(PIPE_MTE1, markBiasTable);
        AscendC::DataCopy(In<Sum<T>>(biasTable), In<Bias>(biasInL1),
                          AscendC::DataCopyParams(1, Parts(job.Width(tile) * sizeof(Bias), biasBurst), 0, 0));
        Signal(PIPE_MTE1, markBiasL1);
    }

    CANNBOT_FN static QuantMode_t Conversion(bool byColumn)
    {
        if (!isScaled<T, C>) {
            return isOneOf<C, half> ? F322F16 : isOneOf<C, bfloat16_t> ? F322BF16 : NoQuant;
        }
        if (isOneOf<C, half>) {
            return byColumn ? VDEQF16 : DEQF16;
        }
        if (isOneOf<Sum<T>, float>) {
            return byColumn ? VQF322B8_PRE : QF322B8_PRE;
        }
        return byColumn ? VREQ8 : REQ8;
    }

    CANNBOT_FN void Store(const Job& job, const Tile& tile, const Output& output, int64_t offset)
    {
        const Placement place = PlaceOf<C>(job, tile, output.isSequential);
        const bool isNz = place.fractalWidth != 0, byColumn = isScaled<T, C> && job.hasScales;
        AscendC::FixpipeParamsV220 params;
        params.mSize = job.Height(tile);
        params.nSize = RoundUp(job.Width(tile), isNz ? Least(place.fractalWidth, fractalRows) : 1);
        params.srcStride = RoundUp(params.mSize, fractalRows);
        params.dstStride = isNz ? place.pitch * place.fractalWidth * sizeof(C) / 32 : place.pitch;
        params.isChannelSplit = isNz && job.config.isEnableChannelSplit;
        params.quantPre = Conversion(byColumn);
        params.deqScalar = job.scale;
        params.unitFlag = job.config.enUnitFlag ? 3 : 0;
        if (byColumn) {
            Await(PIPE_MTE2, markScales);
            CopyLine(scalesInL1, At<uint32_t>(job.scales, 2 * tile.column * job.tiling.baseN), 2 * job.Width(tile));
            Order(PIPE_MTE2, PIPE_FIX);
        }
        if (!job.config.enUnitFlag) {
            Order(PIPE_M, PIPE_FIX);
        }
        if (output.atomic != 0) {
            output.atomic == 1   ? AscendC::SetAtomicAdd<C>()
            : output.atomic == 2 ? AscendC::SetAtomicMax<C>()
                                 : AscendC::SetAtomicMin<C>();
        }
        const GlobalTensor<C> target = At<C>(output.view, offset + place.offset);
        isNz ? Write<AscendC::CFG_NZ>(target, params, byColumn)
             : Write<AscendC::CFG_ROW_MAJOR>(target, params, byColumn);
        if (output.atomic != 0) {
            AscendC::SetAtomicNone();
        }
        if (byColumn) {
            Signal(PIPE_FIX, markScales);
        }
        Signal(PIPE_FIX, markL0C + bank);
    }

    template <const AscendC::FixpipeConfig& format>
    CANNBOT_FN void Write(const GlobalTensor<C>& target, const AscendC::FixpipeParamsV220& params, bool byColumn) const
    {
        const LocalTensor<Sum<T>> sums = In<Sum<T>>(l0c, bank * layout.sumBytes);
        byColumn ? AscendC::Fixpipe<C, Sum<T>, format>(target, sums, In<uint64_t>(scalesInL1), params)
                 : AscendC::Fixpipe<C, Sum<T>, format>(target, sums, params);
    }

    Operand<T, TPosition::A2> a;
    Operand<T, TPosition::B2> b;
    Layout layout = {};
    LocalView biasInL1, scalesInL1, biasTable, l0a, l0b, l0c;
    // The half of L0A and L0B to use next, and the part of L0C in use.
    int64_t turn = 0, bank = 0;
    bool isReady = false;
};

}  // namespace cannbot::mm
