//! Each of PyTorch's operators means in its imported spec what it means in PyTorch. No kernel is built here.

#![expect(clippy::print_stdout, reason = "this is its own test harness")]

use std::path::Path;

use cannbot_base::{Chip, ErrorKind};
use cannbot_verify::origin::{self, Imported};

const NAME: &str = "specs_agree_with_pytorch";

fn main() {
    cannbot_device::sim::child::run_if_requested();
    if std::env::args().skip(1).any(|filter| !filter.starts_with('-') && !NAME.contains(&filter)) {
        return;
    }
    let task = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/operators_of_torch");
    let imported = match origin::import(&task, &Chip::named("Ascend910B2").unwrap(), origin::DEFAULT_MAX_ELEMENTS) {
        Err(error) if error.kind() == ErrorKind::Environment && std::env::var_os("CI").is_none() => {
            return println!("skipped: {error}");
        }
        imported => imported.unwrap_or_else(|error| panic!("{}", error.render())),
    };
    assert_eq!(imported.len(), 11);
    let report = |Imported { spec, origin, answers }: &Imported| {
        let wrong = origin.mistranslations(spec, answers).unwrap_or_else(|error| vec![error.to_string()]);
        (!wrong.is_empty()).then(|| format!("{}\n{}\n", spec.source.text, wrong.join("\n")))
    };
    let reports: String = imported.iter().filter_map(report).collect();
    assert!(reports.is_empty(), "{reports}");
    println!("test {NAME} ... ok");
}
