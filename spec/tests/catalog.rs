//! The catalogue's files are valid specs of one form.

use cannbot_base::data::Overrides;
use cannbot_base::{DType, Language};
use cannbot_spec::Catalog;

#[test]
fn every_entry_is_complete() {
    let catalog = Catalog::load(&Overrides::none()).unwrap();
    assert!(catalog.entries().len() >= 125);
    for entry in catalog.entries() {
        let spec = entry.spec().unwrap_or_else(|error| panic!("{error}"));
        let name = spec.name();
        assert_eq!(*spec.source.name, format!("ops/catalog/{}/{name}.yaml", entry.family));
        assert!(
            spec.dtypes.starts_with(&DType::FLOATS) || matches!(spec.dtypes[..], [DType::Bool | DType::Int8]),
            "{name}"
        );
        // Every request for it that names no shape is simulated on these.
        for shapes in spec.cases_or_default() {
            let binding = spec.bind(spec.types()[0], &shapes).unwrap();
            assert!(binding.inputs.iter().chain(&binding.outputs).all(|shape| shape.elements() <= 300_000), "{name}");
        }
        assert_eq!(spec.graph.check(), Ok(()), "{name}");
        for language in [Language::English, Language::Chinese] {
            assert_eq!(spec.file.description(language).map(Language::of), Some(language), "{name}");
            assert!(spec.file.aliases.iter().any(|alias| Language::of(alias) == language), "{name}");
        }
    }
}
