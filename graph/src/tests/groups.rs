use cannbot_base::{Cancel, Chip, Source};

use super::models::{Builder, analyse, grouping, load, options, residual_block};
use crate::{Choice, Options, Single, Switches};

#[test]
fn products_take_what_follows_them_and_switches_turn_that_off() {
    let (model, chip) = (load(&residual_block()).unwrap(), Chip::default());
    let groups = |switches: &str| {
        let options = Options { switches: Switches::parse(&Source::new("s", switches)).unwrap(), ..options(&chip) };
        grouping(&analyse(&model, &[2], &options).unwrap().summary(&[], None))
            .join(", ")
            .replace("BatchNormalization", "BN")
    };
    assert_eq!(groups(""), "Conv BN Relu, Conv BN Add Relu MaxPool, Gemm Softmax");
    assert_eq!(
        groups("residual_add:off\nmatmul_activation:off"),
        "Conv BN Relu, Conv BN, Add, Relu MaxPool, Gemm, Softmax"
    );
    assert_eq!(groups("conv_activation:off"), "Conv BN, Relu, Conv BN, Add Relu MaxPool, Gemm Softmax");
    assert_eq!(groups("ALL:off"), "Conv, BN, Relu, Conv, BN, Add, Relu, MaxPool, Gemm, Softmax");
}

#[test]
fn layers_that_are_alike_share_an_operator_with_a_case_for_each_shape_and_gear() {
    let (mut model, mut x) = (Builder::new(&[0, 8]), "x".to_owned());
    for dims in [[8, 16], [16, 16], [16, 16]] {
        let weights = model.weights(&dims, -1.0);
        x = model.add("MatMul", &[&x, &weights], &[]);
        x = model.add("Tanh", &[&x], &[]);
    }
    let (model, chip) = (load(&model.file(&[&x])).unwrap(), Chip::default());
    let options = options(&chip);
    let analysis = analyse(&model, &[1, 5], &options).unwrap();
    let [operator] = &analysis.operators[..] else { panic!("{} operators", analysis.operators.len()) };
    assert_eq!((operator.uses, operator.spec.cases.len(), analysis.chosen(Choice::default())), (3, 4, vec![0]));
    assert_eq!(
        Vec::from_iter(operator.spec.inputs.iter().map(|input| input.type_text())),
        ["T[X_D0, X_D1]", "T[X_D1, 16]"]
    );
}

#[test]
fn unsupported_nodes_are_all_listed_and_the_rest_is_analysed() {
    let mut model = Builder::new(&[4, 8]);
    let y = model.add("Exp", &["x"], &[]);
    let y = model.add("Abs", &[&y], &[]);
    let custom = model.add("Fancy", &[&y], &[]);
    model.graph.node[2].domain = "acme".into();
    let after = model.add("Relu", &[&custom], &[]);
    let after = model.add("Neg", &[&after], &[]);
    let found = model.add("NonZero", &[&after], &[]);
    let blocked = model.add("Abs", &[&found], &[]);
    let last = model.add("Unique", &[&blocked], &[]);
    let odd = model.add("Relu", &["x"], &[("leak", &[1])]);
    let (model, chip) = (load(&model.file(&[&last, &odd])).unwrap(), Chip::default());
    let options = options(&chip);
    let analysis = analyse(&model, &[], &options).unwrap();
    let summary = analysis.summary(&[], None);
    assert_eq!(
        Vec::from_iter(summary.unsupported.iter().map(|own| &*own.op_type)),
        ["acme::Fancy", "NonZero", "Unique", "Relu"]
    );
    assert_eq!((&grouping(&summary)[..3].join(", ")[..], summary.unanalysed), ("Exp Abs, Fancy, Relu Neg", 1));
    // What rests on a guess is not built.
    assert_eq!(analysis.chosen(Choice::default()).len(), 1);
    assert!(analysis.check_runnable().unwrap_err().message().contains("`leak`"));
}

#[test]
fn one_operator_keeps_the_open_dimensions_that_its_formula_allows() {
    let single = Single::of(&load(&residual_block()).unwrap(), &Cancel::default()).unwrap();
    assert_eq!((&*single.spec.inputs[0].type_text(), single.weights.len(), single.fixed), ("T[N, 4, 6, 6]", 5, None));

    let mut model = Builder::new(&[0]);
    let count = model.add("Size", &["x"], &[]);
    let count = model.add("Cast", &[&count], &[("to", &[1])]);
    let y = model.add("Div", &["x", &count], &[]);
    let single = Single::of(&load(&model.file(&[&y])).unwrap(), &Cancel::default()).unwrap();
    assert_eq!((&*single.spec.inputs[0].type_text(), single.fixed.as_deref()), ("T[128]", Some("n=128")));
}
