// A stand-in for the three headers of torch_npu that an extension includes. Its card is the CPU.
#ifndef STAND_IN_TORCH_NPU_H
#define STAND_IN_TORCH_NPU_H

#include <functional>
#include <string>

#define PrivateUse1 CPU

enum aclFormat { ACL_FORMAT_NCHW = 0, ACL_FORMAT_ND = 2, ACL_FORMAT_NCDHW = 30 };

namespace c10_npu {

struct NPUStream {
    void* stream(bool) const { return nullptr; }
};

inline NPUStream getCurrentNPUStream() { return {}; }

}  // namespace c10_npu

namespace at_npu::native {

inline int64_t get_npu_format(const at::Tensor&) { return ACL_FORMAT_ND; }

struct OpCommand {
    static void RunOpApi(const std::string& name, std::function<int()> work) { TORCH_CHECK(work() == 0, name, " failed"); }
};

}  // namespace at_npu::native

#endif
