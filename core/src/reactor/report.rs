//! How a loop ended.

/// How a loop ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Report {
    pub(crate) timed_out: bool,
    pub(crate) connections_cut: usize,
    pub(crate) bytes_cut: usize,
    #[cfg(feature = "std")]
    pub(crate) raw_sources_left: usize,
}

impl Report {
    /// Whether the shutdown's timeout ended it, with work still under way.
    pub fn timed_out(&self) -> bool {
        self.timed_out
    }

    /// How many connections lost output during the shutdown, or were reset at its end. With std
    /// that includes the raw sources that were waiting to write.
    pub fn connections_cut(&self) -> usize {
        self.connections_cut
    }

    /// How many bytes of their output were dropped, with those that the peer had not acknowledged.
    pub fn bytes_cut(&self) -> usize {
        self.bytes_cut
    }

    /// Adds connections that never reached a loop of their group.
    pub fn add_connections_cut(&mut self, connections: usize) {
        self.connections_cut += connections;
    }

    /// How many raw sources were still registered. A shutdown does not wait for them.
    #[cfg(feature = "std")]
    pub fn raw_sources_left(&self) -> usize {
        self.raw_sources_left
    }
}

/// Adds up the ends of several loops.
impl core::ops::AddAssign for Report {
    fn add_assign(&mut self, other: Self) {
        self.timed_out |= other.timed_out;
        self.connections_cut += other.connections_cut;
        self.bytes_cut += other.bytes_cut;
        #[cfg(feature = "std")]
        {
            self.raw_sources_left += other.raw_sources_left;
        }
    }
}
