// Matmul's templates. Fields and arguments keep the vendor's order, since programs give them by position.
#pragma once
#include "kernel_tiling/kernel_tiling.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR, ROW_MAJOR = ND };
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };
enum IterateMode : uint8_t {
    ITERATE_MODE_NORMAL = 1, ITERATE_MODE_ALL = 2, ITERATE_MODE_BATCH = 4, ITERATE_MODE_N_BATCH = 8,
    ITERATE_MODE_DEFAULT = 255,
};

struct MatmulConfig {
    bool doNorm{}, doBasicBlock{}, doMultiDataLoad{};
    uint32_t basicM{}, basicN{}, basicK{};
    bool intrinsicsCheck{}, isNBatch{}, enVecND2NZ{}, doSpecialBasicBlock{};
    uint32_t doMTE2Preload{}, singleCoreM{}, singleCoreN{}, singleCoreK{}, stepM{}, stepN{}, baseMN{}, singleCoreMN{};
    bool enUnitFlag = true, isPerTensor{}, hasAntiQuantOffset{}, doIBShareNorm{}, doSpecialMDL{}, enableInit = true;
    BatchMode batchMode{};
    bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true,
         enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
    uint8_t iterateMode = ITERATE_MODE_DEFAULT;
    bool enableReuse = true, enableUBReuse = true, enableL1CacheUB{}, intraBlockPartSum{};
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType{};
    bool enableDoubleCache{}, isBiasBatch = true, enableStaticPadZeros{}, isPartialOutput{}, enableMixDualMaster{},
         isA2B2Shared{}, isEnableChannelSplit{}, enableKdimReorderLoad{}, isCO1Shared{};
    uint32_t sharedCO1BufferSize = 64 * 1024;
    BatchOutMode bmmOutMode{};
    bool enableL1BankConflictOptimise{}, enableRelu{};
};

struct MatrixOffset {
    int32_t offset, row, col, height, width;
};

// The groups of fields that GetMMConfig takes.
struct MatmulShapeParams {
    uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
};

struct MatmulQuantParams {
    bool isPerTensor, hasAntiQuantOffset;
};

struct MatmulBatchParams {
    bool isNBatch;
    BatchMode batchMode;
    bool isBiasBatch = true;
    BatchOutMode bmmOutMode{};
};

struct MatmulFuncParams {
    bool intrinsicsCheck, enVecND2NZ, enableDoubleCache, enableL1CacheUB;
    uint32_t doMTE2Preload;
    IterateOrder iterateOrder;
    ScheduleType scheduleType;
    bool enableReuse = true, enableUBReuse, isPartialOutput, isA2B2Shared, isEnableChannelSplit, enableKdimReorderLoad,
         enableL1BankConflictOptimise, enableRelu;
};

struct MatmulBiasParams {
    bool enableSetBias = true;
};

namespace cannbot::mm {

#define CANNBOT_TAKE(field) config.field = params.field

CANNBOT_CONSTEXPR void Apply(MatmulConfig& config, const MatmulShapeParams& params)
{
    CANNBOT_TAKE(singleCoreM), CANNBOT_TAKE(singleCoreN), CANNBOT_TAKE(singleCoreK);
    CANNBOT_TAKE(basicM), CANNBOT_TAKE(basicN), CANNBOT_TAKE(basicK);
}

CANNBOT_CONSTEXPR void Apply(MatmulConfig& config, const MatmulQuantParams& params)
{
    CANNBOT_TAKE(isPerTensor), CANNBOT_TAKE(hasAntiQuantOffset);
}

CANNBOT_CONSTEXPR void Apply(MatmulConfig& config, const MatmulBatchParams& params)
{
    CANNBOT_TAKE(isNBatch), CANNBOT_TAKE(batchMode), CANNBOT_TAKE(isBiasBatch), CANNBOT_TAKE(bmmOutMode);
}

CANNBOT_CONSTEXPR void Apply(MatmulConfig& config, const MatmulFuncParams& params)
{
    CANNBOT_TAKE(intrinsicsCheck), CANNBOT_TAKE(enVecND2NZ), CANNBOT_TAKE(enableDoubleCache),
        CANNBOT_TAKE(enableL1CacheUB);
    CANNBOT_TAKE(doMTE2Preload), CANNBOT_TAKE(iterateOrder), CANNBOT_TAKE(scheduleType), CANNBOT_TAKE(enableReuse);
    CANNBOT_TAKE(enableUBReuse), CANNBOT_TAKE(isPartialOutput), CANNBOT_TAKE(isA2B2Shared),
        CANNBOT_TAKE(isEnableChannelSplit);
    CANNBOT_TAKE(enableKdimReorderLoad), CANNBOT_TAKE(enableL1BankConflictOptimise), CANNBOT_TAKE(enableRelu);
}

CANNBOT_CONSTEXPR void Apply(MatmulConfig& config, const MatmulBiasParams& params) { CANNBOT_TAKE(enableSetBias); }

#undef CANNBOT_TAKE

// What the getters of all templates have in common. `kind` is the field that names the template.
CANNBOT_CONSTEXPR MatmulConfig Template(bool MatmulConfig::*kind, bool longRows, bool nBatch, bool vectorNd2Nz,
                                        BatchMode batchMode, bool unitFlag)
{
    MatmulConfig config;
    config.*kind = true;
    config.intrinsicsCheck = longRows;
    config.isNBatch = nBatch;
    config.enVecND2NZ = vectorNd2Nz;
    config.batchMode = batchMode;
    config.enUnitFlag = unitFlag;
    return config;
}

}  // namespace cannbot::mm

CANNBOT_CONSTEXPR MatmulConfig GetNormalConfig(bool longRows = false, bool nBatch = false, bool vectorNd2Nz = false,
                                               BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1, bool reuse = true,
                                               IterateOrder order = IterateOrder::UNDEF,
                                               ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                                               bool unitFlag = true, bool dualMaster = false,
                                               BatchOutMode batchOut = SINGLE_BATCH)
{
    MatmulConfig config =
        cannbot::mm::Template(&MatmulConfig::doNorm, longRows, nBatch, vectorNd2Nz, batchMode, unitFlag);
    config.enableReuse = reuse;
    config.iterateOrder = order;
    config.scheduleType = schedule;
    config.enableMixDualMaster = dualMaster;
    config.bmmOutMode = batchOut;
    return config;
}

CANNBOT_CONSTEXPR MatmulConfig GetMDLConfig(
    bool longRows = false, bool nBatch = false, uint32_t preload = 0, bool vectorNd2Nz = false, bool perTensor = false,
    bool hasOffset = false, bool unitFlag = false, bool reuse = true, bool reusesUb = true, bool cachesUb = false,
    bool dualMaster = false, bool reordersK = false, bool avoidsBankConflicts = false)
{
    MatmulConfig config =
        cannbot::mm::Template(&MatmulConfig::doMultiDataLoad, longRows, nBatch, vectorNd2Nz, {}, unitFlag);
    cannbot::mm::Apply(config, MatmulQuantParams{perTensor, hasOffset});
    config.doMTE2Preload = preload;
    config.enableReuse = reuse;
    config.enableUBReuse = reusesUb;
    config.enableL1CacheUB = cachesUb;
    config.enableMixDualMaster = dualMaster;
    config.enableKdimReorderLoad = reordersK;
    config.enableL1BankConflictOptimise = avoidsBankConflicts;
    return config;
}

CANNBOT_CONSTEXPR MatmulConfig GetSpecialMDLConfig(bool longRows = false, bool nBatch = false, uint32_t preload = 0,
                                                   bool vectorNd2Nz = false, bool perTensor = false,
                                                   bool hasOffset = false)
{
    MatmulConfig config = GetMDLConfig(longRows, nBatch, preload, vectorNd2Nz, perTensor, hasOffset);
    config.doMultiDataLoad = false;
    config.doSpecialMDL = true;
    return config;
}

CANNBOT_CONSTEXPR MatmulConfig GetBasicConfig(uint32_t m, uint32_t n, uint32_t k, bool longRows = false,
                                              bool nBatch = false, BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1)
{
    MatmulConfig config = cannbot::mm::Template(&MatmulConfig::doBasicBlock, longRows, nBatch, false, batchMode, false);
    cannbot::mm::Apply(config, MatmulShapeParams{0, 0, 0, m, n, k});
    return config;
}

CANNBOT_CONSTEXPR MatmulConfig GetIBShareNormConfig(bool longRows = false, bool nBatch = false,
                                                    bool vectorNd2Nz = false,
                                                    BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1,
                                                    bool doubleCache = false, bool unitFlag = true)
{
    MatmulConfig config =
        cannbot::mm::Template(&MatmulConfig::doIBShareNorm, longRows, nBatch, vectorNd2Nz, batchMode, unitFlag);
    config.enableDoubleCache = doubleCache;
    return config;
}

inline constexpr MatmulConfig CFG_NORM = GetNormalConfig();
inline constexpr MatmulConfig CFG_MDL = GetMDLConfig();
inline constexpr MatmulConfig CFG_IBSHARE_NORM = GetIBShareNormConfig();
inline constexpr MatmulConfig MM_CFG_BB = GetBasicConfig(128, 128, 128);

template <MatmulConfigMode mode, typename... Params>
CANNBOT_CONSTEXPR MatmulConfig GetMMConfig(const Params&... params)
{
    constexpr MatmulConfig byMode[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
    MatmulConfig config = byMode[static_cast<int>(mode)];
    (cannbot::mm::Apply(config, params), ...);
    return config;
}
