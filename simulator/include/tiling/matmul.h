// The host's side of Matmul. As with the vendor's classes, a call returns -1 where it fails.
#pragma once
#include "tiling/matmul_plan.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

// The same fields, with the accessors of a host's tiling class.
struct TCubeTiling : AscendC::tiling::TCubeTiling {
#define CANNBOT_FIELD(name)                          \
    void set_##name(int32_t value) { name = value; } \
    int32_t get_##name() const { return name; }
    CANNBOT_CUBE_TILING_FIELDS(CANNBOT_FIELD)
#undef CANNBOT_FIELD

    size_t GetDataSize() const { return sizeof(*this); }
    void SaveToBuffer(void* buffer, size_t capacity) const
    {
        __builtin_memcpy(buffer, this, cannbot::mm::Least(capacity, sizeof(*this)));
    }
};

}  // namespace optiling

namespace matmul_tiling {

enum class DataType : int32_t {
    DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64, DT_UINT64,
    DT_DOUBLE, DT_BOOL, DT_BF16 = 27, DT_UNDEFINED, DT_INT4, DT_BFLOAT16 = 33,
};
enum class TPosition : int32_t {
    GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, SHM = SPM, TSCM, MAX,
};
enum class CubeFormat : int32_t { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR, ROW_MAJOR = ND };
enum class MatrixTraverse : int32_t { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType : int32_t { NORMAL, HF32 };
enum class DequantType : int32_t { SCALAR, TENSOR };
enum class ScheduleType : int32_t { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct SysTilingTempBufSize {
    int32_t ubSize = 0, l1Size = 0, l0cSize = 0;
};

struct PlatformInfo {
    platform_ascendc::SocVersion socVersion;
    uint64_t l1Size = 0, l0CSize = 0, ubSize = 0, l0ASize = 0, l0BSize = 0;
};

struct MatmulConfigParams {
    int32_t mmConfigType;
    bool enableL1CacheUB;
    ScheduleType scheduleType;
    MatrixTraverse traverse;
    bool enVecND2NZ;

    MatmulConfigParams(int32_t type = 1, bool cachesUb = false, ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                       MatrixTraverse order = MatrixTraverse::NOSET, bool vectorNd2Nz = false)
        : mmConfigType(type),
          enableL1CacheUB(cachesUb),
          scheduleType(schedule),
          traverse(order),
          enVecND2NZ(vectorNd2Nz)
    {
    }
};

class MatmulApiTilingBase {
public:
    MatmulApiTilingBase() : MatmulApiTilingBase(platform_ascendc::PlatformAscendC()) {}
    explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& platform)
        : MatmulApiTilingBase(Sizes(platform))
    {
    }
    explicit MatmulApiTilingBase(const PlatformInfo& platform)
    {
        planner.l1 = platform.l1Size;
        planner.l0a = platform.l0ASize;
        planner.l0b = platform.l0BSize;
        planner.l0c = platform.l0CSize;
        planner.ub = platform.ubSize;
        planner.biasTable = cannbot::mm::biasTableBytes;
    }

    int32_t SetAType(TPosition, CubeFormat, DataType type, bool isTrans = false)
    {
        planner.a = {Bits(type), isTrans};
        return 0;
    }

    int32_t SetBType(TPosition, CubeFormat, DataType type, bool isTrans = false)
    {
        planner.b = {Bits(type), !isTrans};
        return 0;
    }

    int32_t SetCType(TPosition position, CubeFormat, DataType type)
    {
        planner.localResultBytes = position >= TPosition::VECIN && position <= TPosition::VECCALC ? Bits(type) / 8 : 0;
        return 0;
    }

    int32_t SetBiasType(TPosition, CubeFormat, DataType type) { return Set(biasBits, Bits(type)); }
    int32_t EnableBias(bool isOn = false) { return Set(tiling.isBias, isOn); }
    int32_t SetBias(bool isOn = false) { return EnableBias(isOn); }
    int32_t SetDequantType(DequantType type) { return Set(planner.scaleBytes, type == DequantType::TENSOR ? 8 : 0); }
    int32_t SetTraverse(MatrixTraverse order) { return Set(tiling.iterateOrder, order == MatrixTraverse::FIRSTN); }

    int32_t SetShape(int32_t m, int32_t n, int32_t k)
    {
        return Set(planner.m.length, m) | Set(planner.n.length, n) | Set(planner.k.length, k);
    }

    int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb)
    {
        if (m <= 0 || n <= 0 || ka <= 0 || kb <= 0) {
            return -1;
        }
        return Set(tiling.M, m) | Set(tiling.N, n) | Set(tiling.Ka, ka) | Set(tiling.Kb, kb);
    }

    int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1)
    {
        const auto suits = [](int32_t base, int64_t unit) { return base == -1 || (base > 0 && base % unit == 0); };
        if (!suits(m, cannbot::mm::fractalRows) || !suits(n, cannbot::mm::fractalRows) || !suits(k, planner.a.C0())) {
            return -1;
        }
        return Set(planner.m.base, m) | Set(planner.n.base, n) | Set(planner.k.base, k);
    }

    int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t biasTable = -1)
    {
        const auto limit = [](int64_t& room, int32_t size) {
            return size < -1 || size > room ? -1 : size == -1 ? 0 : Set(room, size);
        };
        return limit(planner.l1, l1) | limit(planner.l0c, l0c) | limit(planner.ub, ub) |
               limit(planner.biasTable, biasTable);
    }

#define CANNBOT_LAYOUT(X, S, D)                                                                              \
    int32_t Set##X##Layout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d)                            \
    {                                                                                                        \
        return Set(tiling.X##LayoutInfoB, b) | Set(tiling.X##LayoutInfo##S, s) | Set(tiling.X##LayoutInfoN, n) | \
               Set(tiling.X##LayoutInfoG, g) | Set(tiling.X##LayoutInfo##D, d);                              \
    }
    CANNBOT_LAYOUT(A, S, D)
    CANNBOT_LAYOUT(B, S, D)
    CANNBOT_LAYOUT(C, S1, S2)
#undef CANNBOT_LAYOUT

    int32_t SetBatchNum(int32_t count) { return Set(tiling.BatchNum, count); }
    int32_t SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m, int32_t n, int32_t k)
    {
        const int32_t batchC = cannbot::mm::Most(batchA, batchB);
        return SetALayout(batchA, m, 1, 1, k) | SetBLayout(batchB, n, 1, 1, k) | SetCLayout(batchC, m, 1, 1, n);
    }

    // One plan suits every template and schedule.
    template <typename... Fields>
    void SetMatmulConfigParams(Fields... fields)
    {
        const MatmulConfigParams params(fields...);
        if (params.traverse != MatrixTraverse::NOSET) {
            SetTraverse(params.traverse);
        }
    }

    int32_t SetSparse(bool isSparse = false)
    {
        if (isSparse) {
            cannbot::Unsupported("sparse Matmul");
        }
        return 0;
    }

    // The vendor documents these as having no effect.
    int32_t SetMadType(MatrixMadType) { return 0; }
    int32_t SetSplitRange(int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1)
    {
        return 0;
    }
    int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }
    bool EnableL1BankConflictOptimise() { return false; }

    int32_t GetBaseM() const { return tiling.baseM; }
    int32_t GetBaseN() const { return tiling.baseN; }
    int32_t GetBaseK() const { return tiling.baseK; }

    int64_t GetTiling(AscendC::tiling::TCubeTiling& result)
    {
        if (tiling.M == 0) {
            SetOrgShape(planner.m.length, planner.n.length, planner.k.length);
        }
        cannbot::mm::Planner complete = planner;
        const auto settle = [](int64_t& length, int64_t whole) { length = length == -1 ? whole : length; };
        settle(complete.m.length, tiling.M);
        settle(complete.n.length, tiling.N);
        settle(complete.k.length, cannbot::mm::Least(tiling.Ka, tiling.Kb));
        complete.biasBytes = tiling.isBias ? biasBits / 8 : 0;
        if (!complete.Plan(tiling)) {
            return -1;
        }
        mParts = cannbot::mm::Parts(complete.m.length, tiling.singleCoreM);
        nParts = cannbot::mm::Parts(complete.n.length, tiling.singleCoreN);
        tiling.batchM = tiling.batchN = tiling.singleBatchM = tiling.singleBatchN = 1;
        result = tiling;
        return 0;
    }

protected:
    template <typename Field>
    static int32_t Set(Field& field, int64_t value)
    {
        field = value;
        return 0;
    }

    cannbot::mm::Planner planner;
    AscendC::tiling::TCubeTiling tiling;
    int32_t mParts = 0, nParts = 0;

private:
    static int64_t Bits(DataType type)
    {
        switch (type) {
            case DataType::DT_INT4: return 4;
            case DataType::DT_INT8: case DataType::DT_UINT8: return 8;
            case DataType::DT_FLOAT16: case DataType::DT_BF16: case DataType::DT_BFLOAT16: return 16;
            default: return 32;
        }
    }

    static PlatformInfo Sizes(const platform_ascendc::PlatformAscendC& platform)
    {
        using platform_ascendc::CoreMemType;
        PlatformInfo info{platform.GetSocVersion()};
        platform.GetCoreMemSize(CoreMemType::L1, info.l1Size);
        platform.GetCoreMemSize(CoreMemType::L0_A, info.l0ASize);
        platform.GetCoreMemSize(CoreMemType::L0_B, info.l0BSize);
        platform.GetCoreMemSize(CoreMemType::L0_C, info.l0CSize);
        platform.GetCoreMemSize(CoreMemType::UB, info.ubSize);
        return info;
    }

    int64_t biasBits = 32;
};

class MatmulApiTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;

    int32_t SetDim(int32_t cores) { return Set(planner.cores, cores); }
    void EnableMultiCoreSplitK(bool isOn) { planner.splitsK = isOn; }
    void SetSplitK(bool isOn) { EnableMultiCoreSplitK(isOn); }

    int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1)
    {
        return Set(planner.m.single, m) | Set(planner.n.single, n) | Set(planner.k.single, k);
    }

    int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k)
    {
        return Set(planner.m.singleUnit, m) | Set(planner.n.singleUnit, n) | Set(planner.k.singleUnit, k);
    }

    int32_t SetSingleRange(int32_t maxM = -1, int32_t maxN = -1, int32_t maxK = -1, int32_t minM = -1,
                           int32_t minN = -1, int32_t minK = -1)
    {
        return Set(planner.m.mostSingle, maxM) | Set(planner.n.mostSingle, maxN) | Set(planner.k.mostSingle, maxK) |
               Set(planner.m.leastSingle, minM) | Set(planner.n.leastSingle, minN) | Set(planner.k.leastSingle, minK);
    }

    int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const
    {
        return Set(m, tiling.singleCoreM) | Set(n, tiling.singleCoreN) | Set(k, tiling.singleCoreK);
    }

    int32_t GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN) const
    {
        return Set(cores, tiling.usedCoreNum) | Set(alongM, mParts) | Set(alongN, nParts);
    }
};

class BatchMatmulTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;

    int32_t GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN, int32_t& batchM, int32_t& batchN) const
    {
        return Set(cores, tiling.usedCoreNum) | Set(alongM, mParts) | Set(alongN, nParts) | Set(batchM, 1) |
               Set(batchN, 1);
    }
};

}  // namespace matmul_tiling

inline int32_t MatmulGetTmpBufSize(const TCubeTiling& tiling, matmul_tiling::SysTilingTempBufSize& sizes)
{
    sizes = {tiling.shareUbSize, tiling.shareL1Size, tiling.shareL0CSize};
    return 0;
}

inline constexpr auto &MatmulGetTmpBufSizeV2 = MatmulGetTmpBufSize, &MultiCoreMatmulGetTmpBufSize = MatmulGetTmpBufSize,
                      &MultiCoreMatmulGetTmpBufSizeV2 = MatmulGetTmpBufSize,
                      &BatchMatmulGetTmpBufSize = MatmulGetTmpBufSize,
                      &BatchMatmulGetTmpBufSizeV2 = MatmulGetTmpBufSize;
