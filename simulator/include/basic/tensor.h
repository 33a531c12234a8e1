// Views of local and global memory.
#pragma once
#include "basic/constants.h"

namespace cannbot {

template <typename T>
inline constexpr int64_t bitsOf = std::is_same<T, int4b_t>::value ? 4 : 8 * sizeof(T);

// `a + b` on whole tensors, which runs when it is assigned.
struct TensorExpression {
    const char* name;
    Element element;
    LocalView left;
    LocalView right;
    int64_t comparison;
};

}  // namespace cannbot

namespace AscendC {

template <typename T>
using PrimT = T;

struct ShapeInfo {
    uint8_t shapeDim = 0;
    uint8_t originalShapeDim = 0;
    uint32_t shape[K_MAX_SHAPE_DIM] = {};
    uint32_t originalShape[K_MAX_SHAPE_DIM] = {};
    DataFormat dataFormat = DataFormat::ND;

    CANNBOT_FN ShapeInfo() {}
    CANNBOT_FN ShapeInfo(uint8_t rank, const uint32_t sizes[], DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, sizes, rank, sizes, format) {}
    CANNBOT_FN ShapeInfo(uint8_t rank, const uint32_t sizes[], uint8_t originalRank, const uint32_t originalSizes[],
                         DataFormat format)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format)
    {
        for (int axis = 0; axis < K_MAX_SHAPE_DIM; ++axis) {
            shape[axis] = axis < rank ? sizes[axis] : 0;
            originalShape[axis] = axis < originalRank ? originalSizes[axis] : 0;
        }
    }
};

CANNBOT_FN uint64_t GetShapeSize(const ShapeInfo& info)
{
    uint64_t size = 1;
    for (int axis = 0; axis < info.shapeDim; ++axis) {
        size *= info.shape[axis];
    }
    return size;
}

template <typename T>
class LocalTensor {
public:
    using PrimType = T;

    CANNBOT_FN LocalTensor() {}
    CANNBOT_FN LocalTensor(TPosition position, int64_t address, int64_t count)
    {
        const int64_t bytes = count * cannbot::bitsOf<T> / 8;
        cannbot::Call("LocalTensor", {static_cast<int64_t>(position), address, bytes, cannbot::Address(&view)});
    }

    CANNBOT_FN operator cannbot::Word() const { return {cannbot::Word::Local, cannbot::elementOf<T>, &view}; }

    CANNBOT_FN LocalTensor operator[](int64_t offset) const
    {
        LocalTensor slice = *this;
        slice.view.address += offset * cannbot::bitsOf<T> / 8;
        slice.view.bytes -= offset * cannbot::bitsOf<T> / 8;
        return slice;
    }

    template <typename U>
    CANNBOT_FN LocalTensor<U> ReinterpretCast() const
    {
        LocalTensor<U> other;
        other.view = view;
        return other;
    }

    CANNBOT_FN T GetValue(int64_t index) const { return *Locate("GetValue", index); }
    template <typename S>
    CANNBOT_FN void SetValue(int64_t index, S value) const { *Locate("SetValue", index) = static_cast<T>(value); }
    CANNBOT_FN T& operator()(int64_t index) const { return *Locate("operator()", index); }
    CANNBOT_FN uint64_t GetPhyAddr(int64_t offset = 0) const { return cannbot::Call("GetPhyAddr", {(*this)[offset]}); }

    CANNBOT_FN uint32_t GetSize() const { return view.bytes * 8 / cannbot::bitsOf<T>; }
    CANNBOT_FN void SetSize(uint32_t count) { view.bytes = count * cannbot::bitsOf<T> / 8; }
    CANNBOT_FN uint32_t GetLength() const { return view.bytes; }
    CANNBOT_FN void SetBufferLen(uint32_t bytes) { view.bytes = bytes; }
    CANNBOT_FN int32_t GetPosition() const { return view.position; }
    CANNBOT_FN void SetShapeInfo(const ShapeInfo& info) { shapeInfo = info; }
    CANNBOT_FN ShapeInfo GetShapeInfo() const { return shapeInfo; }
    CANNBOT_FN void SetUserTag(TTagType tag) { cannbot::Call("SetUserTag", {*this, tag}); }
    CANNBOT_FN TTagType GetUserTag() const { return cannbot::Call("GetUserTag", {*this}); }

    template <typename S>
    CANNBOT_FN void SetAddrWithOffset(LocalTensor<S>& source, uint32_t offset) { view = source[offset].view; }

#define CANNBOT_TENSOR_OPERATOR(op, name, comparison)                                             \
    CANNBOT_FN cannbot::TensorExpression operator op(const LocalTensor& right) const              \
    {                                                                                             \
        return {name, cannbot::elementOf<T>, view, right.view, static_cast<int64_t>(comparison)}; \
    }
    CANNBOT_TENSOR_OPERATOR(+, "Add", -1)
    CANNBOT_TENSOR_OPERATOR(-, "Sub", -1)
    CANNBOT_TENSOR_OPERATOR(*, "Mul", -1)
    CANNBOT_TENSOR_OPERATOR(/, "Div", -1)
    CANNBOT_TENSOR_OPERATOR(&, "And", -1)
    CANNBOT_TENSOR_OPERATOR(|, "Or", -1)
    CANNBOT_TENSOR_OPERATOR(<, "Compare", CMPMODE::LT)
    CANNBOT_TENSOR_OPERATOR(>, "Compare", CMPMODE::GT)
    CANNBOT_TENSOR_OPERATOR(==, "Compare", CMPMODE::EQ)
    CANNBOT_TENSOR_OPERATOR(<=, "Compare", CMPMODE::LE)
    CANNBOT_TENSOR_OPERATOR(>=, "Compare", CMPMODE::GE)
    CANNBOT_TENSOR_OPERATOR(!=, "Compare", CMPMODE::NE)
#undef CANNBOT_TENSOR_OPERATOR

    CANNBOT_FN void operator=(const cannbot::TensorExpression& expression)
    {
        using cannbot::Word;
        const Word left{Word::Local, expression.element, &expression.left};
        const Word right{Word::Local, expression.element, &expression.right};
        const uint64_t sourceCount = expression.left.bytes / (expression.element == cannbot::Element::F16 ? 2 : 4);
        const cannbot::Extent extent{cannbot::Extent::Count, expression.comparison < 0 ? GetSize() : sourceCount, 0, 0};
        cannbot::Call(expression.name, {extent, *this, left, right, expression.comparison});
    }

    cannbot::LocalView view;

private:
    CANNBOT_FN T* Locate(const char* name, int64_t index) const
    {
        return reinterpret_cast<T*>(cannbot::Call(name, {sizeof(T), *this, index}));
    }

    ShapeInfo shapeInfo;
};

template <typename T>
class GlobalTensor {
public:
    using PrimType = T;

    CANNBOT_FN GlobalTensor() {}
    CANNBOT_FN operator cannbot::Word() const { return {cannbot::Word::Global, cannbot::elementOf<T>, &view}; }

    CANNBOT_FN void SetGlobalBuffer(T* buffer, uint64_t count = 0)
    {
        view.origin = view.address = reinterpret_cast<uintptr_t>(buffer);
        size = count;
    }

    CANNBOT_FN GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor slice = *this;
        slice.view.address += static_cast<int64_t>(offset) * cannbot::bitsOf<T> / 8;
        slice.size = size > offset ? size - offset : 0;
        return slice;
    }

    CANNBOT_FN T GetValue(uint64_t index) const { return *Locate("GetValue", index); }
    CANNBOT_FN void SetValue(uint64_t index, T value) const { *Locate("SetValue", index) = value; }
    CANNBOT_FN T& operator()(uint64_t index) const { return *Locate("operator()", index); }
    CANNBOT_FN T* GetPhyAddr(uint64_t offset = 0) const { return reinterpret_cast<T*>((*this)[offset].view.address); }
    CANNBOT_FN uint64_t GetSize() const { return size; }
    CANNBOT_FN void SetShapeInfo(const ShapeInfo& info) { shapeInfo = info; }
    CANNBOT_FN ShapeInfo GetShapeInfo() const { return shapeInfo; }

    template <CacheRwMode ways = CacheRwMode::RW>
    CANNBOT_FN void SetL2CacheHint(CacheMode mode)
    {
        constexpr uintptr_t bits = ways == CacheRwMode::READ ? 1 : ways == CacheRwMode::WRITE ? 2 : 3;
        view.bypass = mode == CacheMode::CACHE_MODE_DISABLE ? view.bypass | bits : view.bypass & ~bits;
    }

    cannbot::GlobalView view;

private:
    CANNBOT_FN T* Locate(const char* name, uint64_t index) const
    {
        return reinterpret_cast<T*>(cannbot::Call(name, {sizeof(T), *this, index}));
    }

    uint64_t size = 0;
    ShapeInfo shapeInfo;
};

// Hands out static tensors one after another.
template <Hardware hardware = Hardware::UB>
class LocalMemAllocator {
public:
    CANNBOT_FN uint32_t GetCurAddr() const { return head; }

    template <TPosition position, typename T>
    CANNBOT_FN LocalTensor<T> Alloc(int64_t count)
    {
        const LocalTensor<T> tensor(position, head, count);
        head += tensor.view.end - tensor.view.begin;
        return tensor;
    }

    template <TPosition position, typename T, uint32_t count>
    CANNBOT_FN LocalTensor<T> Alloc() { return Alloc<position, T>(count); }
    template <typename T>
    CANNBOT_FN LocalTensor<T> Alloc(int64_t count) { return Alloc<usualPosition, T>(count); }
    template <typename T, uint32_t count>
    CANNBOT_FN LocalTensor<T> Alloc() { return Alloc<usualPosition, T>(count); }

private:
    static constexpr TPosition usualPosition = hardware == Hardware::UB     ? TPosition::VECCALC
                                               : hardware == Hardware::L1   ? TPosition::A1
                                               : hardware == Hardware::L0A  ? TPosition::A2
                                               : hardware == Hardware::L0B  ? TPosition::B2
                                               : hardware == Hardware::L0C  ? TPosition::CO1
                                               : hardware == Hardware::BIAS ? TPosition::C2
                                                                            : TPosition::C2PIPE2GM;
    int64_t head = 0;
};

}  // namespace AscendC
