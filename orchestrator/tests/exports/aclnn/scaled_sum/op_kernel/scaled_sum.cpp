#include "kernel_operator.h"

using namespace AscendC;
using Element = DTYPE_X;

__aicore__ inline GlobalTensor<Element> ShareOf(GM_ADDR address, uint32_t length)
{
    GlobalTensor<Element> share;
    share.SetGlobalBuffer(reinterpret_cast<__gm__ Element*>(address) + GetBlockIdx() * length);
    return share;
}

extern "C" __global__ __aicore__ void scaled_sum(GM_ADDR x, GM_ADDR y, GM_ADDR z, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    const uint32_t length = data.length;
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 2 * length * sizeof(Element));
    const LocalTensor<Element> first = buffer.Get<Element>();
    const LocalTensor<Element> second = first[length];

    // y takes the way round through the workspace.
    DataCopy(first, ShareOf(y, length), length);
    PipeBarrier<PIPE_ALL>();
    DataCopy(ShareOf(GetUserWorkspace(workspace), length), first, length);
    PipeBarrier<PIPE_ALL>();
    DataCopy(second, ShareOf(workspace, length), length);
    DataCopy(first, ShareOf(x, length), length);
    PipeBarrier<PIPE_ALL>();
    Muls(first, first, static_cast<Element>(data.factors[0]), length);
    PipeBarrier<PIPE_V>();
    if (TILING_KEY_IS(1)) {
        Add(first, first, second, length);
    } else if (TILING_KEY_IS(2)) {
        Sub(first, first, second, length);
    }
    PipeBarrier<PIPE_ALL>();
    DataCopy(ShareOf(z, length), first, length);
}
