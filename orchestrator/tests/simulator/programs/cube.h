// Scaffolding for the programs that use the Cube unit.
#pragma once
#include <stdlib.h>

#include "harness.h"

#define CHECK(condition, ...) ((condition) ? void() : (printf(__VA_ARGS__), exit(1)))

constexpr int Up(int value, int multiple) { return (value + multiple - 1) / multiple * multiple; }

inline uint64_t seed = 1;

inline int Random(int least, int greatest)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return least + (seed >> 33) % (greatest - least + 1);
}

// The same elements on the host and on the device. Small whole numbers keep every sum exact.
template <typename T>
struct Array {
    const int count;
    T* const host = new T[count];
    uint8_t* device = nullptr;

    explicit Array(int count, int least = -3, int greatest = 3) : count(count)
    {
        aclrtMalloc((void**)&device, count * sizeof(T), ACL_MEM_MALLOC_HUGE_FIRST);
        for (int index = 0; index < count; ++index) {
            host[index] = T(float(Random(least, greatest)));
        }
        Send();
    }

    ~Array()
    {
        aclrtFree(device);
        delete[] host;
    }

    void Send() { aclrtMemcpy(device, count * sizeof(T), host, count * sizeof(T), ACL_MEMCPY_HOST_TO_DEVICE); }
    void Fetch() { aclrtMemcpy(host, count * sizeof(T), device, count * sizeof(T), ACL_MEMCPY_DEVICE_TO_HOST); }
    float operator[](int index) const { return float(host[index]); }
};

// The part of L1 with this number, and the whole of the other buffers.
template <typename T>
__aicore__ inline LocalTensor<T> L1(int number)
{
    return {TPosition::A1, number << 17, (1 << 20) / cannbot::bitsOf<T>};
}
template <typename T>
__aicore__ inline LocalTensor<T> L0A() { return {TPosition::A2, 0, (1 << 19) / cannbot::bitsOf<T>}; }
template <typename T>
__aicore__ inline LocalTensor<T> L0B() { return {TPosition::B2, 0, (1 << 19) / cannbot::bitsOf<T>}; }
template <typename T>
__aicore__ inline LocalTensor<T> L0C() { return {TPosition::CO1, 0, 1 << 15}; }

__aicore__ inline void Settle() { PipeBarrier<PIPE_ALL>(); }

// A matrix as NZ, with strips of `height` rows.
template <typename T>
__aicore__ inline void Stage(const LocalTensor<T>& dst, GM_ADDR src, int rows, int columns, int height)
{
    DataCopy(dst, Global<T>(src), Nd2NzParams(1, rows, columns, 0, columns, height, 1, 0));
    Settle();
}

// The rows of an m by k matrix into L0A, or those of an n by k one into L0B.
template <typename T>
__aicore__ inline void LoadRows(const LocalTensor<T>& dst, const LocalTensor<T>& src, int rows, int k)
{
    constexpr int width = 256 / cannbot::bitsOf<T>;
    const int bands = Up(rows, 16) / 16, strips = Up(k, width) / width;
    const bool left = dst.GetPosition() == int(TPosition::A2);
    for (int band = 0; band < bands; ++band) {
        const LoadData2DParams params(band, strips, bands, 0, left ? 0 : bands - 1, false, 0);
        LoadData(dst[band * (left ? strips : 1) * 16 * width], src, params);
    }
    Settle();
}

// Leaves the product of a and the transpose of b in L0C.
template <typename T, typename Sum>
__aicore__ inline void Multiply(GM_ADDR a, GM_ADDR b, int m, int n, int k)
{
    Stage(L1<T>(0), a, m, k, Up(m, 16));
    Stage(L1<T>(1), b, n, k, Up(n, 16));
    LoadRows(L0A<T>(), L1<T>(0), m, k);
    LoadRows(L0B<T>(), L1<T>(1), n, k);
    Mmad(L0C<Sum>(), L0A<T>(), L0B<T>(), MmadParams(m, n, k, 0, false, true));
    Settle();
}

template <typename Sum>
__aicore__ inline void Store(GM_ADDR c, int m, int n)
{
    Settle();
    Fixpipe(Global<Sum>(c), L0C<Sum>(), FixpipeParamsV220(n, m, Up(m, 16), n, false));
}

template <typename T>
double Dot(const Array<T>& a, const Array<T>& b, int row, int column, int k)
{
    double sum = 0;
    for (int index = 0; index < k; ++index) {
        sum += a[row * k + index] * b[column * k + index];
    }
    return sum;
}
