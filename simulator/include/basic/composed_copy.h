// Copies that the vendor, too, makes out of plain ones: slices, the NZ layout, and clearing an output.
#pragma once
#include "basic/copy.h"
#include "basic/elementwise.h"
#include "basic/queue.h"
#include "basic/sync.h"

namespace AscendC {

struct SliceInfo {
    uint32_t startIndex = 0;
    uint32_t endIndex = ONE_BLK_SIZE - 1;
    uint32_t stride = 0;
    uint32_t burstLen = ONE_BLK_SIZE;
    uint32_t shapeValue = 0;

    CANNBOT_FN SliceInfo() {}
    CANNBOT_FN SliceInfo(uint32_t start, uint32_t end, uint32_t gap, uint32_t blocks, uint32_t size = 0)
        : startIndex(start), endIndex(end), stride(gap), burstLen(blocks), shapeValue(size) {}
};

struct Nd2NzParams {
    int64_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0;
    int64_t dstNzC0Stride = 0, dstNzNStride = 0, dstNzMatrixStride = 0;

    CANNBOT_FN Nd2NzParams() {}
    CANNBOT_FN Nd2NzParams(int64_t matrices, int64_t rows, int64_t columns, int64_t srcMatrixPitch, int64_t srcRowPitch,
                           int64_t stripPitch, int64_t rowPitch, int64_t matrixPitch)
        : ndNum(matrices), nValue(rows), dValue(columns), srcNdMatrixStride(srcMatrixPitch), srcDValue(srcRowPitch),
          dstNzC0Stride(stripPitch), dstNzNStride(rowPitch), dstNzMatrixStride(matrixPitch) {}
};

struct Nz2NdParamsFull {
    int64_t ndNum = 1, nValue = 0, dValue = 0, srcNdMatrixStride = 1, srcNStride = 0;
    int64_t dstDStride = 0, dstNdMatrixStride = 1;

    CANNBOT_FN Nz2NdParamsFull() {}
    CANNBOT_FN Nz2NdParamsFull(int64_t matrices, int64_t rows, int64_t columns, int64_t srcMatrixPitch,
                               int64_t stripPitch, int64_t rowPitch, int64_t matrixPitch)
        : ndNum(matrices), nValue(rows), dValue(columns), srcNdMatrixStride(srcMatrixPitch), srcNStride(stripPitch),
          dstDStride(rowPitch), dstNdMatrixStride(matrixPitch) {}
};

enum class BlockMode : uint8_t {
    BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR, BLOCK_MODE_SMALL_CHANNEL, BLOCK_MODE_DEPTHWISE,
};

// Its fields concern only the Cube unit's buffers.
struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
};

}  // namespace AscendC

namespace cannbot {

// One side of a sliced copy: equal runs of elements, numbered with the first axis fastest.
struct Slicing {
    const AscendC::SliceInfo* axes;
    uint32_t rank;
    int64_t run;
    AscendC::ShapeInfo shape;

    CANNBOT_FN int64_t Width(uint32_t axis) const { return axis == 0 ? run : 1; }

    CANNBOT_FN int64_t Count(uint32_t axis) const
    {
        const AscendC::SliceInfo& info = axes[axis];
        return (int64_t{info.endIndex} - info.startIndex + 1 + info.stride) / (Width(axis) + info.stride);
    }

    CANNBOT_FN int64_t Runs() const
    {
        int64_t runs = 1;
        for (uint32_t axis = 0; axis < rank; ++axis) {
            runs *= Count(axis);
        }
        return runs;
    }

    CANNBOT_FN int64_t Offset(int64_t number) const
    {
        int64_t offset = 0;
        int64_t pitch = 1;
        for (uint32_t axis = 0; axis < rank; ++axis) {
            const AscendC::SliceInfo& info = axes[axis];
            offset += (info.startIndex + number % Count(axis) * (Width(axis) + info.stride)) * pitch;
            number /= Count(axis);
            pitch *= axes[0].shapeValue != 0 ? info.shapeValue : shape.shape[axis];
        }
        return offset;
    }
};

template <typename T, template <typename> class Target, template <typename> class Source>
CANNBOT_FN void CopySlices(const Target<T>& dst, const Source<T>& src, const AscendC::SliceInfo* dstAxes,
                           const AscendC::SliceInfo* srcAxes, uint32_t rank)
{
    const int64_t run = srcAxes[0].burstLen * AscendC::ONE_BLK_SIZE / sizeof(T);
    const Slicing to{dstAxes, rank, run, dst.GetShapeInfo()};
    const Slicing from{srcAxes, rank, run, src.GetShapeInfo()};
    if (rank < 1 || rank > AscendC::K_MAX_DIM || run == 0 || dstAxes[0].burstLen != srcAxes[0].burstLen ||
        to.Runs() != from.Runs()) {
        return Reject("invalid-argument", "the two sides of a sliced copy do not select the same number of equal runs",
                      "give both the same `burstLen`, and 1 to 8 axes");
    }
    for (int64_t number = 0; number < from.Runs(); ++number) {
        AscendC::DataCopy(dst[to.Offset(number)], src[from.Offset(number)], run);
    }
}

}  // namespace cannbot

namespace AscendC {

template <typename T>
CANNBOT_FN void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const SliceInfo dstAxes[],
                         const SliceInfo srcAxes[], uint32_t rank = 1)
{
    cannbot::CopySlices(dst, src, dstAxes, srcAxes, rank);
}

template <typename T>
CANNBOT_FN void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const SliceInfo dstAxes[],
                         const SliceInfo srcAxes[], uint32_t rank = 1)
{
    cannbot::CopySlices(dst, src, dstAxes, srcAxes, rank);
}

template <typename T, template <typename> class Target, template <typename> class Source>
CANNBOT_FN void DataCopy(const Target<T>& dst, const Source<T>& src, const DataCopyParams& params,
                         const DataCopyEnhancedParams&)
{
    DataCopy(dst, src, params);
}

// The NZ layout stores a matrix as strips of columns, one after another. A strip is one block wide, except that
// one of float in the Unified Buffer is 16 wide.
template <typename T>
CANNBOT_FN void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params)
{
    if (GetPhyType(static_cast<TPosition>(dst.GetPosition())) != Hardware::UB) {
        cannbot::Call("DataCopy (Nd2Nz)", {dst, src, params.ndNum, params.nValue, params.dValue,
                                           params.srcNdMatrixStride, params.srcDValue, params.dstNzC0Stride,
                                           params.dstNzNStride, params.dstNzMatrixStride});
        return;
    }
    constexpr int64_t size = sizeof(T), perBlock = ONE_BLK_SIZE / size;
    constexpr int64_t strip = std::is_same<T, float>::value ? BLOCK_CUBE : perBlock;
    constexpr int64_t batch = 4095;
    for (int64_t matrix = 0; matrix < params.ndNum; ++matrix) {
        for (int64_t column = 0; column < params.dValue; column += strip) {
            const int64_t width = params.dValue - column < strip ? params.dValue - column : strip;
            const int64_t blocks = (width + perBlock - 1) / perBlock;
            const int64_t start = matrix * params.dstNzMatrixStride + column / strip * params.dstNzC0Stride * perBlock;
            for (int64_t row = 0; row < params.nValue; row += batch) {
                const DataCopyExtParams rows{params.nValue - row < batch ? params.nValue - row : batch, width * size,
                                             (params.srcDValue - width) * size, params.dstNzNStride - blocks, 0};
                DataCopyPad(dst[start + row * params.dstNzNStride * perBlock],
                            src[matrix * params.srcNdMatrixStride + row * params.srcDValue + column], rows,
                            DataCopyPadExtParams<T>{true, 0, blocks * perBlock - width, T{}});
            }
        }
    }
}

template <typename T>
CANNBOT_FN void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Nz2NdParamsFull& params)
{
    constexpr int64_t size = sizeof(T), strip = BLOCK_CUBE;
    const DataCopyExtParams rows{params.nValue, strip * size, 0, (params.dstDStride - strip) * size, 0};
    for (int64_t matrix = 0; matrix < params.ndNum; ++matrix) {
        for (int64_t column = 0; column < params.dValue; column += strip) {
            DataCopyPad(dst[matrix * params.dstNdMatrixStride + column],
                        src[matrix * params.srcNdMatrixStride * strip * strip + column * params.srcNStride], rows);
        }
    }
}

// Fills global memory through the part of the Unified Buffer that is free.
template <typename T>
CANNBOT_FN void InitOutput(GlobalTensor<T> output, int64_t count, T value = 0)
{
    LocalTensor<T> filler;
    PopStackBuffer<T, TPosition::LCM>(filler);
    const int64_t room = filler.GetSize() > 0 ? filler.GetSize() : 1;
    PipeBarrier<PIPE_ALL>();
    Duplicate(filler, value, count < room ? count : room);
    PipeBarrier<PIPE_ALL>();
    for (int64_t done = 0; done < count; done += room) {
        const int64_t length = count - done < room ? count - done : room;
        DataCopyPad(output[done], filler, DataCopyExtParams{1, length * static_cast<int64_t>(sizeof(T)), 0, 0, 0});
    }
    PipeBarrier<PIPE_ALL>();
}

}  // namespace AscendC
