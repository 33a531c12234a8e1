// Printing and assertions in device code.
#pragma once
#include "basic/system.h"

namespace cannbot {

template <typename T>
inline constexpr bool isNarrowFloat = elementOf<T> == Element::F16 || elementOf<T> == Element::BF16;

template <typename T>
CANNBOT_FN auto Printable(T value)
{
    if constexpr (isNarrowFloat<T>) {
        return elementOf<T> == Element::F16 ? WidenHalf(value.bits) : WidenBfloat(value.bits);
    } else {
        return value;
    }
}

template <typename... Values>
CANNBOT_FN void Fail(const char* condition, const char* format = "", Values... values)
{
    char text[1024];
    const int length = snprintf(text, sizeof(text) / 2, "the assertion `%.400s` fails%s", condition,
            *format ? ": " : "");
    snprintf(text + length, sizeof(text) / 2, format, Printable(values)..., 0);
    Call("Trap", {Address(text)});
}

}  // namespace cannbot

template <typename... Values, typename std::enable_if<(cannbot::isNarrowFloat<Values> || ...), int>::type = 0>
CANNBOT_FN int printf(const char* format, Values... values)
{
    return printf(format, cannbot::Printable(values)...);
}

template <typename... Values>
CANNBOT_FN void PRINTF(const char* format, Values... values) { printf(format, cannbot::Printable(values)..., 0); }

#define ascendc_assert(condition, ...) ((condition) ? void() : ::cannbot::Fail(#condition, ##__VA_ARGS__))
#ifndef assert
#define assert(...) ascendc_assert(__VA_ARGS__)
#endif
// The vendor's debug build logs the message and stops; no other build evaluates it.
#define ASCENDC_ASSERT(condition, ...) ascendc_assert(condition)
#define ASSERT(condition, ...) ascendc_assert(condition)

namespace AscendC {

using ::PRINTF;
using ::printf;

template <typename T, template <typename> class Tensor>
CANNBOT_FN void DumpTensor(const Tensor<T>& tensor, uint32_t label, uint32_t count, const ShapeInfo& shape = {})
{
    cannbot::Call("DumpTensor", {label, count, shape.shapeDim, cannbot::Address(shape.shape), tensor});
}

template <typename T, template <typename> class Tensor>
CANNBOT_FN void DumpAccChkPoint(const Tensor<T>& tensor, uint32_t label, uint32_t offset, uint32_t count)
{
    DumpTensor(tensor[offset], label, count);
}

CANNBOT_FN void PrintTimeStamp(uint32_t label) { printf("descId is %u, timeStamp is %ld\n", label, GetSystemCycle()); }

// They only delimit what the vendor's profiler records.
CANNBOT_FN void MetricsProfStart() {}
CANNBOT_FN void MetricsProfStop() {}

}  // namespace AscendC

// The same, for an address from `GetPhyAddr`.
template <typename T>
CANNBOT_FN void asc_dump_gm(T* address, uint32_t label, uint32_t count)
{
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    AscendC::DumpTensor(tensor, label, count);
}

#define CANNBOT_DUMP(name, position)                                                                     \
    template <typename T>                                                                                \
    CANNBOT_FN void name(T* address, uint32_t label, uint32_t count)                                     \
    {                                                                                                    \
        const AscendC::LocalTensor<T> origin(AscendC::TPosition::position, 0, 0);                        \
        auto tensor = origin[(reinterpret_cast<uintptr_t>(address) - origin.GetPhyAddr()) / sizeof(T)];  \
        tensor.view.end = tensor.view.address + count * sizeof(T);                                       \
        AscendC::DumpTensor(tensor, label, count);                                                       \
    }
CANNBOT_DUMP(asc_dump_ubuf, VECCALC)
CANNBOT_DUMP(asc_dump_l1buf, A1)
CANNBOT_DUMP(asc_dump_cbuf, CO1)
#undef CANNBOT_DUMP
