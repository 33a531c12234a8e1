// The way out of L0C.
#pragma once
#include "basic/sync.h"

// The simulator reads a mode by its value.
enum QuantMode_t { NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8 };

namespace AscendC {

using ::QuantMode_t;

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };

struct FixpipeConfig {
    CO2Layout format;
    // Only later chips have that path.
    bool isToUB = false;
};
inline constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};

struct FixpipeParamsV220 {
    int64_t nSize = 0, mSize = 0, srcStride = 0, dstStride = 0;
    bool reluEn = false;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    int64_t ndNum = 1, srcNdStride = 0, dstNdStride = 0, unitFlag = 0;
    bool isChannelSplit = false;

    CANNBOT_FN FixpipeParamsV220() {}
    CANNBOT_FN FixpipeParamsV220(int64_t columns, int64_t rows, int64_t stripPitch, int64_t pitch, bool rectifies)
        : nSize(columns), mSize(rows), srcStride(stripPitch), dstStride(pitch), reluEn(rectifies) {}
    CANNBOT_FN FixpipeParamsV220(int64_t columns, int64_t rows, int64_t stripPitch, int64_t pitch, bool rectifies,
                                 QuantMode_t mode, uint64_t scale, int64_t matrices, int64_t srcMatrixPitch,
                                 int64_t matrixPitch, int64_t unitFlag, bool splits = false)
        : nSize(columns), mSize(rows), srcStride(stripPitch), dstStride(pitch), reluEn(rectifies), quantPre(mode),
          deqScalar(scale), ndNum(matrices), srcNdStride(srcMatrixPitch), dstNdStride(matrixPitch), unitFlag(unitFlag),
          isChannelSplit(splits) {}
};

// The bare instruction, which takes the rest from the registers below.
struct DataCopyCO12DstParams {
    int64_t nSize = 0, mSize = 0, dstStride = 0, srcStride = 0;
    QuantMode_t quantPre = NoQuant;
    int64_t reluPre = 0;
    bool channelSplit = false, nz2ndEn = false;
    int64_t unitFlag = 0, sid = 0, clipReluPre = 0, eltWiseOp = 0;

    CANNBOT_FN DataCopyCO12DstParams() {}
    CANNBOT_FN DataCopyCO12DstParams(int64_t columns, int64_t rows, int64_t pitch, int64_t stripPitch, QuantMode_t mode,
                                     int64_t rectifies, bool splits, bool asRows)
        : nSize(columns), mSize(rows), dstStride(pitch), srcStride(stripPitch), quantPre(mode), reluPre(rectifies),
          channelSplit(splits), nz2ndEn(asRows) {}
};

CANNBOT_FN void SetFixpipePreQuantFlag(uint64_t scale) { cannbot::Call("SetFixpipePreQuantFlag", {scale}); }

CANNBOT_FN void SetFixpipeNz2ndFlag(int64_t matrices, int64_t srcMatrixPitch, int64_t matrixPitch)
{
    cannbot::Call("SetFixpipeNz2ndFlag", {matrices, srcMatrixPitch, matrixPitch});
}

template <typename T, bool isRelu = false>
CANNBOT_FN void SetFixPipeConfig(const LocalTensor<T>& table, bool clearsUnitFlags = false)
{
    isRelu ? cannbot::Call("SetFixPipeConfig", {clearsUnitFlags})
           : cannbot::Call("SetFixPipeConfig", {clearsUnitFlags, table});
}

template <typename T>
CANNBOT_FN void SetFixPipeConfig(const LocalTensor<T>&, const LocalTensor<T>& scales, bool clearsUnitFlags = false)
{
    SetFixPipeConfig(scales, clearsUnitFlags);
}

#define CANNBOT_SIZES(params) \
    params.nSize, params.mSize, params.srcStride, params.dstStride, params.unitFlag, params.quantPre

template <typename T, typename U, template <typename> class Target>
CANNBOT_FN void DataCopy(const Target<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& params)
{
    cannbot::Call("DataCopy (CO12Dst)",
                  {dst, src, params.nz2ndEn, params.channelSplit, CANNBOT_SIZES(params), params.reluPre});
}

}  // namespace AscendC

namespace cannbot {

// The registers and the barrier that the vendor's `Fixpipe` puts before its instruction.
template <typename... Scales>
CANNBOT_FN void Fix(Word dst, Word src, AscendC::CO2Layout format, const AscendC::FixpipeParamsV220& params,
                    const Scales&... scales)
{
    if (format == AscendC::CO2Layout::COLUMN_MAJOR) {
        return Reject("invalid-argument", "the chip cannot write a result by columns", "swap the two operands");
    }
    const bool asRows = format == AscendC::CO2Layout::ROW_MAJOR;
    if (asRows) {
        AscendC::SetFixpipeNz2ndFlag(params.ndNum, params.srcNdStride, params.dstNdStride);
    }
    if (params.quantPre == DEQF16 || params.quantPre == QF322B8_PRE || params.quantPre == REQ8) {
        AscendC::SetFixpipePreQuantFlag(params.deqScalar);
    }
    pipe_barrier(PIPE_FIX);
    Call("Fixpipe", {dst, src, asRows, params.isChannelSplit, CANNBOT_SIZES(params), params.reluEn, scales...});
}

#undef CANNBOT_SIZES

}  // namespace cannbot

namespace AscendC {

#define CANNBOT_FIXPIPE(Target)                                                                                   \
    template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR>                                \
    CANNBOT_FN void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params)     \
    {                                                                                                             \
        constexpr CO2Layout format = config.format;                                                               \
        cannbot::Fix(dst, src, format, params);                                                                   \
    }                                                                                                             \
    template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR>                                \
    CANNBOT_FN void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales, \
                            const FixpipeParamsV220& params)                                                      \
    {                                                                                                             \
        constexpr CO2Layout format = config.format;                                                               \
        cannbot::Fix(dst, src, format, params, scales);                                                           \
    }
CANNBOT_FIXPIPE(GlobalTensor)
CANNBOT_FIXPIPE(LocalTensor)
#undef CANNBOT_FIXPIPE

}  // namespace AscendC
