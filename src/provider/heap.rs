//! How much memory a server may fill between two collections of garbage, which are much of its work.
//!
//! Few collections cost fresh pages, and the first touch of a page is dear on a virtual machine. So a heap does best if it
//! grows at once to a size that fits the stack, and stays there.

const MIB: usize = 1 << 20;
const LARGEST: usize = 3072 * MIB;
/// An estimate of three times what an API server keeps: when it is empty, and for each byte of large CRDs.
const EMPTY: usize = 600 * MIB;
const FOR_EACH_BYTE: usize = 400;

/// The variables for a Go program. `stack_bytes` is for an API server that will be sent no more than that.
/// The limit is soft: a server that needs more gets it, and collects more often.
pub fn settings(stack_bytes: Option<usize>) -> [(&'static str, String); 3] {
    let (growth, limit) = match stack_bytes.map(|bytes| EMPTY + FOR_EACH_BYTE * bytes) {
        Some(limit) if limit < LARGEST => (1000, limit),
        _ => (200, LARGEST),
    };
    // Pages that it gives back stay mapped until the kernel needs them.
    [("GOGC", growth.to_string()), ("GOMEMLIMIT", limit.to_string()), ("GODEBUG", "madvdontneed=0".into())]
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::small(Some(MIB), "1000", 1000 * MIB)]
    #[case::huge(Some(100 * MIB), "200", LARGEST)]
    #[case::unknown(None, "200", LARGEST)]
    fn a_heap_grows_freely_only_up_to_what_the_stack_needs(
        #[case] bytes: Option<usize>,
        #[case] growth: &str,
        #[case] limit: usize,
    ) {
        assert_eq!(settings(bytes)[..2], [("GOGC", growth.into()), ("GOMEMLIMIT", limit.to_string())]);
    }
}
