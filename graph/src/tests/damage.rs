//! Models that are damaged or absurd get an error, and never a panic.

use cannbot_base::{Chip, ErrorKind, fs};
use cannbot_onnx::Message;
use cannbot_onnx::proto::{self, Entry};

use super::models::{Builder, analyse, load, options, residual_block};
use crate::{Model, deliver, operator_types};

/// What is said of a model, if it is refused.
fn refusal(model: cannbot_base::Result<Model>) -> Option<String> {
    let chip = Chip::default();
    let analysed = model.and_then(|model| {
        let options = options(&chip);
        let analysis = analyse(&model, &[], &options)?;
        drop((analysis.summary(&[], None), analysis.findings(), deliver::rewritten(&analysis, &[])));
        Ok(())
    });
    analysed.err().inspect(|error| assert_eq!(error.kind(), ErrorKind::Input)).map(|error| error.to_string())
}

fn rounds(usual: u64) -> u64 {
    std::env::var("CANNBOT_TEST_FUZZ").ok().and_then(|times| times.parse().ok()).unwrap_or(1) * usual
}

#[test]
fn each_fault_is_named() {
    type Damage = fn(&mut proto::Graph);
    let damages: [(Damage, &str); 7] = [
        (|graph| graph.node[0].input[0] = "Relu_2".into(), "a cycle, through the node"),
        (|graph| graph.node[0].input[0] = "nowhere".into(), "`nowhere` is read, and nothing writes it"),
        (|graph| graph.node[1].output[0] = "x".into(), "`x` is written twice"),
        (|graph| graph.initializer[0].dims[0] = 1 << 50, "over the limit of 2^32 elements"),
        (|graph| graph.initializer[0].dims[0] = 9, "takes 648 bytes, and it has 576"),
        (|graph| *graph = Builder::new(&[1 << 40, 4]).file(&["x"]).graph.unwrap(), "over the limit of 2^32 elements"),
        (|graph| graph.node[5].input[1] = "Relu_2".into(), "`Add_5` (Add) is not valid: the shapes"),
    ];
    for (damage, said) in damages {
        let mut file = residual_block();
        damage(file.graph.as_mut().unwrap());
        let refusal = refusal(load(&file)).unwrap_or_default();
        assert!(refusal.contains(said), "{refusal}");
    }
    for (op_type, size) in [("ConstantOfShape", 40_000), ("Expand", 1 << 31), ("Tile", 1 << 31)] {
        let mut model = Builder::new(&[1, 1]);
        let shape = model.integers(&[size, size]);
        let y = model.add(op_type, &["x", &shape][usize::from(op_type == "ConstantOfShape")..], &[]);
        assert!(refusal(load(&model.file(&[&y]))).is_some_and(|said| said.contains("over the limit")), "{op_type}");
    }
}

#[test]
fn nodes_out_of_order_are_sorted() {
    let mut file = residual_block();
    file.graph.as_mut().unwrap().node.reverse();
    assert_eq!(load(&file).unwrap().graph().node, residual_block().graph.unwrap().node);
}

#[test]
fn external_data_must_lie_in_the_models_folder() {
    let (outer, whole) = (fs::scratch_dir().unwrap(), residual_block());
    let folder = outer.path().join("model");
    let raw = whole.graph.as_ref().unwrap().initializer[0].raw_data.clone().unwrap();
    for path in [folder.join("data/w.bin"), outer.path().join("w.bin")] {
        fs::write(&path, [&[0; 7], &raw[..]].concat()).unwrap();
    }
    std::os::unix::fs::symlink("../w.bin", folder.join("link.bin")).unwrap();
    let read = |location: &str, offset: &str| {
        let mut file = whole.clone();
        let tensor = &mut file.graph.as_mut().unwrap().initializer[0];
        let entries = [("location", location), ("offset", offset), ("length", "576")];
        tensor.external_data = entries.map(|(key, value)| Entry { key: key.into(), value: value.into() }).into();
        (tensor.raw_data, tensor.data_location) = (None, 1);
        fs::write(&folder.join("m.onnx"), file.encode_to_vec()).unwrap();
        cannbot_onnx::read(&folder.join("m.onnx")).map_err(|error| error.to_string())
    };
    assert_eq!([read("data/w.bin", "7"), read(".\\data\\w.bin", "7")], [Ok(whole.clone()), Ok(whole.clone())]);
    for location in ["../w.bin", "link.bin", "data/../../w.bin", &outer.path().join("w.bin").to_string_lossy()] {
        assert!(read(location, "7").unwrap_err().contains("outside the model's folder"), "{location}");
    }
    for (location, offset, said) in
        [("data/w.bin", "8", "cut short"), ("data/w.bin", "-1", "no size"), ("data", "0", "not a file")]
    {
        assert!(read(location, offset).unwrap_err().contains(said), "{said}");
    }
}

#[test]
fn a_small_file_cannot_ask_for_much_memory() {
    let nodes = proto::Graph { node: vec![proto::Node::default(); 100_001], ..proto::Graph::default() };
    let nest = |graph| {
        let attribute = vec![proto::Attribute { g: Some(Box::new(graph)), ..Default::default() }];
        proto::Graph { node: vec![proto::Node { attribute, ..Default::default() }], ..Default::default() }
    };
    let deep = (0..20).fold(proto::Graph::default(), |graph, _| nest(graph));
    for (graph, said) in [(nodes, "more nodes than the limit"), (deep, "nest deeper than the limit")] {
        assert!(refusal(load(&proto::Model { graph: Some(graph), ..Default::default() })).unwrap().contains(said));
    }
}

#[test]
fn no_cut_is_taken_for_a_model_and_no_changed_bytes_panic() {
    let (bytes, mut random) = (residual_block().encode_to_vec(), fastrand::Rng::with_seed(1));
    let read = |bytes: Vec<u8>| refusal(cannbot_onnx::decode(bytes).and_then(|file| Model::new("test", file)));
    assert!((0..bytes.len()).all(|length| read(bytes[..length].to_vec()).is_some()));
    let damaged = (0..rounds(300)).map(|_| {
        let mut bytes = bytes.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = [random.u8(..), random.u8(..8), bytes[at] ^ (1 << random.u8(..8))][random.usize(..3)];
        }
        read(bytes).is_some()
    });
    assert!((1..rounds(300) as usize).contains(&damaged.filter(|is_refused| *is_refused).count()));
}

#[test]
fn no_node_with_random_inputs_and_attributes_panics() {
    const NUMBERS: [i64; 14] = [0, 1, 1, 1, 2, 2, 3, -1, -2, 7, 65_535, 1 << 31, i64::MAX, i64::MIN];
    const NAMES: &str = "axis axis axes keepdims perm pads strides dilations kernel_shape kernel_shape group to k size blocksize \
        num_groups ceil_mode starts ends transB fmod exclusive p num_outputs start count_include_pad";
    let (names, types, mut analysed) = (Vec::from_iter(NAMES.split_whitespace()), operator_types(), 0);
    for seed in 0..rounds(3000) {
        let mut random = fastrand::Rng::with_seed(seed);
        let dims = Vec::from_iter((0..random.usize(..5)).map(|_| random.i64(1..4)));
        let (mut model, mut inputs) = (Builder::new(&dims), Vec::new());
        let list = |random: &mut fastrand::Rng| {
            let (length, kinds) =
                ([1, 2, dims.len(), 2 * dims.len()][random.usize(..4)].max(1), [7, NUMBERS.len()][random.usize(..2)]);
            Vec::from_iter((0..length).map(|_| NUMBERS[random.usize(..kinds)]))
        };
        for at in 0..[0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5][random.usize(..11)] {
            inputs.push(match random.usize(..if at == 0 { 16 } else { 6 }) {
                0 => String::new(),
                1 | 2 => model.integers(&list(&mut random)),
                3 | 4 => model.weights(&Vec::from_iter((0..random.usize(..5)).map(|_| random.u64(..4))), -1.0),
                _ => "x".to_owned(),
            });
        }
        let attributes =
            Vec::from_iter((0..random.usize(..4) / 2).map(|_| (names[random.usize(..names.len())], list(&mut random))));
        let attributes = Vec::from_iter(attributes.iter().map(|(name, values)| (*name, &values[..])));
        let y = model.add(
            types[random.usize(..types.len())],
            &Vec::from_iter(inputs.iter().map(String::as_str)),
            &attributes,
        );
        let mut file = model.file(&[&y]);
        file.opset_import[0].version = random.i64(9..22);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| refusal(load(&file))));
        analysed +=
            u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}: {:?}", file.graph.unwrap().node)).is_none());
    }
    assert!(analysed > rounds(3000) / 4);
}
