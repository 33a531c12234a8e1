// What a Matmul object is declared with.
#pragma once
#include "adv_api/matmul/matmul_config.h"
#include "kernel_operator.h"

namespace cannbot::mm {

template <typename T, typename... Listed>
inline constexpr bool isOneOf = (std::is_same<T, Listed>::value || ...);

template <typename T>
using Sum = std::conditional_t<isOneOf<T, int8_t, int4b_t>, int32_t, float>;

// Whether a product of T becomes a C through a quantisation scale.
template <typename T, typename C>
inline constexpr bool isScaled = sizeof(C) == 1 || (isOneOf<T, int8_t, int4b_t> && isOneOf<C, half>);

// Which base blocks of C are computed.
enum class Blocks { All, Upper, Lower };

// A user's own copy of one base block into L1.
using CopyIn = void (*)(const AscendC::LocalTensor<int8_t>& block, const void* matrix, int row, int column, int height,
                        int width, uint64_t info, uint64_t data);
using CopyOut = void (*)(const void* matrix, const AscendC::LocalTensor<int8_t>& block, const void* params,
                         uint64_t info, uint64_t data);

}  // namespace cannbot::mm

namespace AscendC {

template <TPosition position, CubeFormat cubeFormat, typename Element, bool mayTranspose = false,
          LayoutMode batchLayout = LayoutMode::NONE, bool isShared = false, TPosition source = TPosition::GM>
struct MatmulType {
    using T = Element;
    static constexpr TPosition pos = position, srcPos = source;
    static constexpr CubeFormat format = cubeFormat;
    static constexpr LayoutMode layout = batchLayout;
    static constexpr bool isTrans = mayTranspose, ibShare = isShared;
};

template <typename T>
struct GetMmDstType {
    using Type = cannbot::mm::Sum<T>;
};

template <cannbot::mm::CopyOut out = nullptr, cannbot::mm::CopyIn inA = nullptr, cannbot::mm::CopyIn inB = nullptr>
struct MatmulCallBackFunc {
    static constexpr cannbot::mm::CopyOut DataCopyOutPtr = out;
    static constexpr cannbot::mm::CopyIn CopyA1Ptr = inA, CopyB1Ptr = inB;
};

namespace Impl {

constexpr int32_t L1_SIZE = cannbot::mm::l1Bytes;
constexpr int32_t QUEUE_DEPTH = 1;

namespace Detail {

// `Known` tells these from a user's policy that derives from one.
#define CANNBOT_POLICY(Name, which)                                                            \
    template <const auto& config, typename... Types>                                           \
    struct Name {                                                                              \
        using Known = Name;                                                                    \
        static constexpr cannbot::mm::Blocks blocks = cannbot::mm::Blocks::which;              \
    };
CANNBOT_POLICY(MatmulPolicy, All)
CANNBOT_POLICY(NBuffer33MatmulPolicy, All)
CANNBOT_POLICY(TrianUpperMatmulPolicy, Upper)
CANNBOT_POLICY(TrianLowerMatmulPolicy, Lower)
#undef CANNBOT_POLICY

}  // namespace Detail
}  // namespace Impl
}  // namespace AscendC

namespace matmul = AscendC;
