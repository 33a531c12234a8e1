//! One measured launch, in the terms of a modelled one.

use std::collections::BTreeMap;

use cannbot_base::profile::{CoreProfile, LaunchProfile, Pipe};
use cannbot_base::{DType, Result, Shape};

use super::table::{Counters, Row};

pub(super) const NAME: [&str; 2] = ["opname", "name"];
pub(super) const DURATION: [&str; 2] = ["taskduration(us)", "duration(us)"];
/// The most that a launch can have.
const MAX_BLOCKS: f64 = 65535.0;
const KIB: f64 = 1024.0;

/// `msprof op` says cube where plain `msprof` says mac.
const PIPES: [(&str, Pipe); 8] = [
    ("scalar", Pipe::Scalar),
    ("vec", Pipe::Vector),
    ("cube", Pipe::Cube),
    ("mac", Pipe::Cube),
    ("mte1", Pipe::Mte1),
    ("mte2", Pipe::Mte2),
    ("mte3", Pipe::Mte3),
    ("fixpipe", Pipe::Fixpipe),
];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Operand {
    pub shape: Shape,
    /// `None` for one that no spec can have.
    pub dtype: Option<DType>,
    pub bytes: u64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Launch {
    pub name: String,
    /// In a model's summary: the name of its node, and its operator type.
    pub node: String,
    pub op_type: String,
    pub duration_us: f64,
    /// 0 if it was not recorded.
    pub blocks: u32,
    pub clock_mhz: Option<f64>,
    pub rated_mhz: Option<f64>,
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    /// One for each core, or one for the mean of them all.
    pub(super) rows: Vec<Counters>,
    /// How many cores each row stands for, of the cube and of the vector kind.
    pub(super) weights: [u32; 2],
}

impl Launch {
    /// A row of OpBasicInfo. The other files add the cores.
    pub(super) fn basic(row: Row<'_>) -> Result<Self> {
        let name = row.text(&NAME).ok_or_else(|| row.error("the row names no kernel"))?;
        let duration_us = row.number(&DURATION)?.ok_or_else(|| row.error("the row has no duration"))?;
        Ok(Self {
            name: name.replace(char::is_control, " "),
            duration_us,
            blocks: row.number(&["blockdim", "blocknum"])?.unwrap_or(0.0).min(MAX_BLOCKS) as u32,
            clock_mhz: row.number(&["currentfreq"])?.filter(|&clock| clock > 0.0),
            rated_mhz: row.number(&["ratedfreq"])?,
            weights: [1, 1],
            ..Self::default()
        })
    }

    /// A row of op_summary or kernel_details. `None` for a task that does not run on the AI cores.
    pub(super) fn summarised(row: Row<'_>) -> Result<Option<Self>> {
        let unit = row.text(&["tasktype", "acceleratorcore"]).map(str::to_uppercase);
        if unit.as_ref().is_some_and(|unit| !unit.contains("CORE") && !unit.contains("MIX")) {
            return Ok(None);
        }
        let mut launch = Self::basic(row)?;
        launch.node.clone_from(&launch.name);
        let op_type = row.text(&["optype", "type"]);
        launch.op_type = op_type.unwrap_or_default().to_owned();
        // In a graph, each node of one type has a number of its own.
        let bare = launch.name.trim_end_matches(|c: char| c.is_ascii_digit());
        if let Some(kind) = op_type.filter(|kind| kind.trim_end_matches(char::is_numeric) == bare) {
            launch.name = kind.replace(char::is_control, " ");
        }
        let others = row.number(&["mixblockdim", "mixblocknum"])?.unwrap_or(0.0).min(MAX_BLOCKS) as u32;
        let leads_with_cube = unit.is_some_and(|unit| unit.ends_with("AIC"));
        launch.weights =
            [launch.blocks, if leads_with_cube { others } else { launch.blocks }].map(|count| count.max(1));
        launch.inputs = operands(row, "input").unwrap_or_default();
        launch.outputs = operands(row, "output").unwrap_or_default();
        let mut counters = row.counters()?;
        counters.retain(|column, _| column.starts_with("ai"));
        // Cycles are summed over the cores, and times are those of one.
        let (cycles, time) =
            (counters.get("aiv_total_cycles"), counters.get("aiv_time(us)").filter(|&&time| time > 0.0));
        let clock = cycles.zip(time).map(|(cycles, time)| (cycles / time / f64::from(launch.blocks)).round());
        launch.clock_mhz = clock.filter(|clock| others == 0 && clock.is_normal());
        launch.rows = vec![counters];
        Ok(Some(launch))
    }

    /// Each core that did something: its row, its columns' prefix, its time, and how many cores it stands for.
    fn cores(&self) -> impl Iterator<Item = (&Counters, &'static str, f64, u32)> {
        self.rows.iter().flat_map(move |row| {
            ["aic", "aiv"].into_iter().zip(self.weights).filter_map(move |(prefix, weight)| {
                let names = [format!("{prefix}_time(us)"), format!("{prefix}ore_time(us)")];
                let time = names.iter().find_map(|name| row.get(name.as_str())).copied().filter(|&time| time > 0.0);
                // With --task-time=l0 only cycles and ratios are left, and the task's time has to stand in.
                let has_cycles = row.get(format!("{prefix}_total_cycles").as_str()).is_some_and(|&cycles| cycles > 0.0);
                Some((row, prefix, time.or(has_cycles.then_some(self.duration_us))?, weight))
            })
        })
    }

    pub fn profile(&self) -> LaunchProfile {
        let mut cores = Vec::new();
        for (row, prefix, time_us, weight) in self.cores() {
            let bytes =
                |columns: [&str; 2]| (columns.iter().filter_map(|&column| row.get(column)).sum::<f64>() * KIB) as u64;
            // Without the copies' times, the arithmetic alone would look like the bottleneck.
            let busy_us = Some(busy_us(row, prefix, time_us)).filter(|busy| busy.contains_key(&Pipe::Mte2));
            let core = CoreProfile {
                time_us,
                busy_us: busy_us.unwrap_or_default(),
                gm_read_bytes: bytes(["gm_to_ub_datas(kb)", "gm_to_l1_datas(kb)"]).min(1 << 44),
                gm_written_bytes: bytes(["ub_to_gm_datas(kb)", "l0c_to_gm_datas(kb)"]).min(1 << 44),
                ..CoreProfile::default()
            };
            cores.extend(std::iter::repeat_n(core, weight as usize));
        }
        let on_cores = cores.iter().map(|core| core.time_us).reduce(f64::max).unwrap_or(self.duration_us);
        let (kernel, launch_us) = (self.name.clone(), (self.duration_us - on_cores).max(0.0));
        LaunchProfile { kernel, duration_us: self.duration_us, launch_us, cores, ..LaunchProfile::default() }
    }

    /// How long a pipe worked, on all cores together.
    pub fn total_us(&self, pipe: Pipe) -> f64 {
        let of_core = |(row, prefix, time, weight)| Some(busy_us(row, prefix, time).get(&pipe)? * f64::from(weight));
        self.cores().filter_map(of_core).sum()
    }

    /// The arithmetic that the chip counted, on all cores together.
    pub fn flops(&self) -> Option<u64> {
        let columns = self.rows.iter().flatten().filter(|(column, _)| column.ends_with("_fops"));
        columns.map(|(_, count)| *count).reduce(|a, b| a + b).map(|count| count as u64)
    }

    /// Every column, as the mean over the cores that have it.
    pub fn counters(&self) -> BTreeMap<String, f64> {
        let mut sums: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
        for (column, value) in self.rows.iter().flatten() {
            let (sum, count) = sums.entry(column).or_default();
            (*sum, *count) = (*sum + value, *count + 1.0);
        }
        sums.into_iter().map(|(column, (sum, count))| (column.to_owned(), sum / count)).collect()
    }
}

/// A time is taken before a ratio: in mixed kernels the ratios are not of their own core's time.
fn busy_us(row: &Counters, prefix: &str, core_us: f64) -> BTreeMap<Pipe, f64> {
    let of_pipe = |(name, pipe): (&str, Pipe)| {
        let get = |ending: &str| row.get(format!("{prefix}_{name}_{ending}").as_str()).copied();
        let by_dtype = ["fp32", "fp16", "int32", "int16", "int8", "misc"].map(|dtype| get(&format!("{dtype}_ratio")));
        let ratio = get("ratio").or(by_dtype.into_iter().flatten().reduce(|a, b| a + b));
        Some((
            pipe,
            get("time(us)").filter(|&time| time > 0.0).or(ratio.map(|ratio| ratio * core_us)).or(get("time(us)"))?,
        ))
    };
    PIPES.into_iter().filter_map(of_pipe).collect()
}

/// `"4,2048;2048"` beside `FLOAT16;FLOAT16`. `None` if they are not recorded, or are of a kind that we cannot size.
fn operands(row: Row<'_>, side: &str) -> Option<Vec<Operand>> {
    let list = |column: &str| Some(row.text(&[&format!("{side}{column}")])?.trim_matches('"').split(';'));
    let mut operands = Vec::new();
    for (dims, name) in list("shapes")?.zip(list("datatypes")?) {
        let name = name.trim().trim_start_matches("DT_");
        if ["UNDEFINED", "NULL", ""].contains(&name) {
            continue;
        }
        let (shape, dtype): (Shape, _) = (dims.parse().ok()?, DType::parse(name));
        let named_bits = name.trim_start_matches(char::is_alphabetic).split('_').next()?.parse().ok();
        let bits = dtype.map(|dtype| dtype.bytes() as u8 * 8).or(named_bits).or((name == "DOUBLE").then_some(64))?;
        operands.push(Operand { bytes: shape.elements() * u64::from(bits) / 8, shape, dtype });
    }
    Some(operands)
}
