// `Matmul` and its registration, for a cube core alone or for a mixed kernel.
#pragma once
#pragma GCC system_header

// Programs rely on getting it with the vendor's headers.
#include <iostream>

#include "adv_api/matmul/matmul.h"
#include "adv_api/matmul/matmul_client.h"

namespace cannbot::mm {

// Calls `visit` with each object of a list in which a tiling may follow an object, and with that tiling if it does.
template <typename Visit, typename First, typename... Rest>
CANNBOT_FN void EachObject(const Visit& visit, First& object, const TCubeTiling* tiling, Rest&&... rest)
{
    visit(object, tiling);
    if constexpr (sizeof...(Rest) > 0) {
        EachObject(visit, rest...);
    }
}

template <typename Visit, typename First>
CANNBOT_FN void EachObject(const Visit& visit, First& object)
{
    visit(object);
}

template <typename... List>
CANNBOT_FN void InitObjects(AscendC::TPipe*, List&&... list)
{
    const auto init = [](auto& object, auto... tiling) CANNBOT_UNSEEN { (object.Init(tiling), ...); };
    EachObject(init, list...);
}

// True on a vector core. A cube core returns only when its vector cores have left.
template <typename... List>
CANNBOT_FN bool ConnectObjects(AscendC::TPipe* pipe, const void* workspace, List&&... list)
{
    static_assert(sizeof...(List) <= 2 * maxObjects, "a kernel has at most four Matmul objects");
    const int64_t lanes = Call("InferCores", {1, 2});
    if ASCEND_IS_AIC {
        Server server;
        EachObject([&](auto& object, auto...) CANNBOT_UNSEEN { server.Add(object); }, list...);
        server.Serve(lanes);
        return false;
    }
    int64_t count = 0;
    EachObject([&](auto& object, auto...) CANNBOT_UNSEEN { object.Connect(count++, workspace); }, list...);
    InitObjects(pipe, list...);
    return true;
}

}  // namespace cannbot::mm

#ifdef ASCENDC_CUBE_ONLY
#define CANNBOT_MATMUL MatmulImpl
#define REGIST_MATMUL_OBJ(pipe, workspace, ...) ::cannbot::mm::InitObjects(pipe, __VA_ARGS__)
#else
#define CANNBOT_MATMUL MatmulClient
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                       \
    if (!::cannbot::mm::ConnectObjects(pipe, workspace, __VA_ARGS__)) { \
        return;                                                       \
    }                                                                 \
    const ::cannbot::mm::Session cannbotMatmulSession
#endif
#define REGIST_MATMUL_OBJ_STATIC REGIST_MATMUL_OBJ

namespace AscendC {

template <CANNBOT_MATMUL_PARAMETERS>
using Matmul = CANNBOT_MATMUL<A, B, C, Bias, config, Callbacks, Policy>;

}  // namespace AscendC

#undef CANNBOT_MATMUL
