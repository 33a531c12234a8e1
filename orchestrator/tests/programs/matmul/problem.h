// A seeded product of small integers, which every dtype holds exactly, and its result by plain loops.
#pragma once
#include <cstdio>
#include <cstring>
#include <vector>

#include "acl/acl.h"
#include "lib/matmul_intf.h"
#include "tiling/tiling_api.h"
using namespace AscendC;
namespace host = matmul_tiling;

inline int Random(int low, int high)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return low + (state >> 33) % (high - low + 1);
}

inline int Up(int value, int unit) { return (value + unit - 1) / unit * unit; }

template <typename T>
constexpr int BITS = std::is_same_v<T, int4b_t> ? 4 : 8 * sizeof(T);
template <typename T>
constexpr host::DataType DTYPE = BITS<T> == 4 ? host::DataType::DT_INT4 : BITS<T> == 8 ? host::DataType::DT_INT8
                               : BITS<T> == 16 ? host::DataType::DT_FLOAT16 : host::DataType::DT_FLOAT;

// Where an element lies in a matrix, which is in NZ format if its fractals have a width.
inline int Index(int row, int column, int rows, int columns, int fractal)
{
    return fractal == 0 ? row * columns + column : column / fractal * rows * fractal + row * fractal + column % fractal;
}

inline uint8_t* Upload(const void* data, size_t bytes)
{
    void* device = nullptr;
    aclrtMalloc(&device, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    if (data != nullptr) {
        aclrtMemcpy(device, bytes, data, bytes, ACL_MEMCPY_HOST_TO_DEVICE);
    }
    return static_cast<uint8_t*>(device);
}

struct Matrix {
    int rows, columns;
    std::vector<int> values;

    Matrix(int rows, int columns, int bound = 2) : rows(rows), columns(columns), values(rows * columns)
    {
        for (int& value : values) {
            value = Random(-bound, bound);
        }
    }

    template <typename T>
    uint8_t* Store(bool isTransposed = false, bool isNz = false) const
    {
        std::vector<uint8_t> bytes(values.size() * BITS<T> / 8);
        const int fractal = isNz ? 256 / BITS<T> : 0;
        for (int at = 0; at < rows * columns; ++at) {
            const int row = at / columns, column = at % columns;
            const int place =
                isTransposed ? Index(column, row, columns, rows, fractal) : Index(row, column, rows, columns, fractal);
            if constexpr (BITS<T> == 4) {
                bytes[place / 2] |= (values[at] & 15) << place % 2 * 4;
            } else {
                reinterpret_cast<T*>(bytes.data())[place] = static_cast<T>(static_cast<float>(values[at]));
            }
        }
        return Upload(bytes.data(), bytes.size());
    }
};

__attribute__((no_sanitize_address)) inline int Dot(const int* row, const int* column, int stride, int length)
{
    int sum = 0;
    for (int at = 0; at < length; ++at) {
        sum += row[at] * column[at * stride];
    }
    return sum;
}

struct Problem {
    int m, n, k;
    Matrix a{m, k}, b{k, n}, bias{1, n, 5};

    int Product(int row, int column) const { return Dot(&a.values[row * k], &b.values[column], n, k); }
    int Biased(int row, int column) const { return Product(row, column) + bias.values[column]; }
};

// Prints the first element that differs, or that all agree.
template <typename C, typename Expected>
void Compare(const char* name, const uint8_t* device, int rows, int columns, Expected expected, int fractal = 0)
{
    std::vector<C> result(rows * columns);
    aclrtMemcpy(result.data(), result.size() * sizeof(C), device, result.size() * sizeof(C), ACL_MEMCPY_DEVICE_TO_HOST);
    for (int at = 0; at < rows * columns; ++at) {
        const int row = at / columns, column = at % columns;
        const float found = static_cast<float>(result[Index(row, column, rows, columns, fractal)]),
                    wanted = expected(row, column);
        if (found != wanted) {
            std::fprintf(stderr, "%s, %d by %d: [%d, %d] is %g, not %g\n", name, rows, columns, row, column, found,
                         wanted);
            return;
        }
    }
    std::fprintf(stderr, "ok\n");
}

template <typename T>
__aicore__ GlobalTensor<T> Global(GM_ADDR address, int64_t offset = 0)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
    return tensor[offset];
}

// A tiling for half inputs and a float result.
inline TCubeTiling TilingOf(const Problem& problem, int cores, int baseM, int baseN, int baseK,
                            host::MatrixTraverse order = host::MatrixTraverse::FIRSTM)
{
    host::MultiCoreMatmulTiling planner;
    planner.SetDim(cores);
    planner.SetAType(host::TPosition::GM, host::CubeFormat::ND, DTYPE<half>);
    planner.SetBType(host::TPosition::GM, host::CubeFormat::ND, DTYPE<half>);
    planner.SetShape(problem.m, problem.n, problem.k);
    planner.SetSingleShape(-1, problem.n, -1);
    planner.SetFixSplit(baseM, baseN, baseK);
    planner.SetTraverse(order);
    planner.EnableBias(true);
    TCubeTiling tiling;
    planner.GetTiling(tiling);
    return tiling;
}

using Halves = MatmulType<TPosition::GM, CubeFormat::ND, half>;
using Floats = MatmulType<TPosition::GM, CubeFormat::ND, float>;
