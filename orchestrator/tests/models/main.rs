//! The workflow with a model: the real binary against a scripted one, over loopback HTTP.

#[path = "../../../agents/tests/support/scripted.rs"]
mod scripted;
#[path = "../support/mod.rs"]
mod support;

mod adopted;
mod budgets;
#[path = "../support/by_hand.rs"]
mod by_hand;
mod cheats;
mod crew;
mod faults;
mod kills;
mod policy;
mod references;
mod roles;
mod settings;
