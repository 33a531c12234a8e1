//! That passes, INT8 and the memory plan keep what they must.

use cannbot_base::{Cancel, Chip};

use super::models::{Builder, analyse, drawn, evaluated, load, options, residual_block};
use crate::definition::Specs;
use crate::memory::{self, Buffer};
use crate::reference::Closeness;
use crate::{Calibration, Options};

#[test]
fn the_passes_change_no_result_of_a_random_graph() {
    let (chip, mut removed) = (Chip::default(), [0; 5]);
    for seed in 0..60 {
        let (mut random, mut model) = (fastrand::Rng::with_seed(seed), Builder::new(&[4, 4, 4]));
        let (flat, cube, mut tensors) = (model.integers(&[-1]), model.integers(&[4, 4, 4]), vec!["x".to_owned()]);
        for _ in 0..12 {
            let [a, b] =
                [(); 2].map(|()| tensors[random.usize(tensors.len().saturating_sub(3)..tensors.len())].clone());
            let mut order = [0, 1, 2];
            random.shuffle(&mut order);
            tensors.push(match random.usize(..7) {
                0 | 1 => model.add("Transpose", &[&a], &[("perm", &order)]),
                2 => {
                    let line = model.add("Reshape", &[&a, &flat], &[]);
                    model.add("Reshape", &[&line, &cube], &[])
                }
                3 => {
                    let (op_type, weights) =
                        (["Conv", "ConvTranspose"][random.usize(..2)], model.weights(&[4, 4, 3], -1.0));
                    let y = model.add(op_type, &[&a, &weights], &[("pads", &[1, 1])]);
                    model.norm(&y, 4)
                }
                4 => model.add("Tanh", &[&a], &[]),
                _ => model.add("Sub", &[&a, &b], &[]),
            });
        }
        let (model, options) = (load(&model.file(&[&tensors[12], &tensors[11], &tensors[9]])).unwrap(), options(&chip));
        let (analysis, inputs) = (analyse(&model, &[], &options).unwrap(), drawn(&[4, 4, 4], seed));
        let plan = &analysis.plans[0];
        let (found, wanted) = (evaluated(&plan.graph, &inputs), evaluated(&plan.lowered.graph, &inputs));
        assert!(Closeness::of(found.iter().zip(&wanted)).error < 1e-5, "seed {seed}");
        let own = plan.simplified.removed;
        removed
            .iter_mut()
            .zip([own.dead, own.identity, own.duplicate, own.batch_norm, own.merged])
            .for_each(|(sum, own)| *sum += own);
    }
    assert!(!removed.contains(&0), "{removed:?}");
}

#[test]
fn int8_stays_near_on_an_input_that_it_was_not_calibrated_on() {
    let (model, chip, mut calibration) = (load(&residual_block()).unwrap(), Chip::default(), Calibration::default());
    for seed in 1..5 {
        calibration.add(&model, &drawn(&[4, 4, 6, 6], seed), &mut Specs::default(), &Cancel::default()).unwrap();
    }
    let options = Options { calibration: Some(calibration), ..options(&chip) };
    let (analysis, inputs) = (analyse(&model, &[8], &options).unwrap(), drawn(&[8, 4, 6, 6], 0));
    let plan = &analysis.plans[0];
    assert_eq!(plan.graph.nodes.iter().filter(|node| node.is_quantised).count(), 3);
    let error =
        Closeness::of(evaluated(&plan.graph, &inputs).iter().zip(&evaluated(&plan.lowered.graph, &inputs))).error;
    assert!((1e-5..0.05).contains(&error), "{error}");
}

#[test]
fn tensors_that_are_live_together_never_share_bytes() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let longest = [3, 20, 400][seed as usize % 3];
        let buffer = |first| Buffer {
            tensor: String::new(),
            offset: 0,
            bytes: 512 * random.u64(..40),
            first,
            last: first + random.usize(..longest),
        };
        let mut buffers = Vec::from_iter((0..300).map(buffer));
        memory::place(&mut buffers, 128);
        for (at, a) in buffers.iter().enumerate() {
            let clashes =
                |b: &Buffer| b.first <= a.last && a.offset.max(b.offset) < (a.offset + a.bytes).min(b.offset + b.bytes);
            assert!(a.offset % 512 == 0 && !buffers[at + 1..].iter().any(clashes), "seed {seed}");
        }
        let memory = memory::Memory { buffers, ..Default::default() };
        assert!(
            memory.planned_bytes() >= memory.live_bytes() && memory.planned_bytes() < memory.live_bytes() * 3 / 2,
            "seed {seed}"
        );
    }
}
