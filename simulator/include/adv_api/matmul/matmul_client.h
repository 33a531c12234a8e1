// The Matmul object of a mixed kernel. A vector core owns it, and the block's cube core does its work.
#pragma once
#pragma GCC system_header
#include "adv_api/matmul/object.h"
#include "adv_api/matmul/service.h"

namespace AscendC {

template <CANNBOT_MATMUL_PARAMETERS>
class MatmulClient : public cannbot::mm::Object<MatmulClient<A, B, C, Bias, config, Callbacks, Policy>, A, B, C, Bias,
                                                config, Callbacks, Policy<config, void, A, B, C, Bias>> {
    using Result = typename C::T;
    using Command = cannbot::mm::Command;
    using Request = cannbot::mm::Request;

public:
    CANNBOT_FN void Init(const TCubeTiling* tiling, TPipe* = nullptr)
    {
        if (cannbot::mm::Require(number >= 0,
                                 "use REGIST_MATMUL_OBJ, or define ASCENDC_CUBE_ONLY before including matmul_intf.h",
                                 "this Matmul object has no cube core to serve it")) {
            this->Adopt(tiling);
        }
    }

    // Without `sync`, the first call has all tiles computed into the workspace, where GetTensorC finds them.
    template <bool sync = true>
    CANNBOT_FN bool Iterate(bool accumulates = false)
    {
        cannbot::mm::Refuse(isPaired, "Iterate when both A and B are IBShare");
        runsAhead = !sync;
        if (sync) {
            return this->ComputeNext(accumulates);
        }
        cannbot::mm::Refuse(accumulates, "an asynchronous Iterate with enPartialSum");
        if (this->next == 0) {
            if (!HasWorkspace() || !this->MayStart(this->job)) {
                return false;
            }
            Settle();
            owed = this->job.TileCount();
            taken = 0;
            const Command all{Command::ComputeAndStore, true, false, 0, owed, {this->workspace, 0, true}};
            cannbot::mm::Ask({Request::Work, number, false, true, all, this->job});
        }
        return this->next++ < this->job.TileCount();
    }

    template <bool sync = true>
    CANNBOT_FN void GetTensorC(const GlobalTensor<Result>& c, uint8_t atomic = 0, bool isSequential = false)
    {
        cannbot::mm::Refuse(runsAhead, "GetTensorC into global memory after an asynchronous Iterate");
        Finish(this->StoreCurrent({c.view, atomic, isSequential}), sync, false);
    }

    template <bool = true>
    CANNBOT_FN void GetTensorC(const GlobalTensor<Result>& c, const LocalTensor<Result>& local, uint8_t atomic = 0,
                               bool isSequential = false)
    {
        GetTensorC(c, atomic, isSequential);
        CopyIn(local, c, local.GetSize());
    }

    // The cube core cannot reach the Unified Buffer, so a tile passes through the system's workspace.
    template <bool = true, bool pads = false>
    CANNBOT_FN void GetTensorC(const LocalTensor<Result>& c, uint8_t atomic = 0, bool isSequential = false,
                               uint32_t = 0, uint32_t = 0, uint32_t = 0, uint32_t = 0)
    {
        cannbot::mm::Refuse(pads || C::format == CubeFormat::ND_ALIGN, "GetTensorC that pads a local tensor");
        cannbot::mm::Refuse(c.GetPosition() == static_cast<int32_t>(TPosition::TSCM), "Matmul into TSCM");
        if (runsAhead) {
            const int64_t index = taken;
            const GlobalTensor<Result> tile = GetTensorC<false>();
            return CopyIn(c, tile, index < taken ? Reach(index, true) : 0);
        }
        const GlobalTensor<Result> passage = Passage();
        const int64_t reach = this->current < 0 ? 0 : Reach(this->current, isSequential);
        const bool isSound =
            passage.view.address != 0 &&
            cannbot::mm::Require(atomic == 0, "add with vector instructions",
                                 "GetTensorC cannot be atomic on a local tensor") &&
            cannbot::mm::Require(reach <= c.GetSize(),
                                 "give it room for baseM * baseN elements, and set enSequentialWrite",
                                 "GetTensorC needs %ld elements, and its tensor has %ld", reach, c.GetSize());
        // The last tile must have left the passage.
        cannbot::mm::Order(PIPE_MTE2, PIPE_MTE3);
        if (Finish(isSound && this->StoreCurrent({passage.view, 0, isSequential}), true, false)) {
            CopyIn(c, passage, reach);
        }
    }

    // The next tile of an asynchronous Iterate, where it lies in the workspace.
    template <bool = true>
    CANNBOT_FN GlobalTensor<Result> GetTensorC(uint8_t = 0, bool = false)
    {
        const TCubeTiling& t = this->job.tiling;
        if (!cannbot::mm::Require(runsAhead && owed > 0, "call it once for each base block, after Iterate<false>",
                                  "GetTensorC waits for a tile that no Iterate has asked for")) {
            return cannbot::mm::At<Result>(this->workspace);
        }
        Receive();
        return cannbot::mm::At<Result>(this->workspace, taken++ * t.baseM * t.baseN);
    }

    template <bool sync = true>
    CANNBOT_FN void IterateAll(const GlobalTensor<Result>& c, uint8_t atomic = 0, bool isSequential = false,
                               bool willWait = false, bool isFake = false)
    {
        Finish(isFake || this->ComputeAll(this->job, {c.view, atomic, isSequential}), sync, willWait);
    }

    template <bool sync = true, bool willWait = false>
    CANNBOT_FN void IterateBatch(const GlobalTensor<Result>& c, uint32_t batchA, uint32_t batchB, bool isSequential,
                                 uint32_t strideA = 0, uint32_t strideB = 0, uint32_t = 0, bool accumulates = false,
                                 uint8_t atomic = 0)
    {
        Finish(this->ComputeBatch({batchA, batchB, strideA, strideB, {c.view, atomic, isSequential}, accumulates}),
               sync, willWait);
    }

    template <bool sync = true, bool willWait = false>
    CANNBOT_FN void IterateNBatch(uint32_t rounds, uint32_t batchA, uint32_t batchB, bool isSequential,
                                  uint32_t strideA = 0, uint32_t strideB = 0, uint32_t = 0, bool accumulates = false,
                                  uint8_t atomic = 0)
    {
        const cannbot::mm::Output output{this->workspace, atomic, isSequential};
        cannbot::mm::Batch batch{batchA, batchB, strideA, strideB, output, accumulates};
        bool isRun = HasWorkspace() && cannbot::mm::Require(this->settings.isNBatch, "set isNBatch in the MatmulConfig",
                                                            "IterateNBatch does nothing under this template");
        for (; batch.round < rounds && isRun; ++batch.round) {
            isRun = this->ComputeBatch(batch);
        }
        Finish(isRun, sync, willWait);
    }

    CANNBOT_FN void WaitIterateAll() { WaitAsked(); }
    CANNBOT_FN void WaitIterateBatch() { WaitAsked(); }

    CANNBOT_FN void End()
    {
        Settle();
        if (this->awaitsStore) {
            Submit(this->job, {Command::End});
            this->awaitsStore = false;
        }
    }

    CANNBOT_FN void SetHF32(bool isOn = false, int32_t = 0) { cannbot::mm::Refuse(isOn, "SetHF32 on a vector core"); }
    template <bool = true, typename Sum>
    CANNBOT_FN bool Iterate(bool, const LocalTensor<Sum>&)
    {
        return cannbot::Unsupported("Iterate into L0C from a vector core"), false;
    }
    template <bool = true>
    CANNBOT_FN void IterateAll(const LocalTensor<Result>&, uint8_t = 0)
    {
        cannbot::Unsupported("IterateAll into a local tensor");
    }
    template <bool = true, typename... Rest>
    CANNBOT_FN void IterateBatch(const LocalTensor<Result>&, Rest...)
    {
        cannbot::Unsupported("IterateBatch into a local tensor");
    }
    CANNBOT_REFUSED(GlobalTensor<Result>, GetBatchTensorC, "GetBatchTensorC")
    CANNBOT_REFUSED(GlobalTensor<Result>, GetBatchC, "GetBatchC")
    CANNBOT_REFUSED(void, AsyncGetTensorC, "AsyncGetTensorC")
    CANNBOT_REFUSED(void, WaitGetTensorC, "WaitGetTensorC")

    // What REGIST_MATMUL_OBJ and the cube core's server call.
    CANNBOT_FN void Connect(int64_t index, const void* systemWorkspace)
    {
        cannbot::mm::Refuse(this->settings.enableMixDualMaster, "Matmul with enableMixDualMaster");
        number = index;
        system = reinterpret_cast<uintptr_t>(systemWorkspace);
        this->SetSubBlockIdx(AscendC::GetSubBlockIdx());
    }

    CANNBOT_FN void Submit(const cannbot::mm::Job& product, const Command& command)
    {
        cannbot::mm::Ask({Request::Work, number, isPaired, false, command, product});
    }

    CANNBOT_FN void RunOnCube(const cannbot::mm::Job& product, const Command& command)
    {
        this->engine.Run(product, command);
    }

private:
    static constexpr bool isPaired = A::ibShare && B::ibShare;

    CANNBOT_FN bool HasWorkspace() const
    {
        return cannbot::mm::Require(this->workspace.address != 0, "call SetWorkspace first",
                                    "Matmul has no workspace for its results");
    }

    // This core's part of the system's workspace, as large as its Unified Buffer.
    CANNBOT_FN GlobalTensor<Result> Passage() const
    {
        GlobalTensor<Result> passage;
        if (cannbot::mm::Require(system != 0,
                                 "mark the kernel's workspace parameter __kfc_workspace__, or call SetSysWorkspace",
                                 "Matmul has no system workspace through which to reach the Unified Buffer")) {
            passage.view = {system + AscendC::GetBlockIdx() % (RESERVED_WORKSPACE / TOTAL_UB_SIZE) * TOTAL_UB_SIZE,
                            system};
        }
        return passage;
    }

    // The elements from the start of an output to the end of a tile in it.
    CANNBOT_FN int64_t Reach(int64_t index, bool isSequential) const
    {
        const cannbot::mm::Tile tile = this->job.TileAt(index);
        const cannbot::mm::Placement place = cannbot::mm::PlaceOf<Result>(this->job, tile, isSequential);
        const int64_t height = this->job.Height(tile), width = this->job.Width(tile);
        if (place.fractalWidth == 0) {
            return place.offset + (height - 1) * place.pitch + width;
        }
        return place.offset +
               ((cannbot::mm::Parts(width, place.fractalWidth) - 1) * place.pitch + height) * place.fractalWidth;
    }

    CANNBOT_FN static void CopyIn(const LocalTensor<Result>& local, const GlobalTensor<Result>& source, int64_t count)
    {
        if (count > 0) {
            DataCopyPad(local, source, DataCopyExtParams(1, count * sizeof(Result), 0, 0, 0),
                        DataCopyPadExtParams<Result>());
            cannbot::mm::Order(PIPE_MTE2, PIPE_V);
        }
    }

    // Asks for an answer once the work so far is stored, and waits for it now or leaves that for later.
    CANNBOT_FN bool Finish(bool isRun, bool waitsNow, bool waitsLater)
    {
        if (isRun && (waitsNow || waitsLater)) {
            cannbot::mm::Ask({Request::Answer, number, isPaired});
            ++owed;
        }
        hasFailed = hasFailed || !isRun;
        if (waitsNow) {
            Settle();
        }
        return isRun;
    }

    CANNBOT_FN void WaitAsked()
    {
        if (owed > 0) {
            Receive();
        } else if (!hasFailed) {
            cannbot::Reject("deadlock", "Matmul waits for an answer that nothing has asked for",
                            "pass false for sync and true for waitIterateAll or waitIterateBatch");
        }
    }

    CANNBOT_FN void Receive()
    {
        cannbot::Call("WaitMatmul", {number});
        --owed;
    }

    CANNBOT_FN void Settle()
    {
        while (owed > 0) {
            Receive();
        }
    }

    int64_t number = -1;
    uintptr_t system = 0;
    // Answers that are still to come, and tiles that have been taken from the workspace.
    int64_t owed = 0, taken = 0;
    bool runsAhead = false, hasFailed = false;
};

}  // namespace AscendC
