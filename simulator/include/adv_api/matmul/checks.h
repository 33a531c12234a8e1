// The documented constraints on a Matmul's types, its tiling and its shapes.
#pragma once
#include "adv_api/matmul/operand.h"

namespace cannbot::mm {

template <typename A, typename B, typename C>
CANNBOT_FN bool CheckElements()
{
    constexpr bool holds =
        isOneOf<A, B> && (isOneOf<A, float>              ? isOneOf<C, float, half, bfloat16_t>
                          : isOneOf<A, half, bfloat16_t> ? isOneOf<C, float, half, bfloat16_t, int8_t>
                          : isOneOf<A, int8_t>           ? isOneOf<C, int32_t, half, int8_t, uint8_t>
                                                         : isOneOf<A, int4b_t> && isOneOf<C, int32_t, half>);
    if (!holds) {
        Reject("unsupported-dtype", "Matmul does not take these dtypes of A, B and C on Atlas A2",
               "give A and B one dtype: half, bfloat16_t or float for a float C, int8_t or int4b_t for an int32_t C");
    }
    return holds;
}

CANNBOT_FN bool CheckSteps(const TCubeTiling& t)
{
    const int64_t stepA = int64_t{t.stepM} * t.stepKa, stepB = int64_t{t.stepN} * t.stepKb;
    const int64_t stepsA = Parts(t.singleCoreK, int64_t{t.baseK} * t.stepKa),
                  stepsB = Parts(t.singleCoreK, int64_t{t.baseK} * t.stepKb);
    const char* depthHelp = "make the depth once or twice the product of the steps";
    return Require(t.depthA1 == stepA || t.depthA1 == 2 * stepA, depthHelp,
                   "Matmul's MDL template has a depthA1 of %ld, and stepM * stepKa is %ld", t.depthA1, stepA) &&
           Require(t.depthB1 == stepB || t.depthB1 == 2 * stepB, depthHelp,
                   "Matmul's MDL template has a depthB1 of %ld, and stepN * stepKb is %ld", t.depthB1, stepB) &&
           Require(stepsA == 1 || t.stepM == 1, "set stepM to 1, or let stepKa cover K",
                   "Matmul's MDL template has a stepM of %ld, though stepKa does not cover K", t.stepM) &&
           Require(stepsB == 1 || t.stepN == 1, "set stepN to 1, or let stepKb cover K",
                   "Matmul's MDL template has a stepN of %ld, though stepKb does not cover K", t.stepN) &&
           Require(Most(stepsA, stepsB) % Least(stepsA, stepsB) == 0,
                   "choose stepKa and stepKb so that one count divides the other",
                   "Matmul's MDL template passes K in %ld steps for A and %ld for B", stepsA, stepsB);
}

// What can be judged when the object is given its tiling.
CANNBOT_FN bool CheckTiling(const Job& job, int64_t bits)
{
    const TCubeTiling& t = job.tiling;
    const char* planHelp = "check that GetTiling did not return -1, and that the whole tiling reaches the kernel";
#define CANNBOT_POSITIVE(field) Require(t.field > 0, planHelp, "Matmul's tiling has a " #field " of %ld", t.field)
    const bool isFilled = CANNBOT_POSITIVE(baseM) && CANNBOT_POSITIVE(baseN) && CANNBOT_POSITIVE(baseK) &&
                          CANNBOT_POSITIVE(singleCoreM) && CANNBOT_POSITIVE(singleCoreN) &&
                          CANNBOT_POSITIVE(singleCoreK) && CANNBOT_POSITIVE(stepM) && CANNBOT_POSITIVE(stepN) &&
                          CANNBOT_POSITIVE(depthA1) && CANNBOT_POSITIVE(depthB1) &&
                          (!job.LoadsSteps() || (CANNBOT_POSITIVE(stepKa) && CANNBOT_POSITIVE(stepKb)));
#undef CANNBOT_POSITIVE
    const int64_t copies = t.dbL0A == 2 && t.dbL0B == 2 ? 2 : 1, kUnit = Least(fractalRows, 256 / bits);
    if (!isFilled || !Require(t.baseM % fractalRows == 0 && t.baseN % fractalRows == 0 && t.baseK % kUnit == 0 &&
                                  Most(t.baseM, Most(t.baseN, t.baseK)) <= 4095,
                              "make each a multiple of 16, up to 4080",
                              "Matmul's baseM, baseN and baseK are %ld, %ld and %ld", t.baseM, t.baseN, t.baseK)) {
        return false;
    }
    const int64_t inL0a = copies * t.baseM * t.baseK * bits / 8, inL0b = copies * t.baseN * t.baseK * bits / 8;
    const int64_t inL0c = (t.dbL0C == 2 ? 2 : 1) * t.baseM * t.baseN * sumBytes;
    const char* roomHelp = "make the base block smaller, or do without double buffers";
    return Require(inL0a <= l0aBytes, roomHelp, "Matmul's baseM * baseK needs %ld bytes, and L0A holds %ld", inL0a,
                   l0aBytes) &&
           Require(inL0b <= l0bBytes, roomHelp, "Matmul's baseN * baseK needs %ld bytes, and L0B holds %ld", inL0b,
                   l0bBytes) &&
           Require(inL0c <= l0cBytes, roomHelp, "Matmul's baseM * baseN needs %ld bytes, and L0C holds %ld", inL0c,
                   l0cBytes) &&
           Require(t.iterateOrder == 0 || t.iterateOrder == 1, "use 0 for M first, or 1 for N first",
                   "Matmul's tiling has an iterateOrder of %ld", t.iterateOrder) &&
           Require(t.usedCoreNum <= CANNBOT_CHIP_VECTOR_CORES,
                   "give SetDim the number of cores that the platform reports",
                   "Matmul's tiling uses %ld cores, and the chip has %ld", t.usedCoreNum, CANNBOT_CHIP_VECTOR_CORES) &&
           (!job.config.doMultiDataLoad || CheckSteps(t));
}

CANNBOT_FN bool CheckSide(const Job& job, const Side& side)
{
    const Storage& storage = side.storage;
    const int64_t baseWidth = storage.kIsRows ? side.base : job.tiling.baseK,
                  width = storage.kIsRows ? side.length : job.tiling.singleCoreK;
    // The docs ask for 16 where float is turned, and the vendor's own tilings have 8.
    const int64_t kUnit = storage.kIsRows ? Least(fractalRows, storage.C0()) : storage.C0();
    if (!Require(side.matrix.view.address != 0 || side.matrix.copy != nullptr, "call SetTensorA and SetTensorB first",
                 "Matmul is run without one of its matrices") ||
        !Require(job.tiling.baseK % kUnit == 0 || job.KBlocks() == 1, "round baseK to a multiple of it",
                 "Matmul's baseK is %ld, and these dtypes and transposes need a multiple of %ld", job.tiling.baseK,
                 kUnit)) {
        return false;
    }
    if (side.matrix.format == CubeFormat::NZ) {
        return Require(
            baseWidth % storage.C0() == 0 || width <= baseWidth, "make the base block a whole number of fractals wide",
            "Matmul cuts an NZ matrix every %ld columns, and its fractals have %ld", baseWidth, storage.C0());
    }
    return Require(side.stride > 0, "give the whole matrices' shape to SetOrgShape",
                   "Matmul's input has rows of %ld elements", side.stride) &&
           Require(side.stride * Least(storage.bits, 8) / 8 <= maxStride || job.config.intrinsicsCheck,
                   "set intrinsicsCheck in the MatmulConfig",
                   "Matmul's input has rows of %ld elements, and one copy reaches %ld", side.stride, maxStride) &&
           Require(storage.bits > 4 || (side.stride % 2 == 0 && width % 2 == 0), "pad the rows to an even length",
                   "Matmul's int4b_t input has rows of an odd length");
}

// What can be judged only when the product starts.
template <typename T, typename C, typename Bias>
CANNBOT_FN bool CheckProduct(const Job& job)
{
    const TCubeTiling& t = job.tiling;
    constexpr bool suitsBias = isOneOf<Sum<T>, float> ? isOneOf<Bias, float, half> : isOneOf<Bias, int32_t>;
    if (job.hasBias && !suitsBias) {
        Reject("unsupported-dtype", "Matmul does not take a bias of this dtype on Atlas A2",
               "use float or half, and int32_t with integers");
        return false;
    }
    return Require(t.singleCoreM > 0 && t.singleCoreN > 0 && t.singleCoreK > 0,
                   "let a core that has no work return first", "Matmul is run with an M, N and K of %ld, %ld and %ld",
                   t.singleCoreM, t.singleCoreN, t.singleCoreK) &&
           CheckSide(job, SideA(job, bitsOf<T>)) && CheckSide(job, SideB(job, bitsOf<T>)) &&
           Require(bitsOf<T> > 4 || !job.a.isTransposed, "transpose it beforehand",
                   "Matmul cannot transpose an int4b_t A") &&
           Require(!job.hasBias || !job.config.isPartialOutput, "add the bias to the sum of the parts",
                   "Matmul with isPartialOutput takes no bias") &&
           Require(!job.hasBias || t.isBias, "call EnableBias(true) before GetTiling",
                   "Matmul is given a bias, and its tiling has no isBias") &&
           Require(!job.hasBias || t.baseN * sumBytes <= biasTableBytes, "make baseN smaller",
                   "Matmul's bias needs %ld bytes, and the bias table holds %ld", t.baseN * sumBytes, biasTableBytes) &&
           Require(!isScaled<T, C> || job.hasScale || job.hasScales, "call SetQuantScalar or SetQuantVector first",
                   "Matmul has no scale with which to reach the dtype of C");
}

}  // namespace cannbot::mm
