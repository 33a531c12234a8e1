// One product as plain data: all that a cube core needs in order to compute it, whichever core has asked.
#pragma once
#include "adv_api/matmul/types.h"

namespace cannbot::mm {

using AscendC::GlobalTensor;
using AscendC::LocalTensor;
using AscendC::TPosition;

// A matrix in global memory.
struct Matrix {
    GlobalView view;
    CubeFormat format = CubeFormat::ND;
    bool isTransposed = false;
    CopyIn copy = nullptr;
};

// A base block of C by its row and column, and the base blocks of K that are summed into it.
struct Tile {
    int64_t row, column, kBegin, kEnd;
};

struct Job {
    MatmulConfig config;
    Blocks blocks = Blocks::All;
    // With the shapes as the kernel last set them.
    TCubeTiling tiling;
    // The length of C's rows, if it is not that of B's.
    int64_t widthOfC = 0;
    Matrix a, b;
    CubeFormat formatOfC = CubeFormat::ND;
    GlobalView bias, scales;
    bool hasBias = false, hasScale = false, hasScales = false;
    uint64_t scale = 0, userInfo = 0, userData = 0;

    // Whether L1 is filled a step at a time, and not a base block at a time.
    CANNBOT_FN bool LoadsSteps() const { return config.doMultiDataLoad || config.doSpecialMDL; }
    CANNBOT_FN int64_t KBlocks() const { return Parts(tiling.singleCoreK, tiling.baseK); }
    CANNBOT_FN int64_t Height(const Tile& tile) const
    {
        return Least(tiling.baseM, tiling.singleCoreM - tile.row * tiling.baseM);
    }
    CANNBOT_FN int64_t Width(const Tile& tile) const
    {
        return Least(tiling.baseN, tiling.singleCoreN - tile.column * tiling.baseN);
    }

    CANNBOT_FN bool Skips(const Tile& tile) const
    {
        return blocks == Blocks::Upper ? tile.row > tile.column : blocks == Blocks::Lower && tile.row < tile.column;
    }

    CANNBOT_FN int64_t TileCount() const
    {
        const int64_t count = Parts(tiling.singleCoreM, tiling.baseM) * Parts(tiling.singleCoreN, tiling.baseN);
        return config.isPartialOutput ? count * KBlocks() : count;
    }

    // In order 0, tiles go down a band of stepN columns, row by row, and then down the next. Order 1 is its mirror.
    CANNBOT_FN Tile TileAt(int64_t index) const
    {
        const int64_t kBegin = config.isPartialOutput ? index % KBlocks() : 0;
        const int64_t kEnd = config.isPartialOutput ? kBegin + 1 : KBlocks();
        index /= config.isPartialOutput ? KBlocks() : 1;
        const bool goesDown = tiling.iterateOrder == 0;
        const int64_t rows = Parts(tiling.singleCoreM, tiling.baseM), columns = Parts(tiling.singleCoreN, tiling.baseN);
        const int64_t length = goesDown ? rows : columns, step = goesDown ? tiling.stepN : tiling.stepM;
        const int64_t first = index / (length * step) * step, inBand = index % (length * step);
        const int64_t breadth = Least(step, (goesDown ? columns : rows) - first);
        const int64_t along = inBand / breadth, across = first + inBand % breadth;
        return {goesDown ? along : across, goesDown ? across : along, kBegin, kEnd};
    }
};

// Where results go. A sequential tile lies at the start, and any other at its place in the whole of C.
struct Output {
    GlobalView view;
    uint8_t atomic;
    bool isSequential;
};

template <typename T>
CANNBOT_FN GlobalTensor<T> At(const GlobalView& view, int64_t offset = 0)
{
    GlobalTensor<T> tensor;
    tensor.view = view;
    return tensor[offset];
}

// Orders the pipes as flags do, and takes none of the kernel's event ids. Waiting for a mark never made is no wait.
enum Mark : int64_t {
    markNow,
    markL0,
    markL0C = markL0 + 2,
    markBiasL1 = markL0C + 2,
    markBiasTable,
    markScales,
    markPanels
};

CANNBOT_FN void Signal(pipe_t pipe, int64_t mark) { Call("SetMark", {pipe, mark}); }
CANNBOT_FN void Await(pipe_t pipe, int64_t mark) { Call("WaitMark", {pipe, mark}); }

CANNBOT_FN void Order(pipe_t first, pipe_t second)
{
    Signal(first, markNow);
    Await(second, markNow);
}

// Reports a finding unless `holds`. The format takes up to three numbers.
CANNBOT_FN bool Require(bool holds, const char* help, const char* format, long first = 0, long second = 0,
                        long third = 0)
{
    if (!holds) {
        char message[200];
        __builtin_snprintf(message, sizeof(message), format, first, second, third);
        Reject("invalid-argument", message, help);
    }
    return holds;
}

CANNBOT_FN void Refuse(bool applies, const char* what)
{
    if (applies) {
        Unsupported(what);
    }
}

}  // namespace cannbot::mm
