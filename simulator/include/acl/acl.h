// The host runtime. Work on a stream is done by the time the call that submits it returns.
#pragma once
#include "acl/capture.h"
#include "cannbot/half.h"

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclrtEvent = void*;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0;
constexpr aclError ACL_ERROR_NONE = 0;
constexpr aclError ACL_ERROR_INVALID_PARAM = 100000;
constexpr aclError ACL_ERROR_REPEAT_INITIALIZE = 100002;
constexpr aclError ACL_ERROR_BAD_ALLOC = 200000;

#define ACL_EVENT_SYNC 0x1u
#define ACL_EVENT_TIME_LINE 0x8u
#define ACL_STREAM_FAST_LAUNCH 0x1u
#define ACL_STREAM_FAST_SYNC 0x2u

enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST,
    ACL_MEM_MALLOC_HUGE_ONLY,
    ACL_MEM_MALLOC_NORMAL_ONLY,
    ACL_MEM_MALLOC_HUGE_FIRST_P2P,
    ACL_MEM_MALLOC_HUGE_ONLY_P2P,
    ACL_MEM_MALLOC_NORMAL_ONLY_P2P,
    ACL_MEM_TYPE_LOW_BAND_WIDTH = 0x100,
    ACL_MEM_TYPE_HIGH_BAND_WIDTH = 0x1000,
};
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT,
};
enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtDevAttr {
    ACL_DEV_ATTR_AICORE_CORE_NUM = 101,
    ACL_DEV_ATTR_CUBE_CORE_NUM = 102,
    ACL_DEV_ATTR_VECTOR_CORE_NUM = 201,
};
enum aclFormat { ACL_FORMAT_UNDEFINED = -1, ACL_FORMAT_NCHW, ACL_FORMAT_NHWC, ACL_FORMAT_ND, ACL_FORMAT_NC1HWC0 };
enum aclDataType {
    ACL_DT_UNDEFINED = -1,
    ACL_FLOAT = 0,
    ACL_FLOAT16 = 1,
    ACL_INT8 = 2,
    ACL_INT32 = 3,
    ACL_UINT8 = 4,
    ACL_INT16 = 6,
    ACL_UINT16 = 7,
    ACL_UINT32 = 8,
    ACL_INT64 = 9,
    ACL_UINT64 = 10,
    ACL_DOUBLE = 11,
    ACL_BOOL = 12,
    ACL_BF16 = 27,
};

namespace cannbot {

template <typename T>
CANNBOT_FN aclError Answer(T* result, T value)
{
    if (result == nullptr) {
        return ACL_ERROR_INVALID_PARAM;
    }
    *result = value;
    return ACL_SUCCESS;
}

// Streams and contexts hold no state: any handle that is not null serves.
CANNBOT_FN aclError NewHandle(void** handle) { return Answer<void*>(handle, &gate); }

}  // namespace cannbot

CANNBOT_FN aclError aclInit(const char*) { return ACL_SUCCESS; }
CANNBOT_FN aclError aclFinalize() { return ACL_SUCCESS; }
CANNBOT_FN aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
CANNBOT_FN aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
CANNBOT_FN aclError aclrtResetDeviceForce(int32_t) { return ACL_SUCCESS; }
CANNBOT_FN aclError aclrtGetDevice(int32_t* device) { return cannbot::Answer(device, 0); }
CANNBOT_FN aclError aclrtGetDeviceCount(uint32_t* count) { return cannbot::Answer(count, 1U); }
CANNBOT_FN aclError aclrtGetRunMode(aclrtRunMode* mode) { return cannbot::Answer(mode, ACL_HOST); }
CANNBOT_FN aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
// A fault of a kernel ends the program, so none is ever left to ask for.
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
CANNBOT_FN aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
CANNBOT_FN const char* aclrtGetSocName() { return reinterpret_cast<const char*>(cannbot::Call("aclrtGetSocName")); }
CANNBOT_FN const char* aclGetRecentErrMsg()
{
    return reinterpret_cast<const char*>(cannbot::Call("aclGetRecentErrMsg"));
}

CANNBOT_FN aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value)
{
    return cannbot::Answer(value, cannbot::Call("CoreCount", {attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM}));
}

enum aclDeviceInfo { ACL_DEVICE_INFO_AI_CORE_NUM, ACL_DEVICE_INFO_VECTOR_CORE_NUM };

CANNBOT_FN aclError aclGetDeviceCapability(uint32_t, aclDeviceInfo wanted, int64_t* value)
{
    return cannbot::Answer(value, cannbot::Call("CoreCount", {wanted == ACL_DEVICE_INFO_VECTOR_CORE_NUM}));
}

CANNBOT_FN aclError aclrtSetOpExecuteTimeOut(uint32_t) { return ACL_SUCCESS; }
CANNBOT_FN aclError aclrtCreateContext(aclrtContext* context, int32_t) { return cannbot::NewHandle(context); }
CANNBOT_FN aclError aclrtGetCurrentContext(aclrtContext* context) { return cannbot::NewHandle(context); }
CANNBOT_FN aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
CANNBOT_FN aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }

CANNBOT_FN aclError aclrtCreateStream(aclrtStream* stream) { return cannbot::NewHandle(stream); }
CANNBOT_FN aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t)
{
    return cannbot::NewHandle(stream);
}
CANNBOT_FN aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
CANNBOT_FN aclError aclrtSynchronizeStreamWithTimeout(aclrtStream, int32_t) { return ACL_SUCCESS; }
CANNBOT_FN aclError aclrtStreamWaitEvent(aclrtStream, aclrtEvent) { return ACL_SUCCESS; }
CANNBOT_FN aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
CANNBOT_FN aclError aclrtDestroyStreamForce(aclrtStream) { return ACL_SUCCESS; }

// An event holds the modelled time, in nanoseconds, of all launches before it.
CANNBOT_FN aclError aclrtCreateEvent(aclrtEvent* event) { return cannbot::Answer<void*>(event, new int64_t{0}); }
CANNBOT_FN aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
CANNBOT_FN aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
CANNBOT_FN aclError aclrtSynchronizeEvent(aclrtEvent) { return ACL_SUCCESS; }
CANNBOT_FN aclError aclrtResetEvent(aclrtEvent, aclrtStream) { return ACL_SUCCESS; }

CANNBOT_FN aclError aclrtRecordEvent(aclrtEvent event, aclrtStream)
{
    return cannbot::Answer(static_cast<int64_t*>(event), cannbot::Call("DeviceTime"));
}

CANNBOT_FN aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end)
{
    return cannbot::Answer(milliseconds, (*static_cast<int64_t*>(end) - *static_cast<int64_t*>(start)) * 1e-6f);
}

CANNBOT_FN aclError aclrtDestroyEvent(aclrtEvent event)
{
    delete static_cast<int64_t*>(event);
    return ACL_SUCCESS;
}

CANNBOT_FN aclError aclrtMalloc(void** memory, size_t bytes, aclrtMemMallocPolicy)
{
    return cannbot::Call("aclrtMalloc", {bytes, cannbot::Address(memory)});
}

CANNBOT_FN aclError aclrtMallocAlign32(void** memory, size_t bytes, aclrtMemMallocPolicy policy)
{
    return aclrtMalloc(memory, (bytes + 31) / 32 * 32, policy);
}

CANNBOT_FN aclError aclrtMallocHost(void** memory, size_t bytes)
{
    return cannbot::Call("aclrtMallocHost", {bytes, cannbot::Address(memory)});
}

CANNBOT_FN aclError aclrtFree(void* memory) { return cannbot::Call("aclrtFree", {cannbot::Address(memory)}); }
CANNBOT_FN aclError aclrtFreeHost(void* memory) { return cannbot::Call("aclrtFreeHost", {cannbot::Address(memory)}); }

CANNBOT_FN aclError aclrtMemcpy(void* to, size_t capacity, const void* from, size_t bytes, aclrtMemcpyKind kind)
{
    return cannbot::Call("aclrtMemcpy", {cannbot::Address(to), capacity, cannbot::Address(from), bytes, kind});
}

CANNBOT_FN aclError aclrtMemcpyAsync(void* to, size_t capacity, const void* from, size_t bytes, aclrtMemcpyKind kind,
                                     aclrtStream)
{
    return cannbot::Submit([=] { return aclrtMemcpy(to, capacity, from, bytes, kind); });
}

CANNBOT_FN aclError aclrtMemset(void* to, size_t capacity, int32_t value, size_t bytes)
{
    return cannbot::Call("aclrtMemset", {cannbot::Address(to), capacity, value, bytes});
}

CANNBOT_FN aclError aclrtMemsetAsync(void* to, size_t capacity, int32_t value, size_t bytes, aclrtStream)
{
    return cannbot::Submit([=] { return aclrtMemset(to, capacity, value, bytes); });
}

CANNBOT_FN float aclFloat16ToFloat(aclFloat16 value) { return cannbot::WidenHalf(value); }
CANNBOT_FN aclFloat16 aclFloatToFloat16(float value) { return half(value).bits; }
