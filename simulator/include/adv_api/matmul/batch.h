// A batch as a run of plain products.
#pragma once
#include "adv_api/matmul/job.h"

namespace cannbot::mm {

struct Batch {
    int64_t countA, countB;
    // From one matrix to the next, or 0 for the layout's own distance.
    int64_t strideA, strideB;
    Output output;
    bool accumulates;
    // How many such batches lie before it.
    int64_t round;

    CANNBOT_FN int64_t Count() const { return Most(countA, countB); }
};

// The sizes of a layout's five axes.
struct Axes {
    int64_t b, s, n, g, d;
};

// Where the matrices of one operand lie, in elements.
template <LayoutMode layout>
struct Stack {
    static constexpr bool isSideBySide = layout == LayoutMode::BSNGD || layout == LayoutMode::SBNGD;

    Axes axes;
    int64_t rows, columns;

    CANNBOT_FN int64_t RowStride() const
    {
        return isSideBySide ? (layout == LayoutMode::SBNGD ? axes.b : 1) * axes.n * axes.g * axes.d : columns;
    }

    // Of the matrix `index` places after the one at which a batch begins.
    CANNBOT_FN int64_t Start(int64_t first, int64_t index, int64_t stride = 0) const
    {
        const int64_t distance = isSideBySide ? axes.d : rows * columns, heads = Most(axes.n * axes.g, 1);
        // Under BSNGD each B has all its S rows before the next.
        const int64_t place = layout == LayoutMode::BSNGD ? first / heads * heads * axes.s + first % heads : first;
        return place * distance + index * (stride != 0 ? stride : distance);
    }
};

template <typename A, typename B, typename C>
CANNBOT_FN bool CheckBatch(const Job& job, const Batch& batch)
{
    const TCubeTiling& t = job.tiling;
    const int64_t fewer = Least(batch.countA, batch.countB);
    if (!Require(A::layout != LayoutMode::NONE && A::layout == B::layout, "give both the same LayoutMode in MatmulType",
                 "a batch of Matmul needs one layout for A and B") ||
        !Require(fewer > 0 && batch.Count() % fewer == 0, "make one a multiple of the other",
                 "a batch of Matmul has %ld matrices of A and %ld of B", batch.countA, batch.countB)) {
        return false;
    }
    const bool hasHeads = A::layout != LayoutMode::NORMAL;
    const bool spreadsG = t.ALayoutInfoN == t.BLayoutInfoN && Least(t.ALayoutInfoG, t.BLayoutInfoG) == 1 &&
                          batch.countA * t.BLayoutInfoG == batch.countB * t.ALayoutInfoG;
    const bool isWhole = t.M == t.singleCoreM && t.N == t.singleCoreN && t.Ka == t.singleCoreK;
    Refuse(A::format != CubeFormat::ND || B::format != CubeFormat::ND || C::format != CubeFormat::ND,
           "IterateBatch on formats other than ND");
    Refuse(batch.output.isSequential || batch.accumulates, "IterateBatch with enSequentialWrite or enPartialSum");
    Refuse(hasHeads && batch.countA != batch.countB && !spreadsG, "IterateBatch that broadcasts along B or N");
    Refuse(hasHeads && t.CLayoutInfoG != Most(t.ALayoutInfoG, t.BLayoutInfoG), "IterateBatch that sums along G");
    Refuse(!isWhole && !(Stack<A::layout>::isSideBySide && Stack<C::layout>::isSideBySide),
           "IterateBatch on a part of each matrix");
    return true;
}

// One product of a batch. `output` moves from the batch's start to that product's.
template <typename A, typename B, typename C, typename Bias>
CANNBOT_FN Job MemberOf(const Job& job, const Batch& batch, int64_t index, Output& output)
{
    const TCubeTiling& t = job.tiling;
    const int64_t m = t.singleCoreM, n = t.singleCoreN, k = t.singleCoreK, count = batch.Count();
    const bool turnsA = job.a.isTransposed, turnsB = job.b.isTransposed;
    const Axes ofA{t.ALayoutInfoB, t.ALayoutInfoS, t.ALayoutInfoN, t.ALayoutInfoG, t.ALayoutInfoD};
    const Axes ofB{t.BLayoutInfoB, t.BLayoutInfoS, t.BLayoutInfoN, t.BLayoutInfoG, t.BLayoutInfoD};
    const Axes ofC{t.CLayoutInfoB, t.CLayoutInfoS1, t.CLayoutInfoN, t.CLayoutInfoG, t.CLayoutInfoS2};
    const Stack<A::layout> a{ofA, turnsA ? k : m, turnsA ? m : k};
    const Stack<B::layout> b{ofB, turnsB ? n : k, turnsB ? k : n};
    const Stack<C::layout> c{ofC, m, n};
    const int64_t startA = a.Start(batch.round * batch.countA, index * batch.countA / count, batch.strideA);
    const int64_t startB = b.Start(batch.round * batch.countB, index * batch.countB / count, batch.strideB);

    Job product = job;
    (turnsA ? product.tiling.M : product.tiling.Ka) = a.RowStride();
    (turnsB ? product.tiling.Kb : product.tiling.N) = b.RowStride();
    product.widthOfC = c.RowStride();
    product.a.view = At<typename A::T>(job.a.view, startA).view;
    product.b.view = At<typename B::T>(job.b.view, startB).view;
    product.bias = At<typename Bias::T>(job.bias, job.config.isBiasBatch ? (batch.round * count + index) * n : 0).view;
    output.view = At<typename C::T>(output.view, c.Start(batch.round * count, index)).view;
    return product;
}

}  // namespace cannbot::mm
