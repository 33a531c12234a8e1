// Buffers and queues. Their state is in the simulator; an object here holds only its number.
#pragma once
#include "basic/tensor.h"

namespace cannbot {

// What a pipe and a pool have in common: both hand out the bytes of a region.
struct Region {
    int64_t region = 0;

    template <typename Queue>
    CANNBOT_FN bool InitBuffer(Queue& queue, int64_t count, int64_t bytes)
    {
        const auto from = static_cast<int64_t>(Queue::source);
        const auto to = static_cast<int64_t>(Queue::destination);
        queue.number = Call("InitBuffer", {region, bytes, count, from, to, Queue::queueDepth});
        return true;
    }

    template <typename Buffer>
    CANNBOT_FN bool InitBuffer(Buffer& buffer, int64_t bytes)
    {
        Call("InitBuffer", {region, bytes, Value(static_cast<int64_t>(Buffer::bufferPosition)), Address(&buffer.view)});
        return true;
    }

    template <typename Pool>
    CANNBOT_FN bool InitBufPool(Pool& pool, int64_t bytes)
    {
        pool.region = Call("InitBufPool", {region, bytes, 0, static_cast<int64_t>(Pool::poolPosition)});
        return true;
    }

    template <typename Pool, typename Shared>
    CANNBOT_FN bool InitBufPool(Pool& pool, int64_t bytes, Shared& shared)
    {
        pool.region = Call("InitBufPool", {region, bytes, shared.region});
        return true;
    }

    CANNBOT_FN void Reset() { Call("Reset", {region}); }
};

// A queue that names one position runs along the usual path into it or, for a result, out of it.
constexpr AscendC::TPosition SourceOf(AscendC::TPosition position)
{
    using AscendC::TPosition;
    switch (position) {
        case TPosition::VECIN: case TPosition::A1: case TPosition::B1: case TPosition::C1: return TPosition::GM;
        case TPosition::A2: case TPosition::B2: case TPosition::C2: case TPosition::C2PIPE2GM: return TPosition::A1;
        default: return position;
    }
}

constexpr AscendC::TPosition DestinationOf(AscendC::TPosition position)
{
    using AscendC::TPosition;
    return position == TPosition::VECOUT || position == TPosition::CO1 ? TPosition::GM : position;
}

}  // namespace cannbot

namespace AscendC {

using TBufHandle = uint8_t*;

struct TQueConfig {
    bool nd2nz = false;
    bool nz2nd = false;
    bool scmBlockGroup = false;
    uint32_t bufferLen = 0;
    uint32_t bufferNumber = 0;
    uint32_t consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false;
    bool enableLoopQueue = false;
};

template <TPosition from, TPosition to, int32_t depth, auto config = 0>
class TQueBind {
public:
    static constexpr TPosition source = from;
    static constexpr TPosition destination = to;
    static constexpr int32_t queueDepth = depth;

    template <typename T>
    CANNBOT_FN LocalTensor<T> AllocTensor()
    {
        LocalTensor<T> tensor;
        AllocTensor(tensor);
        return tensor;
    }

    template <typename T>
    CANNBOT_FN void AllocTensor(LocalTensor<T>& tensor)
    {
        cannbot::Call("AllocTensor", {number, cannbot::Address(&tensor.view)});
    }
    template <typename T>
    CANNBOT_FN void FreeTensor(LocalTensor<T>& tensor) { cannbot::Call("FreeTensor", {number, tensor}); }
    template <typename T>
    CANNBOT_FN bool EnQue(const LocalTensor<T>& tensor) { return EnQue<from, to>(tensor); }

    template <TPosition producer, TPosition consumer, typename T>
    CANNBOT_FN bool EnQue(const LocalTensor<T>& tensor)
    {
        cannbot::Call("EnQue", {number, tensor, static_cast<int64_t>(producer), static_cast<int64_t>(consumer)});
        return true;
    }

    template <typename T>
    CANNBOT_FN LocalTensor<T> DeQue()
    {
        LocalTensor<T> tensor;
        DeQue(tensor);
        return tensor;
    }

    template <TPosition, TPosition, typename T>
    CANNBOT_FN LocalTensor<T> DeQue() { return DeQue<T>(); }
    template <typename T>
    CANNBOT_FN void DeQue(LocalTensor<T>& tensor) { cannbot::Call("DeQue", {number, cannbot::Address(&tensor.view)}); }

    CANNBOT_FN int32_t GetTensorCountInQue() { return cannbot::Call("GetTensorCountInQue", {number}); }
    CANNBOT_FN bool HasTensorInQue() { return GetTensorCountInQue() > 0; }
    CANNBOT_FN bool VacantInQue() { return GetTensorCountInQue() < depth; }
    CANNBOT_FN bool HasIdleBuffer() { return cannbot::Call("HasIdleBuffer", {number}); }
    CANNBOT_FN void FreeAllEvent() { cannbot::Call("FreeAllEvent", {number}); }

    // A pool of the user's own places the buffers one by one.
    CANNBOT_FN void InitStartBufHandle(TBufHandle, uint8_t, uint32_t) { number = 0; }

    template <typename Pool>
    CANNBOT_FN void InitBufHandle(Pool* pool, uint32_t, TBufHandle, uint32_t address, uint32_t bytes)
    {
        number = cannbot::Call("InitBufHandle", {pool->region, address, bytes, number, static_cast<int64_t>(from),
                                                 static_cast<int64_t>(to), depth});
    }

    int64_t number = 0;
};

template <TPosition position, int32_t depth, auto config = 0>
class TQue : public TQueBind<cannbot::SourceOf(position), cannbot::DestinationOf(position), depth, config> {};

template <TPosition position = TPosition::LCM>
class TBuf {
public:
    static constexpr TPosition bufferPosition = position;

    template <typename T>
    CANNBOT_FN LocalTensor<T> Get()
    {
        LocalTensor<T> tensor;
        tensor.view = view;
        return tensor;
    }

    template <typename T>
    CANNBOT_FN LocalTensor<T> Get(int64_t count) { return GetWithOffset<T>(count, 0); }

    template <typename T>
    CANNBOT_FN LocalTensor<T> GetWithOffset(int64_t count, int64_t offsetBytes)
    {
        LocalTensor<T> tensor = Get<T>();
        tensor.view.address += offsetBytes;
        tensor.SetSize(count);
        return tensor;
    }

    // A buffer answers to a queue's calls, and orders nothing.
    template <typename T>
    CANNBOT_FN LocalTensor<T> AllocTensor() { return Get<T>(); }
    template <typename T>
    CANNBOT_FN LocalTensor<T> DeQue() { return Get<T>(); }
    template <typename T>
    CANNBOT_FN void EnQue(const LocalTensor<T>&) {}
    template <typename T>
    CANNBOT_FN void FreeTensor(LocalTensor<T>&) {}

    CANNBOT_FN void InitStartBufHandle(TBufHandle, uint8_t, uint32_t) {}

    template <typename Pool>
    CANNBOT_FN void InitBufHandle(Pool* pool, uint32_t, TBufHandle, uint32_t address, uint32_t bytes)
    {
        cannbot::Call("InitBufHandle", {pool->region, address, bytes, cannbot::Address(&view)});
    }

    cannbot::LocalView view;
};

template <TPosition position, uint32_t bufferCount = 4>
class TBufPool : public cannbot::Region {
public:
    static constexpr TPosition poolPosition = position;
};

// The members of a pool of the user's own.
#define EXTERN_IMPL_BUFPOOL(Name, position, bufferCount)                                  \
public:                                                                                   \
    static constexpr ::AscendC::TPosition poolPosition = position;                        \
    void Init() { usedBytes = usedBuffers = 0; }                                          \
    void Reset() { ::cannbot::Call("Reset", {region}), Init(); }                          \
    ::AscendC::TBufHandle GetBufHandle(uint8_t) { return nullptr; }                       \
    uint32_t GetCurAddr() { return ::cannbot::Call("GetCurAddr", {region}) + usedBytes; } \
    void SetCurAddr(uint32_t address) { usedBytes += address - GetCurAddr(); }            \
    uint8_t GetCurBufSize() { return usedBuffers; }                                       \
    void SetCurBufSize(uint8_t count) { usedBuffers = count; }                            \
    int64_t region = 0;                                                                   \
    uint32_t usedBytes = 0;                                                               \
    uint8_t usedBuffers = 0

class TPipe : public cannbot::Region {
public:
    CANNBOT_FN TPipe() { Init(); }
    CANNBOT_FN ~TPipe() { Destroy(); }
    CANNBOT_FN void Init() { region = cannbot::Call("TPipe", {cannbot::Address(this)}); }
    CANNBOT_FN void Destroy() { cannbot::Call("Destroy", {cannbot::Address(this), true}); }
    CANNBOT_FN void DestroyWithoutPipeAll() { cannbot::Call("Destroy", {cannbot::Address(this), false}); }

    CANNBOT_FN TEventID FetchEventID(HardEvent event)
    {
        return cannbot::Call("FetchEventID", {static_cast<int64_t>(event)});
    }
    template <HardEvent event>
    CANNBOT_FN TEventID FetchEventID() { return FetchEventID(event); }
    template <HardEvent event>
    CANNBOT_FN TEventID AllocEventID() { return cannbot::Call("AllocEventID", {static_cast<int64_t>(event)}); }
    template <HardEvent event>
    CANNBOT_FN void ReleaseEventID(TEventID id) { cannbot::Call("ReleaseEventID", {static_cast<int64_t>(event), id}); }
};

// All of the Unified Buffer that nothing has claimed.
template <typename T, TPosition position>
CANNBOT_FN bool PopStackBuffer(LocalTensor<T>& tensor)
{
    cannbot::Call("PopStackBuffer", {cannbot::Address(&tensor.view)});
    return true;
}

}  // namespace AscendC

CANNBOT_FN AscendC::TPipe* GetTPipePtr() { return reinterpret_cast<AscendC::TPipe*>(cannbot::Call("GetTPipePtr")); }

namespace AscendC {
using ::GetTPipePtr;
}
