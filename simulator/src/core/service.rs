//! What the high-level `Matmul` needs beyond the basic API: marks that order pipes without taking an event id, and
//! requests from a vector core to the cube core of its block.

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::INVALID_ARGUMENT;

use super::Core;
use super::pipes::pipe_from_code;
use crate::abi::Args;
use crate::launch::Team;
use crate::launch::mail::{Channel, Request, Token};
use crate::memory::space::Space;
use crate::trouble::{Outcome, trouble, unsupported};

const MAX_MARK: usize = 255;
/// Their answers depend on how many vector cores a block has.
const ASK_FOR_PLACE: [&str; 3] = ["block_idx", "GetSubBlockIdx", "GetSubBlockNum"];

/// The point that a pipe had reached when each mark was last set.
#[derive(Default)]
pub(super) struct Marks(Vec<Option<Token>>);

impl Core {
    pub(super) fn service_call(&mut self, args: &mut Args<'_>) -> Option<Outcome<i64>> {
        let outcome = match self.name {
            "SetMark" | "WaitMark" => self.mark(args),
            "InferCores" => self.infer_cores(Team { cubes: args.integer() as usize, vectors: args.integer() as usize }),
            "FreeL1" => Ok(self.first_free_byte(Space::L1)),
            "AskMatmul" => Ok(self.ask(args)),
            "ServeMatmul" => self.serve(args),
            "AnswerMatmul" => Ok(self.answer(args)),
            "WaitMatmul" => {
                let (cube, lane) = (self.vector_cores() + self.place().0, self.place().1);
                self.receive(&[(Channel::Answer(lane, args.integer() as usize), cube..cube + 1)]).map(|()| 0)
            }
            _ => return None,
        };
        Some(outcome.map(|answer| answer as i64))
    }

    fn mark(&mut self, args: &mut Args<'_>) -> Outcome<usize> {
        let pipe = pipe_from_code(args.integer()).unwrap_or(Pipe::Scalar);
        let index = args.within("mark", 0..=MAX_MARK)?;
        self.marks.0.resize(self.marks.0.len().max(index + 1), None);
        if self.name == "SetMark" {
            self.marks.0[index] = Some(self.release(pipe));
        } else if let Some(token) = self.marks.0[index].take() {
            self.acquire(pipe, &token);
        }
        Ok(0)
    }

    /// Gives a kernel that does not name its cores those that its `Matmul` needs. Returns a block's vector cores.
    fn infer_cores(&mut self, needed: Team) -> Outcome<usize> {
        if !self.knows_team && needed.vectors > 0 && ASK_FOR_PLACE.iter().any(|call| self.sites.has_call(call)) {
            return Err(unsupported(
                "asking for a core's place in its block before `REGIST_MATMUL_OBJ`, without `__mix__`",
            ));
        }
        self.join(if self.knows_team { self.team } else { needed });
        let (message, help) = if self.team.cubes == 0 {
            ("`Matmul` needs a cube core, and the kernel has none", "declare the kernel `__cube__` or `__mix__(1, 2)`")
        } else if needed.vectors > 0 && self.team.vectors == 0 {
            let help = "define `ASCENDC_CUBE_ONLY` before including matmul_intf.h";
            ("this `Matmul` is driven by vector cores, and the kernel has none", help)
        } else {
            return Ok(self.team.vectors);
        };
        Err(trouble(&INVALID_ARGUMENT, message, help).fatal())
    }

    fn ask(&mut self, args: &mut Args<'_>) -> usize {
        let (address, length) = (args.address(), args.integer() as usize);
        // SAFETY: the header passes a request of its own, and its size.
        let bytes = unsafe { std::slice::from_raw_parts(address as *const u8, length) }.to_vec();
        let request = Request { bytes, stack: self.sites.stack(self.site) };
        self.launch.mail().requests.entry(self.id).or_default().push_back(request);
        self.send(Channel::Request, Pipe::Mte3);
        0
    }

    /// The vector cores of this block that a mask has bits for, each after its lane.
    fn lanes(&self, mask: i64) -> Vec<(usize, usize)> {
        let first = self.place().0 * self.team.vectors;
        (0..self.team.vectors).filter(|lane| mask >> lane & 1 == 1).map(|lane| (lane, first + lane)).collect()
    }

    /// Waits for the next request and returns its lane. What follows is reported at the line that made the request.
    fn serve(&mut self, args: &mut Args<'_>) -> Outcome<usize> {
        let (address, mut lanes, preferred) = (args.address(), self.lanes(args.integer()), args.integer() as usize);
        lanes.sort_by_key(|(lane, _)| *lane != preferred);
        let senders: Vec<_> = lanes.iter().map(|&(_, core)| (Channel::Request, core..core + 1)).collect();
        let (lane, core) = lanes[self.receive_any(&senders)?];
        let request = self.launch.mail().requests.entry(core).or_default().pop_front();
        let Request { bytes, stack } = request.expect("each letter has its request");
        // SAFETY: the header passes room for a request, and all requests are of one type.
        unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) };
        self.sites.stand_in_for(stack);
        Ok(lane)
    }

    fn answer(&mut self, args: &mut Args<'_>) -> usize {
        let (lanes, object) = (self.lanes(args.integer()), args.integer() as usize);
        lanes.into_iter().for_each(|(lane, _)| self.send(Channel::Answer(lane, object), Pipe::Fixpipe));
        0
    }
}
