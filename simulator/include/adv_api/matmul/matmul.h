// The Matmul object that a cube core runs itself.
#pragma once
#pragma GCC system_header
#include "adv_api/matmul/object.h"

namespace AscendC {

template <CANNBOT_MATMUL_PARAMETERS>
class MatmulImpl : public cannbot::mm::Object<MatmulImpl<A, B, C, Bias, config, Callbacks, Policy>, A, B, C, Bias,
                                              config, Callbacks, Policy<config, void, A, B, C, Bias>> {
    using Result = typename C::T;

public:
    CANNBOT_FN void Init(const TCubeTiling* tiling, TPipe* = nullptr)
    {
        cannbot::Call("InferCores", {1, 0});
        if ASCEND_IS_AIC {
            this->Adopt(tiling);
        }
    }

    // A vector core that reaches these calls has nothing to do.
    template <bool = true>
    CANNBOT_FN bool Iterate(bool accumulates = false) { return ASCEND_IS_AIC && this->ComputeNext(accumulates); }
    template <bool = true, typename Sum>
    CANNBOT_FN bool Iterate(bool accumulates, const LocalTensor<Sum>& sums)
    {
        return ASCEND_IS_AIC && this->ComputeNext(accumulates, sums.view);
    }

    template <bool = true>
    CANNBOT_FN void GetTensorC(const GlobalTensor<Result>& c, uint8_t atomic = 0, bool isSequential = false)
    {
        if ASCEND_IS_AIC {
            this->StoreCurrent({c.view, atomic, isSequential});
        }
    }

    template <bool = true>
    CANNBOT_FN void IterateAll(const GlobalTensor<Result>& c, uint8_t atomic = 0, bool isSequential = false,
                               bool = false, bool = false)
    {
        if ASCEND_IS_AIC {
            this->ComputeAll(this->job, {c.view, atomic, isSequential});
        }
    }

    CANNBOT_FN void SetBatchNum(int32_t ofA, int32_t ofB) { batchA = ofA, batchB = ofB; }

    CANNBOT_FN void IterateBatch(const GlobalTensor<Result>& c, bool accumulates, uint8_t atomic, bool isSequential,
                                 uint32_t strideA = 0, uint32_t strideB = 0, uint32_t = 0)
    {
        if ASCEND_IS_AIC {
            this->ComputeBatch({batchA, batchB, strideA, strideB, {c.view, atomic, isSequential}, accumulates});
        }
    }

    CANNBOT_FN void SetHF32(bool isOn = false, int32_t rounding = 0)
    {
        SetHF32Mode(isOn);
        SetHF32TransMode(rounding == 1);
    }

    CANNBOT_FN void End() { this->engine.End(); }

    template <bool = true, typename... Rest>
    CANNBOT_FN void GetTensorC(const LocalTensor<Result>&, Rest...) { RefuseLocalResult(); }
    template <bool = true, typename... Rest>
    CANNBOT_FN void GetTensorC(const GlobalTensor<Result>&, const LocalTensor<Result>&, Rest...)
    {
        RefuseLocalResult();
    }
    template <bool = true>
    CANNBOT_FN void IterateAll(const LocalTensor<Result>&, uint8_t = 0) { RefuseLocalResult(); }
    template <typename... Rest>
    CANNBOT_FN void IterateBatch(const LocalTensor<Result>&, Rest...) { RefuseLocalResult(); }

    CANNBOT_FN void Submit(const cannbot::mm::Job& product, const cannbot::mm::Command& command)
    {
        this->engine.Run(product, command);
    }

private:
    CANNBOT_FN static void RefuseLocalResult() { cannbot::Unsupported("Matmul into a local tensor on a cube core"); }

    int64_t batchA = 1, batchB = 1;
};

}  // namespace AscendC
