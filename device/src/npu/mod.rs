//! Machines with CANN: this one, or one behind ssh. Both are driven through one shell, so they share all their code.
//!
//! A [`Station`] is the connection, its [`Survey`] says what the machine has, and a [`Deployed`] operator runs on a card.

mod cards;
pub mod codes;
mod delivery;
mod deploy;
pub mod log;
mod place;
mod profiler;
mod station;
mod survey;
#[cfg(test)]
mod tests;
mod versions;

pub use self::cards::Card;
pub use self::delivery::Delivery;
pub use self::deploy::{Deployed, EXIT_REFUSED, Package, Slot};
pub use self::place::Place;
pub use self::profiler::Sampling;
pub use self::station::Station;
pub use self::survey::{Cann, Need, Npu, Problem, Survey};
