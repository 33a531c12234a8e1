// Conversions to and from int8, for a whole tensor or channel by channel.
#pragma once
#include "adv_api/map.h"

namespace cannbot::adv {

// A scale or an offset: one value, or one for each channel.
template <typename T>
struct Factor {
    const LocalTensor<T>* channels = nullptr;
    float value = 0;

    CANNBOT_FN Factor(const LocalTensor<T>& channels) : channels(&channels) {}
    CANNBOT_FN Factor(float value) : value(value) {}

    template <typename C>
    CANNBOT_FN void Scale(const Lanes<C>& y, const Lanes<C>& room, int64_t at) const
    {
        channels != nullptr ? y.Mul(room.Reading((*channels)[at])) : y.Mul(value);
    }

    template <typename C>
    CANNBOT_FN void Shift(const Lanes<C>& y, const Lanes<C>& room, int64_t at) const
    {
        channels != nullptr ? y.Add(room.Reading((*channels)[at])) : y.Add(value);
    }
};

// The arithmetic is in half, as on hardware.
template <typename T>
CANNBOT_FN void Quantise(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src, const Bytes& space,
                         const Factor<T>& scale, const Factor<T>& offset, int64_t width, int64_t count)
{
    if (count == 0 || !Accepts<T, half, float>("AscendQuant") ||
        !Require(width == count || (width > 0 && width % 32 == 0 && count % width == 0), "AscendQuant",
                 "%s needs a scaleCount that is a multiple of 32 and divides calCount", "pad the channels")) {
        return;
    }
    Scratch scratch("AscendQuant", space);
    const int64_t strip = scratch.Strip(width, 2 * sizeof(half), 32);
    const Lanes<half> values = scratch.Take<half>(strip), room = scratch.Take<half>(strip);
    for (int64_t start = 0; start < count; start += width) {
        for (int64_t at = 0; at < width; at += strip) {
            const Lanes<half> y = values.First(Least(strip, width - at)).Set(Lanes<T>{src[start + at]});
            scale.Scale(y, room.First(y.count), at);
            offset.Shift(y, room.First(y.count), at);
            y.Store(dst[start + at]);
        }
    }
}

// Consecutive rows share a row of factors, `groups` of them in all.
template <typename S, typename T>
CANNBOT_FN void Unquantise(const LocalTensor<T>& dst, const LocalTensor<S>& src, const Factor<T>& offset,
                           const Factor<T>& scale, int64_t rows, int64_t groups, bool transposed)
{
    if (!std::is_same<T, half>::value || (transposed && scale.channels != nullptr)) {
        Unsupported(transposed ? "AscendAntiQuant with isTranspose" : "AscendAntiQuant to bfloat16_t");
    }
    if (!Require(rows > 0 && groups > 0 && rows % groups == 0, "AscendAntiQuant",
                 "the factors of %s do not divide its k rows", "check k and the shapes of the scale and the offset")) {
        return;
    }
    const int64_t width = src.GetSize() / rows;
    Cast(dst, src, RoundMode::CAST_NONE, rows * width);
    for (int64_t row = 0; row < rows; ++row) {
        const Lanes<T> y{dst[row * width], width};
        offset.Shift(y, y, row / (rows / groups) * width);
        scale.Scale(y, y, row / (rows / groups) * width);
    }
}

}  // namespace cannbot::adv

namespace AscendC {

#define CANNBOT_OPERANDS const LocalTensor<int8_t>&dst, const LocalTensor<T>&src
#define CANNBOT_QUANT(parameters, width, count)                                                          \
    CANNBOT_TEMPLATE CANNBOT_FN void AscendQuant(CANNBOT_OPERANDS, const LocalTensor<uint8_t>& space,    \
                                                 CANNBOT_LIST parameters)                                \
    {                                                                                                    \
        cannbot::adv::Quantise<T>(dst, src, space, scale, CANNBOT_OFFSET, width, count);                 \
    }                                                                                                    \
    CANNBOT_TEMPLATE CANNBOT_FN void AscendQuant(CANNBOT_OPERANDS, CANNBOT_LIST parameters)              \
    {                                                                                                    \
        cannbot::adv::Quantise<T>(dst, src, cannbot::adv::Stack(), scale, CANNBOT_OFFSET, width, count); \
    }
#define CANNBOT_OFFSET static_cast<float>(offset)
CANNBOT_QUANT((float scale, float offset, int64_t count), count, count)
CANNBOT_QUANT((float scale, float offset), src.GetSize(), src.GetSize())
CANNBOT_QUANT((const LocalTensor<T>& scale, const T offset, int64_t channels, int64_t count), channels, count)
CANNBOT_QUANT((const LocalTensor<T>& scale, const T offset), scale.GetSize(), src.GetSize())
#undef CANNBOT_OFFSET
#define CANNBOT_OFFSET offset
CANNBOT_QUANT((const LocalTensor<T>& scale, const LocalTensor<T>& offset, int64_t channels, int64_t, int64_t count),
              channels, count)
CANNBOT_QUANT((const LocalTensor<T>& scale, const LocalTensor<T>& offset), scale.GetSize(), src.GetSize())
#undef CANNBOT_OFFSET
#undef CANNBOT_QUANT
#undef CANNBOT_OPERANDS

enum class DeQuantMode : uint8_t { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };

struct DequantParams {
    uint32_t m;
    uint32_t n;
    uint32_t calCount;
};

template <typename T, typename S, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>
CANNBOT_FN void AscendDequant(const LocalTensor<T>& dst, const LocalTensor<int32_t>& src, const LocalTensor<S>& scale,
                              const LocalTensor<uint8_t>& space, DequantParams shape)
{
    using namespace cannbot::adv;
    const uint32_t count = shape.calCount;
    if (mode == DeQuantMode::DEQUANT_WITH_SINGLE_ROW && shape.m == 1 && count > 0 && count % perBlock<T> == 0 &&
        shape.n % count == 0) {
        shape = {shape.n / count, count, count};
    }
    Scratch scratch("AscendDequant", space);
    const Floats values = scratch.Take(count), room = scratch.TakeFor<S>(count);
    Floats factors = room;
    if constexpr (std::is_same<S, uint64_t>::value) {
        // The low half of each word is a float.
        const Lanes<int32_t> offsets{values.tensor.template ReinterpretCast<int32_t>(), count};
        Gather(room.tensor, scale.template ReinterpretCast<float>(),
               offsets.Count(0).Mul(sizeof(S)).tensor.template ReinterpretCast<uint32_t>(), 0, count);
    } else {
        factors = room.Reading(scale);
    }
    if (!RowsAreAligned<int32_t>("AscendDequant", shape.n)) {
        return;
    }
    // Where each row can be one repeat, a strip of columns takes two instructions.
    if constexpr (std::is_same<T, float>::value) {
        const int64_t pitch = shape.n / perBlock<T>;
        if (pitch <= maxRepeats && shape.m <= maxRepeats && count < shape.m * perRepeat<T>) {
            for (int64_t at = 0; at < count; at += perRepeat<T>) {
                const int64_t lanes = Least(count - at, perRepeat<T>);
                Cast(dst[at], src[at], RoundMode::CAST_RINT, lanes, shape.m, {1, 1, pitch, pitch});
                Mul(dst[at], dst[at], factors.tensor[at], lanes, shape.m, {1, 1, 1, pitch, pitch, 0});
            }
            return;
        }
    }
    for (int64_t row = 0; row < shape.m; ++row) {
        values.Reading(src[row * shape.n]).Mul(factors).Store(dst[row * RoundUp(shape.n, perBlock<T>)]);
    }
}

template <typename T, typename S, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>
CANNBOT_FN void AscendDequant(const LocalTensor<T>& dst, const LocalTensor<int32_t>& src, const LocalTensor<S>& scale,
                              DequantParams shape)
{
    AscendDequant<T, S, mode>(dst, src, scale, cannbot::adv::Stack(), shape);
}

struct AntiQuantShapeInfo {
    uint32_t offsetHeight = 0;
    uint32_t offsetWidth = 0;
    uint32_t scaleHeight = 0;
    uint32_t scaleWidth = 0;
};

#define CANNBOT_ANTI_QUANT(parameters, offset, scale, rows, groups)                                                \
    template <typename S, typename T, bool isTranspose>                                                            \
    CANNBOT_FN void AscendAntiQuant(const LocalTensor<T>& dst, const LocalTensor<S>& src, CANNBOT_LIST parameters, \
                                    uint32_t k, const AntiQuantShapeInfo& shape = {})                              \
    {                                                                                                              \
        cannbot::adv::Unquantise<S, T>(dst, src, offset, scale, rows, groups, isTranspose);                        \
    }
#define CANNBOT_GROUPS (shape.scaleHeight != 0 ? shape.scaleHeight : scale.GetSize() * k / src.GetSize())
#define CANNBOT_SPACE const LocalTensor<uint8_t>&
CANNBOT_ANTI_QUANT((const LocalTensor<T>& offset, const LocalTensor<T>& scale), offset, scale, k, CANNBOT_GROUPS)
CANNBOT_ANTI_QUANT((const LocalTensor<T>& offset, const LocalTensor<T>& scale, CANNBOT_SPACE), offset, scale, k,
                   CANNBOT_GROUPS)
CANNBOT_ANTI_QUANT((const LocalTensor<T>& scale, CANNBOT_SPACE), 0.0f, scale, k, CANNBOT_GROUPS)
CANNBOT_ANTI_QUANT((const T offset, const T scale), float(offset), float(scale), 1, 1)
CANNBOT_ANTI_QUANT((const T offset, const T scale, CANNBOT_SPACE), float(offset), float(scale), 1, 1)
CANNBOT_ANTI_QUANT((const T scale, CANNBOT_SPACE), 0.0f, float(scale), 1, 1)
#undef CANNBOT_SPACE
#undef CANNBOT_GROUPS
#undef CANNBOT_ANTI_QUANT

}  // namespace AscendC
