// The tiling structures that a host fills in and a kernel hands to a high-level call. They have the vendor's fields,
// since programs copy them by size. The simulator's calls read only the shapes.
#pragma once
#include <stdint.h>

#include "kernel_tiling/cube_tiling.h"

namespace AscendC {

enum class ReducePattern : uint32_t { AR, RA };
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

namespace tiling {

struct SoftMaxTiling {
    uint32_t srcM{}, srcK{}, srcSize{}, outMaxM{}, outMaxK{}, outMaxSize{}, splitM{}, splitK{}, splitSize{},
        reduceM{}, reduceK{}, reduceSize{}, rangeM{}, tailM{}, tailSplitSize{}, tailReduceSize{};
};

struct UnPadTiling {
    uint32_t srcHeight{}, srcWidth{}, tmpBuffer1BlockNum{}, tmpBuffer1RowNum{}, tmpBuffer2Offset{}, widthTiling{},
        widthFractal{}, widthFractalTail{};
};

struct PadTiling {
    uint32_t srcHeight{}, srcWidth{}, srcOriWidth{}, widthWithoutLastBlock{}, blocksPerRow{}, heightTiling{},
        heightFractal{}, heightFractalTail{}, mainLoopOffset{}, tailBlockOffset{}, tmpBuffer1BlockNum{},
        tmpBuffer1RowNum{}, tmpBuffer2Offset{}, widthTiling{}, widthFractal{}, widthFractalTail{},
        widthFractalTailAlingned{}, brcbTiling{}, brcbFractal{}, brcbFractalTail{}, maxRepeatTimes{},
        brcbTilingRepeatTimes{}, brcbTilingRepeatTimesTail{}, brcbFractalTailRepeatTimes{},
        brcbFractalTailRepeatTimesTail{}, reserved{};
};

struct LayerNormTiling {
    uint32_t bLength{}, sLength{}, hLength{}, originalHLength{}, inputXSize{}, meanVarSize{}, numberOfTmpBuf{},
        meanTmpTensorPos{}, meanTmpTensorSize{}, varianceTmpTensorPos{}, varianceTmpTensorSize{}, tmpBufSize{},
        oneTmpSize{}, firstTmpStartPos{}, secondTmpStartPos{}, thirdTmpStartPos{}, loopRound{}, inputRoundSize{},
        inputTailSize{}, inputTailPos{}, meanVarRoundSize{}, meanVarTailSize{}, meanVarTailPos{}, bshCurLength{},
        bsCurLength{};
    float lastDimValueBack{};
};

struct LayerNormSeparateTiling {
    uint32_t aLength{}, rLength{}, halfAddRepeatTimes{}, rHeadLength{};
    float k2Rec{}, k2RRec{};
    uint32_t inputXSize{}, meanVarSize{}, numberOfTmpBuf{}, varianceTmpTensorPos{}, varianceTmpTensorSize{},
        tmpBufSize{}, oneTmpSize{}, firstTmpStartPos{}, secondTmpStartPos{}, thirdTmpStartPos{}, loopRound{},
        inputRoundSize{}, inputTailSize{}, inputTailPos{}, meanVarRoundSize{}, meanVarTailSize{}, meanVarTailPos{},
        arCurLength{}, aCurLength{};
    float rValueBack{};
};

struct LayerNormGradBetaTiling {
    uint32_t stackBufferSize{}, bLength{}, sLength{}, hLength{}, originalHLength{}, bshLength{}, bsLength{},
        oneCalSize{}, numberOfTmpBuf{}, loopRound{}, inputTailSize{}, inputTailPos{}, bsTailSize{}, bshCurLength{},
        bsCurLength{}, gammaTempTensorPos{}, betaTempTensorPos{}, inputDyTmpTensorPos{}, resForGammaTmpTensorPos{},
        reserved{};
};

struct RmsNormTiling {
    uint32_t bLength{}, sLength{}, hLength{}, originalHLength{};
    float reciprocalOfHLength{};
    uint32_t mainBshLength{}, mainBsLength{}, mainBsLengthAlign{}, loopRound{}, inputTailPos{}, tailBshLength{},
        tailBsLength{};
};

struct LayerNormGradTiling {
    uint32_t stackBufferSize{}, bLength{}, sLength{}, hLength{}, originalHLength{}, oneCalSize{}, nohCalSize{},
        loopNum{}, tailSize{}, nohTailSize{}, tmpTensorBSHPos{}, tmpTensorBSHSize{}, pdVarTensorPos{},
        pdVarTensorSize{}, pdMeanTensorPos{}, pdMeanTensorSize{}, x1TensorPos{}, x1TensorSize{}, x2TensorPos{},
        x2TensorSize{}, x3TensorPos{}, x3TensorSize{}, tmpTensorPos{}, tmpTensorSize{}, tmpTensor1Pos{},
        tmpTensor1Size{}, tmpTensor2Pos{}, tmpTensor2Size{}, lastDimValueBack{}, lastDimValueBackMulTwo{};
};

struct TopkTiling {
    int32_t tmpLocalSize{}, allDataSize{}, innerDataSize{};
    // The rest steers the vendor's merges and masks.
    uint32_t unused[25]{};
};

struct LogSoftMaxTiling : SoftMaxTiling {};
struct DeepNormTiling : LayerNormTiling {};

}  // namespace tiling
}  // namespace AscendC

#define CANNBOT_TILING_NAMES \
    using AscendC::tiling::DeepNormTiling, AscendC::tiling::LayerNormGradBetaTiling, \
        AscendC::tiling::LayerNormGradTiling, AscendC::tiling::LayerNormSeparateTiling, \
        AscendC::tiling::LayerNormTiling, AscendC::tiling::LogSoftMaxTiling, AscendC::tiling::PadTiling, \
        AscendC::tiling::RmsNormTiling, AscendC::tiling::SoftMaxTiling, AscendC::tiling::TopkTiling, \
        AscendC::tiling::UnPadTiling;
CANNBOT_TILING_NAMES

namespace optiling {
CANNBOT_TILING_NAMES
}
#undef CANNBOT_TILING_NAMES
