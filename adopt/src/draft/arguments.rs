//! What to pass for each of a kernel's parameters.

use cannbot_spec::Spec;
use cannbot_verify::review::parse::{Class, Function, Global, Node, Variable};

use super::code::{Code, Launch, Slot, plain};
use super::host::{Host, Name, Piece};
use super::quantity::{Quantities, counts_cores};
use super::slice::{Slice, one_line};
use super::tensors::{self, Direction, Pointer, is_service, is_tiling, is_workspace};
use crate::words;

/// What CANN reserves at the start of a workspace, and as much again for the kernel.
const GUESSED_WORKSPACE: &str = "32 << 20";

/// One line of a binding.
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) value: Option<String>,
    pub(super) remark: String,
}

#[derive(Default)]
pub(super) struct Arguments<'a> {
    pub(super) units: Vec<&'a str>,
    pub(super) setup: Vec<String>,
    /// A struct's type and its fields, where no host fills it.
    pub(super) tiling: Option<(String, Vec<Entry>)>,
    pub(super) blocks: Option<String>,
    pub(super) entries: Vec<Entry>,
    pub(super) cleared: Vec<String>,
}

pub(super) struct Reader<'h, 'a> {
    pub(super) code: &'a Code<'a>,
    pub(super) spec: &'a Spec,
    pub(super) quantities: &'a Quantities<'a>,
    pub(super) kernel: &'a Function<'a>,
    pub(super) template_arguments: &'h [(&'a str, Option<String>)],
    pub(super) launch: Option<(&'h Launch<'a>, &'h Host<'a>)>,
}

impl<'h, 'a> Reader<'h, 'a> {
    pub(super) fn read(&self, mut slice: Option<Slice<'h, 'a>>) -> Arguments<'a> {
        let slots = Vec::from_iter(self.kernel.parameters.iter().map(|&parameter| Slot::of_parameter(parameter)));
        let pointer = |(index, &slot)| Pointer { index, slot, direction: self.direction(index) };
        let pointers = slots.iter().enumerate().filter(|(_, slot)| slot.is_pointer && !is_service(**slot)).map(pointer);
        let matches = tensors::assign(self.spec, &pointers.collect::<Vec<_>>());

        let mut found = Arguments::default();
        for (index, &slot) in slots.iter().enumerate() {
            let mut remark = String::new();
            let value = if let Some(own) = matches.iter().find(|own| own.index == index) {
                let is_output = self.spec.outputs.iter().any(|output| output.name == own.tensor.name);
                let is_cleared =
                    is_output && own.tensor.overwrites.is_none() && self.call_on(index, "aclrtMemset").is_some();
                found.cleared.extend(is_cleared.then(|| own.tensor.name.clone()));
                remark.extend((!own.is_by_name).then_some("by its place"));
                Some(format!("gm.{}", own.tensor.name))
            } else if slot.is_pointer && !is_service(slot) && matches.is_empty() {
                None
            } else {
                let from_host = slice.as_mut().and_then(|slice| self.as_host_passes(slice, index, slot));
                from_host.or_else(|| self.by_name(slot, &mut found, &mut remark))
            };
            let value =
                value.map(|value| if slot.is_pointer && value != "nullptr" { self.cast(slot) + &value } else { value });
            if value.is_none() {
                remark = format!(
                    "{}{}",
                    slot.type_name,
                    if slot.is_pointer && slot.type_name != "GM_ADDR" { "*" } else { "" }
                );
            }
            let name = if slot.name.is_empty() { format!("argument{}", index + 1) } else { slot.name.to_owned() };
            found.entries.push(Entry { name, value, remark });
        }
        let blocks = self.launch.zip(slice.as_mut());
        let blocks = blocks.and_then(|((launch, _), slice)| slice.take(Piece { node: launch.blocks, frame: Some(0) }));
        found.blocks = blocks.or(found.blocks).or_else(|| self.blocks_by_name());
        if let Some(slice) = slice {
            found.setup.splice(0..0, slice.setup());
            found.units.extend(slice.units);
        }
        found
    }

    fn passed(&self, index: usize) -> Option<(Piece<'a>, &'h Host<'a>)> {
        let (launch, host) = self.launch?;
        Some((Piece { node: *launch.site.arguments.get(index)?, frame: Some(0) }, host))
    }

    fn call_on(&self, index: usize, start: &'static str) -> Option<Vec<Piece<'a>>> {
        self.passed(index).and_then(|(passed, host)| host.runtime_call(start, 0, passed))
    }

    fn direction(&self, index: usize) -> Option<Direction> {
        let (passed, host) = self.passed(index)?;
        let fetched = host.runtime_call("aclrtMemcpy", 2, passed).map(|_| Direction::Out);
        fetched.or(self.call_on(index, "aclrtMemcpy").map(|_| Direction::In))
    }

    fn as_host_passes(&self, slice: &mut Slice<'h, 'a>, index: usize, slot: Slot<'a>) -> Option<String> {
        let ((passed, host), (launch, _)) = (self.passed(index)?, self.launch?);
        if !slot.is_pointer {
            let is_literal = host.name(passed).is_none() && slot.is_number();
            let quantity = is_literal.then(|| self.quantities.named(slot.name, Some(host.constant(passed)?))).flatten();
            let value = one_line(&quantity.or_else(|| slice.take(passed))?);
            let is_by_address =
                launch.is_generated && !slot.is_number() && self.code.index.class(last_name(slot.type_name)).is_some();
            return Some(if is_by_address { format!("*({value})") } else { value });
        } else if ["nullptr", "NULL", "0"].contains(&passed.node.text()) {
            return Some("nullptr".to_owned());
        }
        let copied = self.call_on(index, "aclrtMemcpy");
        if let Some([_, _, source, bytes, ..]) = copied.as_deref().filter(|_| !is_workspace(slot)) {
            return Some(one_line(&format!("copy({}, {})", slice.take(*source)?, slice.take(*bytes)?)));
        } else if is_tiling(slot) {
            let is_struct = |own: Slot<'_>| !own.is_pointer && plain(own.type_name).contains("tiling");
            let local = host.locals.iter().rposition(|local| is_struct(local.slot))?;
            return Some(format!("copy({})", slice.take_variable(Name::Local(local))?));
        }
        let is_filled = copied.is_some() || self.call_on(index, "aclrtMemset").is_some();
        let bytes = one_line(&slice.take(*self.call_on(index, "aclrtMalloc")?.get(1)?)?);
        Some(format!("{}({bytes})", if is_filled { "zeros" } else { "scratch" }))
    }

    /// Where the host does not tell.
    fn by_name(&self, slot: Slot<'a>, found: &mut Arguments<'a>, remark: &mut String) -> Option<String> {
        let is_used = words(self.kernel.body.text()).any(|word| word == slot.name);
        if slot.is_number() {
            return self.quantities.named(slot.name, None).or((!is_used).then(|| "0".to_owned()));
        } else if is_workspace(slot) {
            remark.push_str("a guess");
            return Some(format!("scratch({GUESSED_WORKSPACE})"));
        } else if slot.is_pointer && !is_used {
            return Some("nullptr".to_owned());
        }
        let is_free = found.tiling.is_none() && found.setup.is_empty();
        let (type_name, class) = self.struct_of(slot).filter(|_| is_free)?;
        let members = Vec::from_iter(class.members.iter().map(|&member| (Slot::of_variable(member), member)));
        found.blocks =
            members.iter().find(|(own, _)| counts_cores(own.name)).map(|(own, _)| format!("tiling.{}", own.name));
        match self.tiling_function(class.name) {
            Some((function, setup)) => {
                found.units.push(self.code.unit_of(function.node));
                found.setup = setup.into_iter().map(|line| line.replace("TYPE", &type_name)).collect();
            }
            None => {
                let entry = |(own, member): &(Slot<'_>, Variable<'_>)| {
                    let preset =
                        member.initializer.map(Node::text).filter(|text| text.contains(|c| ('1'..='9').contains(&c)));
                    let value = self.number_named(own.name).filter(|_| own.is_number()).or(preset.map(str::to_owned));
                    let remark = if value.is_none() { own.type_name.to_owned() } else { String::new() };
                    Entry { name: own.name.to_owned(), value, remark }
                };
                found.tiling = Some((type_name, members.iter().map(entry).collect()));
            }
        }
        Some(if slot.is_pointer { "copy(tiling)" } else { "tiling" }.to_owned())
    }

    fn number_named(&self, name: &str) -> Option<String> {
        self.quantities.named(name, None).or_else(|| counts_cores(name).then(|| "chip.cores".to_owned()))
    }

    /// The struct that a parameter is, or that the kernel reads through it.
    fn struct_of(&self, slot: Slot<'a>) -> Option<(String, &'a Class<'a>)> {
        let class = |text: &str| Some((text.to_owned(), self.code.index.class(last_name(text))?));
        let mut mentioned =
            self.kernel.body.descendants().filter(|node| node.kind().ends_with("identifier")).map(Node::text);
        class(slot.type_name).or_else(|| {
            let is_tiling_type = |text: &&str| is_tiling(slot) && plain(text).contains("tiling");
            let declared = self.code.index.classes.iter().map(|class| class.name);
            (mentioned.by_ref().chain(declared)).filter(is_tiling_type).find_map(class)
        })
    }

    /// A host function that gives or fills the struct from sizes whose names tell them, and the lines that call it.
    fn tiling_function(&self, class: &str) -> Option<(&'a Function<'a>, Vec<String>)> {
        self.code.host_functions().filter(|function| function.class.is_none()).find_map(|function| {
            let argument = |&parameter: &Node<'a>| match Slot::of_parameter(parameter) {
                slot if last_name(slot.type_name) == class => {
                    Some(if slot.is_pointer { "&tiling" } else { "tiling" }.to_owned())
                }
                slot => self.number_named(slot.name),
            };
            let arguments = function.parameters.iter().map(argument).collect::<Option<Vec<_>>>()?;
            let generic = if function.template_parameters.is_empty() { "" } else { "<T>" };
            let space = if function.namespace.is_empty() { String::new() } else { format!("{}::", function.namespace) };
            let call = format!("{space}{}{generic}({})", function.name, arguments.join(", "));
            let gives = function.node.field("type").is_some_and(|result| result.name() == class);
            let fills = arguments.iter().any(|argument| argument.trim_start_matches('&') == "tiling");
            match (gives, fills) {
                (_, true) => Some((function, vec!["TYPE tiling = {};".to_owned(), format!("{call};")])),
                (true, _) => Some((function, vec![format!("TYPE tiling = {call};")])),
                _ => None,
            }
        })
    }

    fn blocks_by_name(&self) -> Option<String> {
        let is_constant = |word: &&str| {
            matches!(self.code.index.global(word), Some(Global::Variable(_)))
                || self.code.program.macro_value(word).is_some()
        };
        let constant = self.code.program.words().filter(|word| counts_cores(word)).find(is_constant);
        let is_shared =
            self.code.program.words().any(|word| ["GetBlockIdx", "block_idx", "get_block_idx"].contains(&word));
        constant.map(str::to_owned).or((!is_shared).then(|| "1".to_owned()))
    }

    /// What makes a byte pointer one of the parameter's type.
    fn cast(&self, slot: Slot<'a>) -> String {
        let given = self.template_arguments.iter().find(|(name, _)| *name == slot.type_name);
        match given.and_then(|(_, value)| value.as_deref()).unwrap_or(slot.type_name) {
            "GM_ADDR" | "uint8_t" | "void" => String::new(),
            pointee => format!("({pointee}*)"),
        }
    }
}

fn last_name(type_name: &str) -> &str {
    words(type_name).last().unwrap_or_default()
}
