// How a kernel reads what the host has prepared: tiling data, and lists of tensors.
#pragma once
#include "basic/tensor.h"

#define REGISTER_TILING_DEFAULT(Type) using CannbotTilingData = Type
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING
#define GET_TILING_DATA_WITH_STRUCT(Type, name, pointer) Type name = *reinterpret_cast<const Type*>(pointer)
#define GET_TILING_DATA_PTR_WITH_STRUCT(Type, name, pointer) const Type* name = reinterpret_cast<const Type*>(pointer)
#define GET_TILING_DATA_MEMBER(Type, member, name, pointer) auto name = reinterpret_cast<const Type*>(pointer)->member
#define GET_TILING_DATA(name, pointer) GET_TILING_DATA_WITH_STRUCT(CannbotTilingData, name, pointer)

// The vendor's compiler has it built in: a tiling that is known ahead of time, from its bytes.
template <typename T>
CANNBOT_UNSEEN constexpr T convert_from_bytes(const uint8_t* bytes)
{
    struct {
        uint8_t bytes[sizeof(T)];
    } copy{};
    for (size_t at = 0; at < sizeof(T); ++at) {
        copy.bytes[at] = bytes[at];
    }
    return CANNBOT_BIT_CAST(T, copy);
}

namespace AscendC {

template <typename T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* storage) { shape = storage; }
    uint64_t GetDim() { return rank; }
    uint64_t GetIndex() { return index; }
    uint64_t GetShape(uint32_t axis) { return shape[axis]; }
    T* GetDataPtr() { return data; }

    GlobalTensor<T> GetDataObj()
    {
        uint64_t count = 1;
        for (uint64_t axis = 0; axis < rank; ++axis) {
            count *= shape[axis];
        }
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data, count);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint64_t rank = 0;
    uint64_t index = 0;
    uint64_t* shape = nullptr;
    T* data = nullptr;
};

// In 64-bit words: the offset in bytes of the table of pointers, then for each tensor a word with its rank in the
// lower half, and its sizes. A tensor of rank 0 has one word in place of those.
class ListTensorDesc {
public:
    ListTensorDesc() {}
    ListTensorDesc(void* data, uint32_t = 0, uint32_t = 0) { Init(data); }
    void Init(void* data, uint32_t = 0, uint32_t = 0) { words = static_cast<const uint64_t*>(data); }
    uint32_t GetSize() { return (words[0] / sizeof(uint64_t) - 1) / EntryWords(); }

    template <typename T>
    T* GetDataPtr(uint32_t index) { return reinterpret_cast<T*>(words[words[0] / sizeof(uint64_t) + index]); }

    template <typename T>
    void GetDesc(TensorDesc<T>& description, uint32_t index)
    {
        const uint64_t* entry = words + 1 + index * EntryWords();
        description.rank = static_cast<uint32_t>(entry[0]);
        description.index = entry[0] >> 32;
        for (uint64_t axis = 0; axis < description.rank; ++axis) {
            description.shape[axis] = entry[1 + axis];
        }
        description.data = GetDataPtr<T>(index);
    }

private:
    uint32_t EntryWords() { return static_cast<uint32_t>(words[1]) == 0 ? 2 : 1 + static_cast<uint32_t>(words[1]); }

    const uint64_t* words = nullptr;
};

}  // namespace AscendC
