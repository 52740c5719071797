//! Tests against real API servers. Each starts one and asks it many things, since starting is what takes time.

mod control_plane;
mod profiles;
mod stand_ins;
mod test_cluster;
