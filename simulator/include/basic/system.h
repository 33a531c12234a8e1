// A core's identity, its registers and its caches.
#pragma once
#include "basic/tensor.h"

namespace cannbot {
CANNBOT_PRIVATE inline uint64_t tilingKey = 0;
}

enum KernelMetaType : uint8_t {
    KERNEL_TYPE_AIV_ONLY, KERNEL_TYPE_AIC_ONLY, KERNEL_TYPE_MIX_AIV_1_0, KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1, KERNEL_TYPE_MIX_AIC_1_2,
};

namespace cannbot {
CANNBOT_FN void RunOn(KernelMetaType type)
{
    const bool noCube = type == KERNEL_TYPE_AIV_ONLY || type == KERNEL_TYPE_MIX_AIV_1_0;
    const int vectors = type == KERNEL_TYPE_MIX_AIC_1_2 ? 2 : noCube || type == KERNEL_TYPE_MIX_AIC_1_1;
    RunOn(!noCube, vectors, type >= KERNEL_TYPE_MIX_AIV_1_0);
}
}  // namespace cannbot

#define KERNEL_TASK_TYPE_DEFAULT(type) ::cannbot::RunOn(type)
#define KERNEL_TASK_TYPE(key, type) (TILING_KEY_IS(key) ? ::cannbot::RunOn(type) : void())
#define TILING_KEY_IS(key) (::cannbot::tilingKey == (key))
#define g_coreType (static_cast<int32_t>(::cannbot::Call("CoreType")))
#define ASCEND_IS_AIC (g_coreType == ::AscendC::AIC)
#define ASCEND_IS_AIV (g_coreType == ::AscendC::AIV)
#define ASCEND_IS_NOT_AIC (g_coreType != ::AscendC::AIC)
#define ASCEND_IS_NOT_AIV (g_coreType != ::AscendC::AIV)

CANNBOT_FN int64_t get_block_idx() { return cannbot::Call("block_idx"); }
CANNBOT_FN int64_t get_block_num() { return cannbot::Call("GetBlockNum"); }
CANNBOT_FN int64_t get_subblockid() { return cannbot::Call("GetSubBlockIdx"); }
CANNBOT_FN int64_t get_subblockdim() { return cannbot::Call("GetSubBlockNum"); }

namespace cannbot {
// A built-in variable. It is no macro, since programs also give its name to variables of their own.
template <int64_t (*read)()>
struct BuiltIn {
    CANNBOT_FN operator int64_t() const { return read(); }
};
}  // namespace cannbot

inline constexpr cannbot::BuiltIn<get_block_idx> block_idx;
inline constexpr cannbot::BuiltIn<get_block_num> block_num;

CANNBOT_FN uint8_t* GetSysWorkSpacePtr() { return reinterpret_cast<uint8_t*>(cannbot::Call("GetSysWorkSpacePtr")); }
CANNBOT_FN void SetSysWorkSpacePtr(uint8_t* workspace)
{
    cannbot::Call("SetSysWorkSpacePtr", {cannbot::Address(workspace)});
}

namespace AscendC {

CANNBOT_FN int64_t GetBlockIdx() { return cannbot::Call("GetBlockIdx"); }
CANNBOT_FN int64_t GetBlockNum() { return get_block_num(); }
CANNBOT_FN int64_t GetSubBlockIdx() { return get_subblockid(); }
CANNBOT_FN int64_t GetSubBlockNum() { return get_subblockdim(); }
CANNBOT_FN int64_t GetTaskRatio() { return get_subblockdim(); }
CANNBOT_FN int64_t GetTaskRation() { return get_subblockdim(); }
CANNBOT_FN int64_t GetSystemCycle() { return cannbot::Call("GetSystemCycle"); }
CANNBOT_FN void GetArchVersion(uint32_t& version) { version = __CCE_AICORE__; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
CANNBOT_FN void InitSocState() { cannbot::Call("InitSocState"); }
CANNBOT_FN void Trap() { cannbot::Call("Trap", {cannbot::Address("Trap was called")}); }

enum class EngineType : int32_t { AIC = 1, AIV };

template <EngineType engine, auto function, typename... Arguments>
CANNBOT_FN void Async(Arguments... arguments)
{
    if (g_coreType == static_cast<int32_t>(engine)) {
        function(arguments...);
    }
}

using ::GetSysWorkSpacePtr;
CANNBOT_FN void SetSysWorkspace(uint8_t* workspace) { SetSysWorkSpacePtr(workspace); }
CANNBOT_FN void SetSysWorkspaceForce(uint8_t* workspace) { SetSysWorkSpacePtr(workspace); }
CANNBOT_FN uint8_t* GetUserWorkspace(uint8_t* workspace) { return workspace + RESERVED_WORKSPACE; }

}  // namespace AscendC

namespace cannbot {
// A kernel's `__kfc_workspace__` parameter starts with the system's workspace, and the kernel sees what follows that.
template <typename T>
CANNBOT_FN void SplitWorkspace(T*& workspace)
{
    if (workspace != nullptr) {
        AscendC::SetSysWorkspace((uint8_t*)workspace);
        workspace = (T*)AscendC::GetUserWorkspace((uint8_t*)workspace);
    }
}
}  // namespace cannbot

namespace AscendC {

CANNBOT_FN void SetMaskCount() { cannbot::Call("SetMaskCount"); }
CANNBOT_FN void SetMaskNorm() { cannbot::Call("SetMaskNorm"); }
CANNBOT_FN void ResetMask() { cannbot::Call("SetVectorMask", {FULL_MASK, FULL_MASK}); }

template <typename T, MaskMode = MaskMode::NORMAL>
CANNBOT_FN void SetVectorMask(uint64_t high, uint64_t low) { cannbot::Call("SetVectorMask", {high, low}); }

template <typename T, MaskMode mode = MaskMode::NORMAL>
CANNBOT_FN void SetVectorMask(int32_t count)
{
    if (mode == MaskMode::COUNTER) {
        SetVectorMask<T>(0, count);
    } else {
        const int32_t upper = count <= 64 || sizeof(T) > 2 ? 0 : count - 64;
        SetVectorMask<T>(upper >= 64 ? FULL_MASK : (1ULL << upper) - 1, count >= 64 ? FULL_MASK : (1ULL << count) - 1);
    }
}

template <typename T, CacheLine lines, DcciDst = DcciDst::CACHELINE_OUT>
CANNBOT_FN void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor)
{
    cannbot::Call("DataCacheCleanAndInvalid", {tensor, lines == CacheLine::ENTIRE_DATA_CACHE});
}

// Scalars reach the Unified Buffer without a cache, and prefetching changes no value.
template <typename T, CacheLine, DcciDst>
CANNBOT_FN void DataCacheCleanAndInvalid(const LocalTensor<T>&) {}
template <typename T>
CANNBOT_FN void DataCachePreload(const GlobalTensor<uint64_t>&, T) {}
CANNBOT_FN void ICachePreLoad(int64_t) {}
CANNBOT_FN int64_t GetICachePreloadStatus() { return 0; }

template <typename T>
CANNBOT_FN T ReadGmByPassDCache(T* address)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    return *reinterpret_cast<T*>(cannbot::Call("ReadGmByPassDCache", {sizeof(T), tensor, 0}));
}

template <typename T>
CANNBOT_FN void WriteGmByPassDCache(T* address, T value)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    *reinterpret_cast<T*>(cannbot::Call("WriteGmByPassDCache", {sizeof(T), tensor, 0})) = value;
}

}  // namespace AscendC
