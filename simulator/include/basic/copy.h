// Plain copies: between global memory and a core, and inside one.
#pragma once
#include "basic/tensor.h"

namespace AscendC {

struct DataCopyParams {
    int64_t blockCount = 1;
    int64_t blockLen = 0;
    union { int64_t srcGap = 0; int64_t srcStride; };
    union { int64_t dstGap = 0; int64_t dstStride; };

    CANNBOT_FN DataCopyParams() {}
    CANNBOT_FN DataCopyParams(int64_t count, int64_t length, int64_t sourceGap, int64_t destinationGap)
        : blockCount(count), blockLen(length), srcGap(sourceGap), dstGap(destinationGap) {}
};

struct DataCopyExtParams {
    int64_t blockCount = 1;
    int64_t blockLen = 0;
    int64_t srcStride = 0;
    int64_t dstStride = 0;
    int64_t rsv = 0;

    CANNBOT_FN DataCopyExtParams() {}
    CANNBOT_FN DataCopyExtParams(int64_t count, int64_t length, int64_t sourceGap, int64_t destinationGap, int64_t)
        : blockCount(count), blockLen(length), srcStride(sourceGap), dstStride(destinationGap) {}
};

template <typename T>
struct DataCopyPadExtParams {
    bool isPad = false;
    int64_t leftPadding = 0;
    int64_t rightPadding = 0;
    T paddingValue = {};

    CANNBOT_FN DataCopyPadExtParams() {}
    CANNBOT_FN DataCopyPadExtParams(bool pad, int64_t left, int64_t right, T value)
        : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

// Its padding value is the element's bits.
using DataCopyPadParams = DataCopyPadExtParams<uint64_t>;

#define CANNBOT_ROWS(params) params.blockCount, params.blockLen, params.srcStride, params.dstStride
#define CANNBOT_PADDING(pad) pad.isPad, pad.leftPadding, pad.rightPadding, cannbot::Value(pad.paddingValue)

#define CANNBOT_COPY(Destination, Source)                                                                   \
    template <typename T>                                                                                   \
    CANNBOT_FN void DataCopy(const Destination<T>& dst, const Source<T>& src, int64_t count)                \
    {                                                                                                       \
        cannbot::Call("DataCopy", {dst, src, cannbot::bitsOf<T>, count});                                   \
    }                                                                                                       \
    template <typename T>                                                                                   \
    CANNBOT_FN void DataCopy(const Destination<T>& dst, const Source<T>& src, const DataCopyParams& params) \
    {                                                                                                       \
        cannbot::Call("DataCopy", {dst, src, cannbot::bitsOf<T>, CANNBOT_ROWS(params)});                    \
    }
CANNBOT_COPY(LocalTensor, GlobalTensor)
CANNBOT_COPY(GlobalTensor, LocalTensor)
CANNBOT_COPY(LocalTensor, LocalTensor)
#undef CANNBOT_COPY

// A bias of half becomes float on its way into the bias table.
template <typename T, typename U>
CANNBOT_FN void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params)
{
    cannbot::Call("DataCopy", {dst, src, cannbot::bitsOf<U>, CANNBOT_ROWS(params)});
}

// The first number is the largest length or gap that the vendor's parameter type holds.
template <typename T>
CANNBOT_FN void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& params,
                            const DataCopyPadExtParams<T>& pad)
{
    cannbot::Call("DataCopyPad", {dst, src, UINT32_MAX, CANNBOT_ROWS(params), CANNBOT_PADDING(pad)});
}

template <typename T>
CANNBOT_FN void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
                            const DataCopyPadParams& pad)
{
    cannbot::Call("DataCopyPad", {dst, src, UINT16_MAX, CANNBOT_ROWS(params), CANNBOT_PADDING(pad)});
}

template <typename T>
CANNBOT_FN void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& params)
{
    cannbot::Call("DataCopyPad", {dst, src, UINT32_MAX, CANNBOT_ROWS(params)});
}

template <typename T>
CANNBOT_FN void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params)
{
    cannbot::Call("DataCopyPad", {dst, src, UINT16_MAX, CANNBOT_ROWS(params)});
}

#undef CANNBOT_ROWS
#undef CANNBOT_PADDING

template <typename T, TPosition = TPosition::MAX>
CANNBOT_FN void SetPadValue(T value) { cannbot::Call("SetPadValue", {cannbot::Value(value)}); }

template <typename T>
CANNBOT_FN void SetAtomicAdd() { cannbot::Call("SetAtomicAdd", {cannbot::Value(T{})}); }
template <typename T>
CANNBOT_FN void SetAtomicMax() { cannbot::Call("SetAtomicMax", {cannbot::Value(T{})}); }
template <typename T>
CANNBOT_FN void SetAtomicMin() { cannbot::Call("SetAtomicMin", {cannbot::Value(T{})}); }
template <typename T>
CANNBOT_FN void SetAtomicType() { cannbot::Call("SetAtomicType", {cannbot::Value(T{})}); }
CANNBOT_FN void DisableDmaAtomic() { cannbot::Call("DisableDmaAtomic"); }
CANNBOT_FN void SetAtomicNone() { DisableDmaAtomic(); }

}  // namespace AscendC
