// What a Matmul object does on whichever core owns it: it gathers a job, checks it, and counts through its tiles.
#pragma once
#include "adv_api/matmul/batch.h"
#include "adv_api/matmul/checks.h"
#include "adv_api/matmul/constant_tiling.h"
#include "adv_api/matmul/engine.h"

#define CANNBOT_MATMUL_PARAMETERS                                                                       \
    typename A, typename B, typename C, typename Bias = C, const auto& config = CFG_NORM,               \
             typename Callbacks = AscendC::MatmulCallBackFunc<>,                                        \
             template <const auto&, typename...> class Policy = AscendC::Impl::Detail::MatmulPolicy

// A real method that is not modelled.
#define CANNBOT_REFUSED(Result, Name, what)                 \
    template <bool = true, typename... Arguments>           \
    CANNBOT_FN Result Name(const Arguments&...)             \
    {                                                       \
        ::cannbot::Unsupported(what);                       \
        return Result();                                    \
    }

namespace cannbot::mm {

// `Self` has the cube core run a command, through `Submit(job, command)`.
template <typename Self, typename A, typename B, typename C, typename Bias, const auto& config, typename Callbacks,
          typename Policy>
class Object {
public:
    using AType = A;
    using BType = B;
    using CType = C;
    using BiasType = Bias;
    using CallBack = Callbacks;

    CANNBOT_FN void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
    CANNBOT_FN void SetOrgShape(int m, int n, int ka, int kb, int widthOfC = 0)
    {
        job.tiling.M = m;
        job.tiling.N = n;
        job.tiling.Ka = ka;
        job.tiling.Kb = kb;
        job.widthOfC = widthOfC;
    }

    CANNBOT_FN void SetSingleShape(int m, int n, int k) { SetTail(m, n, k); }
    CANNBOT_FN void SetTail(int m = -1, int n = -1, int k = -1)
    {
        job.tiling.singleCoreM = m == -1 ? job.tiling.singleCoreM : m;
        job.tiling.singleCoreN = n == -1 ? job.tiling.singleCoreN : n;
        job.tiling.singleCoreK = k == -1 ? job.tiling.singleCoreK : k;
        next = 0;
    }

    CANNBOT_FN void SetTensorA(const GlobalTensor<typename A::T>& matrix, bool isTransposed = false)
    {
        Take<A>(job.a, matrix.view, isTransposed);
    }

    CANNBOT_FN void SetTensorB(const GlobalTensor<typename B::T>& matrix, bool isTransposed = false)
    {
        Take<B>(job.b, matrix.view, isTransposed);
    }

    CANNBOT_FN void SetBias(const GlobalTensor<typename Bias::T>& bias)
    {
        job.bias = bias.view;
        job.hasBias = true;
        next = 0;
    }

    CANNBOT_FN void DisableBias() { job.hasBias = false; }
    CANNBOT_FN void ClearBias() { DisableBias(); }

    CANNBOT_FN void SetQuantScalar(uint64_t scale)
    {
        job.scale = scale;
        job.hasScale = true;
        job.hasScales = false;
    }

    CANNBOT_FN void SetQuantVector(const GlobalTensor<uint64_t>& scales)
    {
        job.scales = scales.view;
        job.hasScales = true;
    }

    CANNBOT_FN void SetUserDefInfo(uint64_t info) { job.userInfo = info; }
    template <typename Data>
    CANNBOT_FN void SetSelfDefineData(Data data) { job.userData = (uint64_t)data; }
    CANNBOT_FN void SetSubBlockIdx(uint8_t index) { subBlock = index; }
    CANNBOT_FN uint8_t GetSubBlockIdx() const { return subBlock; }

    template <typename U>
    CANNBOT_FN void SetWorkspace(const GlobalTensor<U>& space) { workspace = space.view; }
    template <typename U>
    CANNBOT_FN void SetWorkspace(const U* space, int)
    {
        workspace.origin = workspace.address = reinterpret_cast<uintptr_t>(space);
    }
    // Only older chips need it.
    CANNBOT_FN void SetLocalWorkspace(const LocalTensor<uint8_t>&) {}

    CANNBOT_FN void SetTensorA(const LocalTensor<typename A::T>&, bool = false)
    {
        Unsupported("Matmul with a local A");
    }
    CANNBOT_FN void SetTensorB(const LocalTensor<typename B::T>&, bool = false)
    {
        Unsupported("Matmul with a local B");
    }
    CANNBOT_FN void SetTensorA(typename A::T) { Unsupported("Matmul with a scalar A"); }
    CANNBOT_FN void SetTensorB(typename B::T) { Unsupported("Matmul with a scalar B"); }
    CANNBOT_FN void SetBias(const LocalTensor<typename Bias::T>&) { Unsupported("Matmul with a local bias"); }
    CANNBOT_FN void SetQuantVector(const LocalTensor<uint64_t>&) { Unsupported("Matmul with local scales"); }
    CANNBOT_REFUSED(void, SetAntiQuantScalar, "SetAntiQuantScalar")
    CANNBOT_REFUSED(void, SetAntiQuantVector, "SetAntiQuantVector")
    CANNBOT_REFUSED(void, SetSparseIndex, "SetSparseIndex")
    CANNBOT_REFUSED(MatrixOffset, GetOffsetC, "GetOffsetC")

protected:
    using Result = typename C::T;
    static constexpr MatmulConfig settings = AscendC::ToMatmulConfig(config);

    CANNBOT_FN void Adopt(const TCubeTiling* tiling)
    {
        RefuseWhatIsNotModelled();
        if (tiling != nullptr) {
            __builtin_memcpy(static_cast<void*>(&job.tiling), tiling, sizeof(TCubeTiling));
        }
        Override(job.tiling, config);
        if (settings.iterateOrder != IterateOrder::UNDEF) {
            job.tiling.iterateOrder = settings.iterateOrder == IterateOrder::ORDER_N;
        }
        job.config = settings;
        job.blocks = Policy::blocks;
        job.a.format = A::format;
        job.b.format = B::format;
        job.a.copy = Callbacks::CopyA1Ptr;
        job.b.copy = Callbacks::CopyB1Ptr;
        job.formatOfC = C::format;
        job.widthOfC = next = 0;
        hasTiling = true;
        isSound = CheckElements<typename A::T, typename B::T, Result>() && CheckTiling(job, bitsOf<typename A::T>);
    }

    // Whether a product may start. After one finding the object does nothing more.
    CANNBOT_FN bool MayStart(const Job& product)
    {
        Require(hasTiling, "give it one in REGIST_MATMUL_OBJ or Init", "Matmul is run before it has a tiling");
        return isSound = isSound && CheckProduct<typename A::T, Result, typename Bias::T>(product);
    }

    CANNBOT_FN bool ComputeNext(bool accumulates, const LocalView& sums = {})
    {
        Refuse(settings.scheduleType == ScheduleType::OUTER_PRODUCT, "Iterate under OUTER_PRODUCT");
        if ((next == 0 && !MayStart(job)) || !isSound || next >= job.TileCount()) {
            return false;
        }
        if (settings.enUnitFlag && awaitsStore && sums.bytes == 0) {
            return isSound =
                       Require(false, "set enUnitFlag to false in the MatmulConfig, or call GetTensorC in between",
                               "Matmul's unit flag lets no Iterate follow another before GetTensorC");
        }
        static_cast<Self*>(this)->Submit(job, {Command::Compute, next == 0, accumulates, next, 1, {}, sums});
        current = next++;
        awaitsStore = !job.Skips(job.TileAt(current));
        return true;
    }

    CANNBOT_FN bool StoreCurrent(const Output& output)
    {
        if (!isSound ||
            !Require(current >= 0, "call it once after each Iterate that returns true",
                     "GetTensorC is called before Iterate") ||
            !CheckAtomic(output)) {
            return false;
        }
        static_cast<Self*>(this)->Submit(job, {Command::Store, false, false, current, 1, output});
        awaitsStore = false;
        return true;
    }

    CANNBOT_FN bool ComputeAll(const Job& product, const Output& output)
    {
        if (!MayStart(product) || !CheckAtomic(output) ||
            !Require(!settings.isPartialOutput, "use Iterate and GetTensorC",
                     "Matmul with isPartialOutput cannot compute all of C at once")) {
            return false;
        }
        static_cast<Self*>(this)->Submit(product,
                                         {Command::ComputeAndStore, true, false, 0, product.TileCount(), output});
        return true;
    }

    // Runs the products of a batch one after another.
    CANNBOT_FN bool ComputeBatch(const Batch& batch)
    {
        bool isRun = CheckBatch<A, B, C>(job, batch);
        for (int64_t index = 0; index < batch.Count() && isRun; ++index) {
            Output output = batch.output;
            const Job product = MemberOf<A, B, C, Bias>(job, batch, index, output);
            isRun = ComputeAll(product, output);
        }
        return isRun;
    }

    Job job;
    Engine<typename A::T, Result, typename Bias::T> engine;
    GlobalView workspace;
    // Indices of tiles.
    int64_t next = 0, current = -1;
    bool awaitsStore = false;

private:
    template <typename Type>
    CANNBOT_FN void Take(Matrix& matrix, const GlobalView& view, bool isTransposed)
    {
        // 16-bit matrices take the same room either way, and the vendor's examples rely on that.
        if (isTransposed && !Type::isTrans && bitsOf<typename Type::T> != 16) {
            Warn("invalid-argument", "Matmul is given a transposed matrix, which its MatmulType does not allow",
                 "set the MatmulType's fourth argument to true");
        }
        matrix.view = view;
        matrix.isTransposed = isTransposed;
        next = 0;
    }

    CANNBOT_FN static bool CheckAtomic(const Output& output)
    {
        return Require(output.atomic <= 3, "use 0 for none, 1 to add, 2 for the maximum or 3 for the minimum",
                       "Matmul is given an enAtomic of %ld", output.atomic);
    }

    CANNBOT_FN static void RefuseWhatIsNotModelled()
    {
        constexpr bool hasCopy = Callbacks::CopyA1Ptr != nullptr || Callbacks::CopyB1Ptr != nullptr;
        Refuse(A::pos != TPosition::GM || B::pos != TPosition::GM, "Matmul with a local A or B");
        Refuse(A::format != CubeFormat::ND && A::format != CubeFormat::NZ && A::format != CubeFormat::VECTOR,
               "Matmul with this format of A");
        Refuse(B::format != CubeFormat::ND && B::format != CubeFormat::NZ, "Matmul with this format of B");
        Refuse(C::format != CubeFormat::ND && C::format != CubeFormat::NZ && C::format != CubeFormat::ND_ALIGN,
               "Matmul with this format of C");
        Refuse(!isOneOf<Policy, typename Policy::Known>, "Matmul with a policy of the kernel's own");
        Refuse(Callbacks::DataCopyOutPtr != nullptr, "Matmul with a DataCopyOut callback");
        Refuse(hasCopy && (settings.doMultiDataLoad || settings.doSpecialMDL), "Matmul with callbacks under MDL");
        Refuse(settings.intraBlockPartSum, "Matmul with intraBlockPartSum");
        Refuse(settings.isCO1Shared, "Matmul with isCO1Shared");
        Refuse(settings.enableRelu, "Matmul with enableRelu");
        Refuse(settings.bmmOutMode != SINGLE_BATCH, "Matmul with a bmmOutMode");
    }

    bool hasTiling = false, isSound = false;
    uint8_t subBlock = 0;
};

}  // namespace cannbot::mm
