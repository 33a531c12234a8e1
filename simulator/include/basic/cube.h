// Loads into L0A and L0B, and the matrix product.
#pragma once
#include "basic/tensor.h"

namespace AscendC {

struct LoadData2DParams {
    int64_t startIndex = 0, repeatTimes = 0, srcStride = 0, sid = 0, dstGap = 0;
    bool ifTranspose = false;
    int64_t addrMode = 0;

    CANNBOT_FN LoadData2DParams() {}
    CANNBOT_FN LoadData2DParams(int64_t first, int64_t repeats, int64_t stride, int64_t stream, int64_t gap,
                                bool transposes, int64_t descends)
        : startIndex(first), repeatTimes(repeats), srcStride(stride), sid(stream), dstGap(gap), ifTranspose(transposes),
          addrMode(descends) {}
};
using LoadData2dParams = LoadData2DParams;

// Only later chips have this form. Programs for several chips name it in code that this one never runs.
struct LoadData2DParamsV2 {
    int64_t mStartPosition = 0, kStartPosition = 0, mStep = 0, kStep = 0, srcStride = 0, dstStride = 0;
    bool ifTranspose = false;
    int64_t sid = 0;

    CANNBOT_FN LoadData2DParamsV2() {}
    CANNBOT_FN LoadData2DParamsV2(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, bool, int64_t) {}
};

template <typename T, template <typename> class Source>
CANNBOT_FN void LoadData(const LocalTensor<T>&, const Source<T>&, const LoadData2DParamsV2&)
{
    cannbot::Reject("invalid-argument", "the chip has no `LoadData` with `LoadData2DParamsV2`",
                    "use `LoadData2DParams`");
}

struct LoadData2dTransposeParams {
    int64_t startIndex = 0, repeatTimes = 0, srcStride = 0, dstGap = 0, dstFracGap = 0, addrMode = 0;

    CANNBOT_FN LoadData2dTransposeParams() {}
    CANNBOT_FN LoadData2dTransposeParams(int64_t first, int64_t repeats, int64_t stride, int64_t gap,
                                         int64_t fractalGap, int64_t descends = 0)
        : startIndex(first), repeatTimes(repeats), srcStride(stride), dstGap(gap), dstFracGap(fractalGap),
          addrMode(descends) {}
};

#define CANNBOT_FRACTALS(params) params.startIndex, params.repeatTimes, params.srcStride, params.dstGap

template <typename T>
CANNBOT_FN void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& params)
{
    cannbot::Call("LoadData", {dst, src, CANNBOT_FRACTALS(params), params.ifTranspose});
}

template <typename T>
CANNBOT_FN void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& params)
{
    cannbot::Call("LoadData", {dst, src, CANNBOT_FRACTALS(params), params.addrMode});
}

template <typename T>
CANNBOT_FN void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                      const LoadData2dTransposeParams& params)
{
    cannbot::Call("LoadDataWithTranspose", {dst, src, CANNBOT_FRACTALS(params), params.dstFracGap});
}

template <typename T = int8_t, typename U = uint8_t>
CANNBOT_FN void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& indices,
                                   const LoadData2DParams& params)
{
    cannbot::Call("LoadDataWithSparse", {dst, src, indices, CANNBOT_FRACTALS(params)});
}

#undef CANNBOT_FRACTALS

template <typename T>
struct LoadData3DParamsV2 {
    uint8_t padList[PAD_SIZE] = {};
    int64_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    int64_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false;
    T padValue = {};
    bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;

    CANNBOT_FN LoadData3DParamsV2() {}
    CANNBOT_FN LoadData3DParamsV2(const uint8_t padding[PAD_SIZE], int64_t height, int64_t width, int64_t channels,
                                  int64_t columns, int64_t rows, int64_t firstColumn, int64_t firstRow, int64_t stepW,
                                  int64_t stepH, int64_t tapsW, int64_t tapsH, int64_t dilationW, int64_t dilationH,
                                  bool transposes, bool smallK, T filler, bool wideW = false, bool wideH = false,
                                  bool rightMap = false)
        : padList{padding[0], padding[1], padding[2], padding[3]}, l1H(height), l1W(width), channelSize(channels),
          kExtension(columns), mExtension(rows), kStartPt(firstColumn), mStartPt(firstRow), strideW(stepW),
          strideH(stepH), filterW(tapsW), filterH(tapsH), dilationFilterW(dilationW), dilationFilterH(dilationH),
          enTranspose(transposes), enSmallK(smallK), padValue(filler), filterSizeW(wideW), filterSizeH(wideH),
          fMatrixCtrl(rightMap) {}
};

// The same fields, packed: four of 16 bits in `extConfig` and six of 8 in `filterConfig`.
struct LoadData3DParamsV2Pro {
    int64_t channelSize = 0;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    uint64_t extConfig = 0, filterConfig = 0x010101010101;

    CANNBOT_FN LoadData3DParamsV2Pro() {}
    CANNBOT_FN LoadData3DParamsV2Pro(int64_t channels, bool transposes, bool smallK, bool wideW, bool wideH,
                                     bool rightMap, uint64_t extents, uint64_t filter)
        : channelSize(channels), enTranspose(transposes), enSmallK(smallK), filterSizeW(wideW), filterSizeH(wideH),
          fMatrixCtrl(rightMap), extConfig(extents), filterConfig(filter) {}
};

struct IsResetLoad3dConfig {
    bool isSetFMatrix = true;
    bool isSetPadding = true;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG;

struct LoadDataRepeatParam {
    int64_t repeatStride = 0, repeatTime = 1, repeatMode = 0;

    CANNBOT_FN LoadDataRepeatParam() {}
    CANNBOT_FN LoadDataRepeatParam(int64_t stride, int64_t repeats, int64_t mode)
        : repeatStride(stride), repeatTime(repeats), repeatMode(mode) {}
};

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

CANNBOT_FN void SetFmatrix(int64_t height, int64_t width, const uint8_t padding[PAD_SIZE], FmatrixMode mode)
{
    cannbot::Call("SetFmatrix",
                  {static_cast<int64_t>(mode), height, width, padding[0], padding[1], padding[2], padding[3]});
}

template <typename T>
CANNBOT_FN void SetLoadDataPaddingValue(T value) { cannbot::Call("SetLoadDataPaddingValue", {cannbot::Value(value)}); }
CANNBOT_FN void SetLoadDataBoundary(int64_t bytes) { cannbot::Call("SetLoadDataBoundary", {bytes}); }

CANNBOT_FN void SetLoadDataRepeat(const LoadDataRepeatParam& params)
{
    cannbot::Call("SetLoadDataRepeat", {params.repeatStride, params.repeatTime, params.repeatMode});
}

template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, typename U = T>
CANNBOT_FN void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& params)
{
    if constexpr (config.isSetFMatrix) {
        SetFmatrix(params.l1H, params.l1W, params.padList, FmatrixMode::FMATRIX_LEFT);
    }
    if constexpr (config.isSetPadding) {
        SetLoadDataPaddingValue(params.padValue);
    }
    cannbot::Call("LoadData (3D)", {dst, src, params.enTranspose, params.fMatrixCtrl, params.channelSize,
                                    params.kExtension, params.mExtension, params.kStartPt, params.mStartPt,
                                    params.strideW, params.filterW, params.filterSizeW, params.dilationFilterW,
                                    params.strideH, params.filterH, params.filterSizeH, params.dilationFilterH});
}

template <typename T>
CANNBOT_FN void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& params)
{
    const int64_t extents = params.extConfig, filter = params.filterConfig;
    cannbot::Call("LoadData (3D)", {dst, src, params.enTranspose, params.fMatrixCtrl, params.channelSize,
                                    extents & 0xFFFF, extents >> 16 & 0xFFFF, extents >> 32 & 0xFFFF,
                                    extents >> 48 & 0xFFFF, filter & 0xFF, filter >> 16 & 0xFF, params.filterSizeW,
                                    filter >> 32 & 0xFF, filter >> 8 & 0xFF, filter >> 24 & 0xFF, params.filterSizeH,
                                    filter >> 40 & 0xFF});
}

template <typename T>
struct InitConstValueParams {
    int64_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = {};

    CANNBOT_FN InitConstValueParams() {}
    CANNBOT_FN InitConstValueParams(int64_t repeats, T value) : repeatTimes(repeats), initValue(value) {}
    CANNBOT_FN InitConstValueParams(int64_t repeats, int64_t blocks, int64_t gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
};

template <typename T, typename U = T>
CANNBOT_FN void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<U>& params)
{
    static_assert(std::is_same<T, U>::value, "the value must have the tensor's type");
    cannbot::Call("Fill", {dst, cannbot::Value(params.initValue), params.repeatTimes, params.blockNum, params.dstGap});
}

template <typename T, typename U = T>
CANNBOT_FN void Fill(const LocalTensor<T>& dst, const InitConstValueParams<U>& params) { InitConstValue(dst, params); }

struct MmadParams {
    int64_t m = 0, n = 0, k = 0, unitFlag = 0;
    bool kDirectionAlign = false, cmatrixSource = false, cmatrixInitVal = true, isBias = false;
    // This chip ignores these.
    int32_t fmOffset = 0;
    bool enSsparse = false, enWinogradA = false, enWinogradB = false;

    CANNBOT_FN MmadParams() {}
    CANNBOT_FN MmadParams(int64_t m, int64_t n, int64_t k, bool adds, int32_t, bool, bool, bool)
        : m(m), n(n), k(k), isBias(adds) {}
    CANNBOT_FN MmadParams(int64_t m, int64_t n, int64_t k, int64_t unitFlag, bool fromTable, bool fromZero)
        : m(m), n(n), k(k), unitFlag(unitFlag), cmatrixSource(fromTable), cmatrixInitVal(fromZero) {}
};

#define CANNBOT_PRODUCT(params) \
    dst, left, right, params.m, params.n, params.k, params.unitFlag, params.kDirectionAlign, params.cmatrixSource

template <typename T, typename U, typename S>
CANNBOT_FN void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& left, const LocalTensor<S>& right,
                     const MmadParams& params)
{
    cannbot::Call("Mmad", {CANNBOT_PRODUCT(params), params.cmatrixInitVal && !params.isBias});
}

template <typename T, typename U, typename S, typename V>
CANNBOT_FN void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& left, const LocalTensor<S>& right,
                     const LocalTensor<V>& bias, const MmadParams& params)
{
    cannbot::Call("Mmad", {CANNBOT_PRODUCT(params), params.cmatrixInitVal, bias});
}

template <typename T = int32_t, typename U = int8_t>
CANNBOT_FN void MmadWithSparse(const LocalTensor<T>& dst, const LocalTensor<U>& left, const LocalTensor<U>& right,
                               const MmadParams& params)
{
    cannbot::Call("MmadWithSparse", {CANNBOT_PRODUCT(params), params.cmatrixInitVal});
}

#undef CANNBOT_PRODUCT

enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };

CANNBOT_FN void SetHF32Mode(bool enabled) { cannbot::Call("SetHF32Mode", {enabled}); }
CANNBOT_FN void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }
CANNBOT_FN void SetHF32TransMode(bool tiesToZero) { cannbot::Call("SetHF32TransMode", {tiesToZero}); }
CANNBOT_FN void SetHF32TransMode(HF32TransMode mode) { SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO); }

// The order in which fractals are made changes no value.
CANNBOT_FN void SetMMRowMajor() {}
CANNBOT_FN void SetMMColumnMajor() {}
CANNBOT_FN void SetMMLayoutTransform(bool) {}

}  // namespace AscendC
