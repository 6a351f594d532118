//! Classifies 64 bytes at once. Source lines are too short for a call to `memchr` to pay off.

use wide::u8x16;

pub const WIDTH: usize = 64;

/// Each method gives one bit per byte, the lowest for the first.
pub struct Block([u8x16; 4]);

impl Block {
    /// The start of `text`, padded with NULs.
    #[inline(always)]
    pub fn load(text: &[u8]) -> Self {
        let mut padded;
        let bytes = match text.first_chunk::<WIDTH>() {
            Some(bytes) => bytes,
            None => {
                padded = [0; WIDTH];
                padded[..text.len()].copy_from_slice(text);
                &padded
            }
        };
        let (lanes, _) = bytes.as_chunks::<16>();
        Self([
            lanes[0].into(),
            lanes[1].into(),
            lanes[2].into(),
            lanes[3].into(),
        ])
    }

    #[inline]
    fn bits(&self, test: impl Fn(u8x16) -> u8x16) -> u64 {
        let [a, b, c, d] = self.0;
        let bits = |lane| u64::from(test(lane).to_bitmask());
        bits(a) | bits(b) << 16 | bits(c) << 32 | bits(d) << 48
    }

    #[inline]
    pub fn equal(&self, byte: u8) -> u64 {
        self.bits(|lane| lane.simd_eq(u8x16::splat(byte)))
    }

    #[inline]
    pub fn any_of<const N: usize>(&self, bytes: &[u8; N]) -> u64 {
        let equal = |lane: u8x16, byte| lane.simd_eq(u8x16::splat(byte));
        self.bits(|lane| {
            bytes
                .iter()
                .fold(u8x16::ZERO, |found, &byte| found | equal(lane, byte))
        })
    }

    /// Upper-case letters and `_`, along with the four signs that lie between them in ASCII.
    #[inline]
    pub fn capitals(&self) -> u64 {
        self.bits(|lane| within(lane, b'A', b'_'))
    }

    #[inline]
    pub fn up_to(&self, highest: u8) -> u64 {
        self.bits(|lane| within(lane, 0, highest))
    }

    /// In either case.
    #[inline]
    pub fn equal_letter(&self, lower: u8) -> u64 {
        self.bits(|lane| (lane | u8x16::splat(0x20)).simd_eq(u8x16::splat(lower)))
    }

    #[inline]
    pub fn letters(&self) -> u64 {
        self.bits(|lane| {
            within(lane | u8x16::splat(0x20), b'a', b'z') | lane.simd_eq(u8x16::splat(b'_'))
        })
    }

    #[inline]
    pub fn to_lowercase(&self) -> [[u8; 16]; 4] {
        let lower =
            |lane: u8x16| (lane | (within(lane, b'A', b'Z') & u8x16::splat(0x20))).to_array();
        let [a, b, c, d] = self.0;
        [lower(a), lower(b), lower(c), lower(d)]
    }

    #[inline]
    pub fn digits(&self) -> u64 {
        self.bits(|lane| within(lane, b'0', b'9'))
    }
}

#[inline]
fn within(lane: u8x16, low: u8, high: u8) -> u8x16 {
    let offset = lane - u8x16::splat(low);
    offset.min(u8x16::splat(high - low)).simd_eq(offset)
}

/// Where the first byte stands for which `bits` is set, or else the length of `text`.
#[inline]
pub fn position(text: &[u8], mut bits: impl FnMut(&Block) -> u64) -> usize {
    let mut start = 0;
    while start < text.len() {
        let found = bits(&Block::load(&text[start..]));
        if found != 0 {
            return text.len().min(start + found.trailing_zeros() as usize);
        }
        start += WIDTH;
    }
    text.len()
}
