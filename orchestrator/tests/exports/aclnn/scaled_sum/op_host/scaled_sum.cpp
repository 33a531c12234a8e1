// z = scale * x + y, or with `subtracts` scale * x - y, in the older style of a registry-invoke project.
#include "register/op_def_registry.h"
#include "scaled_sum_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {
static ge::graphStatus TilingFunc(gert::TilingContext* context)
{
    constexpr uint32_t BLOCKS = 4;
    auto platform = platform_ascendc::PlatformAscendC(context->GetPlatformInfo());
    const uint32_t total = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    if (total % (BLOCKS * 16) != 0) {
        return ge::GRAPH_FAILED;
    }
    float factors[] = {*context->GetAttrs()->GetFloat(0), 1.0f};
    ScaledSumTiling tiling;
    tiling.set_length(total / BLOCKS);
    tiling.set_factors(factors);
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(BLOCKS);
    context->SetTilingKey(*context->GetAttrs()->GetBool(1) ? 2 : 1);
    context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + total * sizeof(float);
    return ge::GRAPH_SUCCESS;
}
} // namespace optiling

namespace ops {
static const std::vector<ge::DataType> DTYPES = {ge::DT_FLOAT16, ge::DT_FLOAT};

class ScaledSum : public OpDef {
public:
    explicit ScaledSum(const char* name) : OpDef(name)
    {
        this->Input("x").ParamType(REQUIRED).DataType(DTYPES).FormatList({ge::FORMAT_ND});
        this->Input("y").ParamType(REQUIRED).Follow("x");
        this->Output("z").ParamType(REQUIRED).Follow("x");
        this->Attr("scale").AttrType(OPTIONAL).Float(2.0f);
        this->Attr("subtracts").AttrType(OPTIONAL).Bool(false);
        this->AICore().SetTiling(optiling::TilingFunc).AddConfig("ascend910b");
    }
};
OP_ADD(ScaledSum);
} // namespace ops
