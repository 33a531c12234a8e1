//! The analysis of one call, whether its launches were modelled or measured.

use std::collections::BTreeMap;
use std::fmt;

use cannbot_base::bound::{Bound, Demand};
use cannbot_base::profile::{CacheState, CoreProfile, LaunchProfile, Pipe, Span, Timeline};
use cannbot_base::{Chip, DType, Phrase, Shape, phrase, text};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::repeats::Repeats;
use super::work::{Basis, Work};
use crate::suite::{Case, distinct_shapes};

const LAUNCH: &str = "LAUNCH";
/// Below this share of the bound, a kernel gets a note.
const NOTED_SHARE: f64 = 0.5;
/// Unless it is this close to it: the bound leaves out what instructions and copies cost to start.
const NOTED_GAP_US: f64 = 5.0;
/// From this share of the bound on, no rewrite can gain much.
const NEAR_SHARE: f64 = 0.85;
/// Cores are idle when the bound would use this many times more.
const IDLE_FACTOR: f64 = 4.0;
/// Pipes wait for each other when none works for this share of its core's time.
const OVERLAP_SHARE: f64 = 0.65;
const WASTED_TRAFFIC: f64 = 1.5;
/// The share of the vector unit's time that a profile must put down to conflicts for them to be named.
const CONFLICT_SHARE: f64 = 0.25;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    #[default]
    Modelled,
    Measured,
}

impl Source {
    pub fn phrase(self) -> Phrase {
        Phrase::new(self.to_string(), if self == Self::Modelled { "模型" } else { "实测" })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Modelled { "modelled" } else { "measured" })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timing {
    /// Its name in a profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// A profile may tell neither this nor the shapes.
    pub dtype: Option<DType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub second_dtype: Option<DType>,
    /// The first input's.
    pub shape: Option<Shape>,
    pub shapes: IndexMap<String, Shape>,
    pub source: Source,
    /// The state of L2 that the model and the bound assume.
    pub cache: CacheState,
    /// Of all launches of the call; of repeated calls, the median.
    pub duration_us: f64,
    pub bound_us: f64,
    /// The parts of the bound, and the cores that reach it.
    pub bound: Option<Bound>,
    pub basis: Basis,
    /// As in [`Work`].
    pub is_flat: bool,
    /// A pipe, or `LAUNCH`.
    pub bottleneck: String,
    pub launch_us: f64,
    pub cores: usize,
    /// How many cores the work would fill, if all had as much as the busiest.
    pub working_cores: f64,
    /// What has to be read and written, and what was.
    pub bytes: u64,
    pub moved_bytes: u64,
    pub flops: Option<u64>,
    /// The necessary bytes and operations, over the duration.
    pub gbps: f64,
    pub gflops: Option<f64>,
    /// Operations a byte.
    pub intensity: Option<f64>,
    /// On the core that runs longest; with cube cores, on the core where each pipe works longest.
    pub busy_us: BTreeMap<Pipe, f64>,
    pub ub_bytes: u64,
    pub workspace_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Repeats>,
    /// A profile's other columns, as means over the cores.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, f64>,
    #[serde(skip)]
    pub timeline: Option<Timeline>,
}

impl Timing {
    /// Analyses the launches of one call.
    pub fn new(launches: &[LaunchProfile], work: Work, chip: &Chip, cache: CacheState) -> Self {
        let total = |part: fn(&LaunchProfile) -> f64| launches.iter().fold(0.0, |sum, launch| sum + part(launch));
        let count = |part: fn(&CoreProfile) -> u64| launches.iter().map(|launch| launch.total(part)).sum::<u64>();
        let (duration_us, launch_us) = (total(|launch| launch.duration_us), total(|launch| launch.launch_us));
        let (read, written) = (count(|core| core.gm_read_bytes), count(|core| core.gm_written_bytes));
        let is_modelled = launches.iter().all(|launch| launch.cache.is_some());

        let mut bound = Bound::attainable(chip, cache, work.demand);
        // A kernel may show that less work will do: it read less, or read again what L2 held, as for a repeated index.
        for read in [read, read.saturating_sub(count(|core| core.l2_hit_bytes))] {
            if is_modelled && bound.us() > duration_us {
                let demand = Demand {
                    read_bytes: work.demand.read_bytes.min(read),
                    written_bytes: work.demand.written_bytes.min(written),
                    updated_bytes: work.demand.updated_bytes,
                    vector_cycles: work.demand.vector_cycles.min(count(|core| core.vector_cycles)),
                    cube_cycles: work.demand.cube_cycles.min(count(|core| core.cube.map_or(0, |cube| cube.cycles))),
                };
                bound = Bound::attainable(chip, cache, demand);
            }
        }

        let mut busy_us: BTreeMap<Pipe, f64> = BTreeMap::new();
        for (pipe, time) in launches.iter().flat_map(pipe_times) {
            *busy_us.entry(pipe).or_default() += time;
        }
        let busiest = busy_us.iter().max_by(|a, b| a.1.total_cmp(b.1));
        let bottleneck = match busiest {
            _ if launch_us >= duration_us / 2.0 => LAUNCH,
            Some((pipe, _)) => pipe.name(),
            None => "UNKNOWN",
        };
        let longest = launches.iter().max_by(|a, b| a.duration_us.total_cmp(&b.duration_us));
        let per_nanosecond = |amount: u64| if duration_us > 0.0 { amount as f64 / duration_us / 1e3 } else { 0.0 };
        Self {
            source: if is_modelled { Source::Modelled } else { Source::Measured },
            cache,
            duration_us,
            bound_us: bound.us(),
            bound: Some(bound),
            basis: work.basis,
            is_flat: work.is_flat,
            bottleneck: bottleneck.to_owned(),
            launch_us,
            cores: launches.iter().map(|launch| launch.cores.len()).max().unwrap_or(0),
            working_cores: longest.map_or(0.0, working_cores),
            bytes: work.bytes(),
            moved_bytes: read + written,
            flops: work.flops,
            gbps: per_nanosecond(work.bytes()),
            gflops: work.flops.map(per_nanosecond),
            intensity: work.flops.filter(|_| work.bytes() > 0).map(|flops| flops as f64 / work.bytes() as f64),
            busy_us,
            ub_bytes: launches.iter().map(LaunchProfile::peak_ub_bytes).max().unwrap_or(0),
            timeline: joined_timeline(launches),
            ..Self::default()
        }
    }

    #[must_use]
    pub fn of_case(self, case: &Case) -> Self {
        let (dtype, second_dtype, shapes) = (Some(case.dtype), case.second_dtype, case.shapes.clone());
        Self { dtype, second_dtype, shape: Some(case.shape()), shapes, ..self }
    }

    pub fn dtypes(&self) -> String {
        text::join(self.dtype.into_iter().chain(self.second_dtype), "/")
    }

    /// The inputs' shapes, each once.
    pub fn shapes_text(&self) -> String {
        distinct_shapes(self.shape.iter().chain(self.shapes.values()))
    }

    /// `float16 [4, 2048]`, behind the kernel's name in a profile.
    pub fn label(&self) -> String {
        let parts = [self.kernel.clone().unwrap_or_default(), self.dtypes(), self.shapes_text()];
        text::join(parts.iter().filter(|part| !part.is_empty()), " ")
    }

    pub fn share_of_bound(&self) -> f64 {
        if self.duration_us > 0.0 { self.bound_us / self.duration_us } else { 1.0 }
    }

    pub(super) fn is_far_from_bound(&self) -> bool {
        self.basis != Basis::Unknown
            && self.share_of_bound() < NOTED_SHARE
            && self.duration_us - self.bound_us > NOTED_GAP_US
    }

    pub(super) fn leaves_cores_idle(&self) -> bool {
        let wanted = self.bound.map_or(0.0, |bound| bound.cores.into());
        self.working_cores > 0.0 && self.working_cores * IDLE_FACTOR <= wanted
    }

    pub fn remedy(&self) -> Phrase {
        let busiest_us = self.busy_us.values().copied().fold(0.0, f64::max);
        let working = self.working_cores.round();
        let conflicts = self.counters.get("aiv_vec_total_cflt_ratio").zip(self.counters.get("aiv_vec_ratio"));
        match self.bottleneck.as_str() {
            LAUNCH if !self.is_far_from_bound() => phrase!(
                "the launch is most of the time: only fusing it with a neighbour would help",
                "启动开销占主要部分：只有与相邻算子融合才能更快"
            ),
            LAUNCH => phrase!("the launch is most of the time: use fewer cores", "启动开销占主要部分：请减少核数"),
            _ if self.basis != Basis::Profile && self.share_of_bound() >= NEAR_SHARE => phrase!(
                "it runs near its bound: only a narrower dtype, or fusing it with a neighbour, would help",
                "已接近理论下限：只有改用更窄的数据类型，或与相邻算子融合才能更快"
            ),
            "SCALAR" => phrase!(
                "the scalar unit is the limit: replace loops over elements by vector instructions, and use larger tiles",
                "瓶颈在标量单元：请用矢量指令代替逐元素循环，并增大 tile"
            ),
            _ if self.is_far_from_bound() && self.leaves_cores_idle() => phrase!(
                "the work is on {working} core(s): spread it over more",
                "工作集中在 {working} 个核上：请把工作分给更多的核"
            ),
            "UNKNOWN" => phrase!(
                "the profile has no times of pipes: capture the PipeUtilization metrics",
                "该 profile 没有各流水的耗时：请采集 PipeUtilization 指标"
            ),
            _ if busiest_us < OVERLAP_SHARE * (self.duration_us - self.launch_us) => phrase!(
                "the pipes wait for each other: use two buffers, larger tiles and fewer barriers",
                "各流水互相等待：请使用双缓冲、增大 tile 并减少同步"
            ),
            "VEC" if conflicts.is_some_and(|(lost, all)| *lost > CONFLICT_SHARE * all) => phrase!(
                "the vector unit loses time to bank conflicts: shift its operands against each other",
                "矢量单元受 bank 冲突影响：请错开各操作数的地址"
            ),
            "VEC" => phrase!(
                "the vector unit is the limit: use fewer or cheaper instructions, on more elements each",
                "瓶颈在矢量单元：请减少指令、改用更快的指令，或让每条指令处理更多元素"
            ),
            "CUBE" => phrase!(
                "the cube unit is the limit: only a narrower dtype or more cores would help",
                "瓶颈在矩阵单元：只有改用更窄的数据类型或增加核数才能更快"
            ),
            "MTE1" => phrase!(
                "loads into L0 are the limit: use larger and squarer blocks in L0A and L0B",
                "瓶颈在 L1 到 L0 的搬运：请增大 L0A 和 L0B 的分块，并使其接近方形"
            ),
            "FIXPIPE" => phrase!(
                "writing the results is the limit: sum all of K in L0C, and write long rows in the narrowest dtype",
                "瓶颈在结果写出：请在 L0C 中累加完整的 K，并以最窄的数据类型按长行写出"
            ),
            "MTE2" if self.busy_us.contains_key(&Pipe::Cube) => phrase!(
                "loads into L1 are the limit: use larger blocks, keep one factor in L1, and order the blocks to reuse L2",
                "瓶颈在搬入 L1：请增大分块、让一个矩阵常驻 L1，并按复用 L2 的顺序遍历分块"
            ),
            _ if self.bytes > 0 && self.moved_bytes as f64 > WASTED_TRAFFIC * self.bytes as f64 => {
                let times = self.moved_bytes as f64 / self.bytes as f64;
                phrase!(
                    "it moves {times:.1} times the bytes that it must: keep data in the Unified Buffer between passes",
                    "搬运量是必需量的 {times:.1} 倍：请在各遍之间把数据留在 UB 中"
                )
            }
            _ => phrase!(
                "copies are the limit: move data in long runs that are aligned to 512 bytes",
                "瓶颈在数据搬运：请加长单次搬运，并按 512 字节对齐"
            ),
        }
    }
}

/// Cube cores and vector cores wait for each other, so the one that ends last may have done little.
fn pipe_times(launch: &LaunchProfile) -> BTreeMap<Pipe, f64> {
    if launch.cores.iter().all(|core| core.cube.is_none()) {
        return launch.slowest_core().map(|core| core.busy_us.clone()).unwrap_or_default();
    }
    let mut longest: BTreeMap<Pipe, f64> = BTreeMap::new();
    for (&pipe, &time) in launch.cores.iter().flat_map(|core| &core.busy_us) {
        longest.entry(pipe).and_modify(|longest| *longest = longest.max(time)).or_insert(time);
    }
    longest
}

/// Of the kind that the busiest core is. A core that is launched and only waits does not count.
fn working_cores(launch: &LaunchProfile) -> f64 {
    let load = |core: &CoreProfile| core.busy_us.values().copied().fold(0.0, f64::max);
    let Some(busiest) = launch.cores.iter().max_by(|a, b| load(a).total_cmp(&load(b))) else { return 0.0 };
    let alike = launch.cores.iter().filter(|core| core.cube.is_some() == busiest.cube.is_some());
    match load(busiest) {
        0.0 => launch.cores.len() as f64,
        most => alike.map(load).sum::<f64>() / most,
    }
}

/// The launches one after the other.
fn joined_timeline(launches: &[LaunchProfile]) -> Option<Timeline> {
    let (mut joined, mut start) = (Timeline::default(), 0.0);
    for launch in launches {
        let timeline = launch.timeline.as_ref()?;
        let moved = |span: &Span| Span { start_us: span.start_us + start, end_us: span.end_us + start, ..span.clone() };
        joined.spans.extend(timeline.spans.iter().map(moved));
        joined.truncated |= timeline.truncated;
        start += launch.duration_us;
    }
    Some(joined).filter(|joined| !joined.spans.is_empty())
}
