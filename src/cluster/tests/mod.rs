//! Tests against real API servers. Each starts one and asks it many things, since starting is what takes time.

mod bench;
mod control_plane;
mod profiles;
mod stand_ins;
