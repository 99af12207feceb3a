//! Independent random streams from one seed.

/// An independent seed for purpose number `index` (SplitMix64's mixer).
pub(crate) fn derive_seed(seed: u64, index: u64) -> u64 {
    let bits = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
