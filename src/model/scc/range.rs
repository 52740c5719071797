//! The block of UIDs that belongs to a namespace.

use std::fmt;

use sha2::{Digest, Sha256};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UidRange {
    pub first: i64,
    pub last: i64,
}

impl UidRange {
    pub const ANNOTATION: &str = "openshift.io/sa.scc.uid-range";
    /// Its first number is the pods' `fsGroup`.
    pub const GROUPS_ANNOTATION: &str = "openshift.io/sa.scc.supplemental-groups";

    /// Reads `start/size` or `start-end`. Of several blocks, the first counts.
    pub fn parse(text: &str) -> Option<Self> {
        let block = text.split(',').next()?;
        let (first, second) = block.split_once(['/', '-'])?;
        let number = |text: &str| text.trim().parse::<u32>().ok().map(i64::from);
        let (first, second) = (number(first)?, number(second)?);
        let last = if block.contains('/') { first + second - 1 } else { second };
        (first <= last).then_some(Self { first, last })
    }

    /// The block of a namespace that asks for none. It depends on the name alone, so that runs are repeatable.
    pub fn assigned(namespace: &str) -> Self {
        const SIZE: i64 = 10_000;
        let digest = Sha256::digest(namespace);
        let first = 1_001_000_000 + i64::from(u16::from_be_bytes([digest[0], digest[1]])) * SIZE;
        Self { first, last: first + SIZE - 1 }
    }

    pub fn contains(self, uid: i64) -> bool {
        (self.first..=self.last).contains(&uid)
    }
}

impl fmt::Display for UidRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.first, self.last - self.first + 1)
    }
}
