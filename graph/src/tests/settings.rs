//! The files and names by which a user steers an analysis.

use cannbot_base::{Chip, DType, Source, fs};
use cannbot_device::msprof::Capture;

use super::models::{analyse, load, options, residual_block};
use crate::switches::Pattern;
use crate::{Options, Precision, Switches};

#[test]
fn a_switch_file_serves_atc_too() {
    let parse = |text: &str| Switches::parse(&Source::new("switches.cfg", text));
    let lines =
        parse("# ours\n Attention : OFF\nnorm：off  # why not\n\nConvBatchnormFusionPass:off\nnorm:on").unwrap();
    assert!(!lines.allow(Pattern::Attention) && lines.allow(Pattern::Norm));
    assert_eq!(lines.for_atc.as_deref(), Some("ConvBatchnormFusionPass:off\n"));

    let json =
        parse(r#"{"Switch": {"GraphFusion": {"norm": "on", "ALL": "off"}, "UBFusion": {"TbePass": "on"}}}"#).unwrap();
    assert!(json.allow(Pattern::Norm) && !json.allow(Pattern::Layout));
    assert!(
        json.for_atc.is_some_and(|text| text.contains("TbePass") && text.contains("ALL") && !text.contains("norm"))
    );

    for (text, said) in [
        ("\natention:off", "cfg:2:1: there is no pattern"),
        ("norm:no", "`on` or `off`"),
        ("norm", "expected a name"),
        ("{}", "`Switch`"),
    ] {
        assert!(parse(text).unwrap_err().to_string().contains(said), "{text}");
    }
}

#[test]
fn a_name_holds_against_a_type_and_the_outputs_keep_their_dtype() {
    let (model, chip) = (load(&residual_block()).unwrap(), Chip::default());
    let mut precision = Precision::new(Some(DType::Float16));
    precision.choose(&model, ["Relu_2", "OpType::MatMulV2"], None).unwrap();
    precision.choose(&model, ["OpType::Relu", "MaxPool"], Some(DType::BFloat16)).unwrap();
    assert_eq!(precision.choose(&model, ["Sofmax"], None).unwrap_err().help(), Some("did you mean `Softmax`?"));
    let options = Options { precision, ..options(&chip) };
    let summary = analyse(&model, &[1], &options).unwrap().summary(&[], None);
    let dtypes = Vec::from_iter(summary.groups.iter().filter_map(|group| group.dtype));
    assert_eq!(dtypes, [DType::Float32, DType::BFloat16, DType::Float32]);
}

#[test]
fn a_profile_ranks_the_groups_by_name_or_by_shape() {
    let rows = [
        ("Conv_0BatchNormalization_1Relu_2", "Conv2D", 900, "1,4,6,6"),
        ("Conv_3", "Conv2D", 10, "1,8,6,6"),
        ("Add_5Relu_6", "Add", 4, "1,4,6,6"),
        ("MaxPool_7", "MaxPoolV3", 2, "1,4,6,6"),
        ("aclnnMatmul", "MatMulV2", 300, "1,4;3,4"),
        ("aclnnSoftmax", "SoftmaxV2", 100, "1,3"),
    ];
    let row = |(name, op_type, us, shapes)| format!("0,{name},{op_type},AI_CORE,{us},\"{shapes}\",FLOAT;FLOAT\n");
    let folder = fs::scratch_dir().unwrap();
    let path = folder.path().join("op_summary.csv");
    let header = "Task ID,Op Name,OP Type,Task Type,Task Duration(us),Input Shapes,Input Data Types\n";
    fs::write(&path, header.to_owned() + &rows.map(row).concat().repeat(2)).unwrap();
    let (model, chip) = (load(&residual_block()).unwrap(), Chip::default());
    let options = Options { profile: Some(Capture::read(&path).unwrap()), ..options(&chip) };
    let summary = analyse(&model, &[1], &options).unwrap().summary(&[], None);
    assert_eq!(
        Vec::from_iter(summary.groups.iter().map(|group| group.measured_us)),
        [Some(900.0), Some(16.0), Some(400.0)]
    );
    // The vendor runs the first as one launch already.
    let ranked =
        Vec::from_iter(summary.operators.iter().map(|own| (own.name.rsplit_once('_').unwrap().0, own.saved_us > 0.0)));
    assert_eq!(ranked, [("gemm_softmax", true), ("conv_add_relu", true), ("conv_relu", false)]);
}
