//! Which part of a composed handler something belongs to.

use super::error::Refused;
use core::convert::Infallible;

/// A tuple has at most six parts, so each level of nesting takes one digit of three bits.
const DIGIT_BITS: u32 = 3;
pub(crate) const DEEPEST_NESTING: u32 = 5;

/// The way from a loop's handler down to one part: a digit for each tuple on the way, the outermost
/// first, and zeros behind. So the paths inside a part are the numbers from its own to its
/// `end`, and parts come in the order in which they were written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartPath(u16);

impl PartPath {
    /// The loop's handler as a whole.
    pub const ROOT: Self = Self(0);

    /// The path of this one's part number `index`.
    #[inline]
    pub const fn child(self, index: usize) -> Self {
        Self(self.0 + (index as u16 + 1) * (self.span() >> DIGIT_BITS))
    }

    /// Whether `other` is this part, or is inside it.
    #[inline]
    pub(crate) fn contains(self, other: Self) -> bool {
        self <= other && other < self.end()
    }

    /// The first path that is neither inside this part nor before it.
    #[inline]
    pub(crate) const fn end(self) -> Self {
        Self(self.0 + self.span())
    }

    pub(crate) const fn to_bits(self) -> u32 {
        self.0 as u32
    }

    pub(crate) const fn from_bits(bits: u32) -> Self {
        Self(bits as u16)
    }

    #[inline]
    const fn span(self) -> u16 {
        // The lowest bit of the last digit that is not zero.
        let bits = self.0 | 1 << (DEEPEST_NESTING * DIGIT_BITS);
        let lowest = bits & bits.wrapping_neg();
        (lowest | lowest >> 1 | lowest >> 2) & 0o111_111
    }
}

/// Who a callback is for, and who is running. Tuples go by this when a callback carries no state,
/// task or timer that would say so.
#[derive(Clone, Copy, Default)]
pub(crate) struct Routing {
    addressee: PartPath,
    /// The first inside that which has yet to be called.
    from: PartPath,
    /// The innermost part that the last callback reached. A failure is reported to it.
    pub running: PartPath,
}

impl Routing {
    /// For `part`, and all that is inside it.
    #[inline]
    pub fn to(part: PartPath) -> Self {
        Self { addressee: part, from: part, running: PartPath::ROOT }
    }

    /// For the same parts, but only those behind the one that is running.
    pub fn rest(self) -> Option<Self> {
        let from = self.running.end().max(self.from);
        let has_more = self.running != PartPath::ROOT && from < self.addressee.end();
        has_more.then_some(Self { from, running: PartPath::ROOT, ..self })
    }

    #[inline]
    pub fn includes(&self, part: PartPath) -> bool {
        part < self.addressee.end() && self.from < part.end()
    }
}

/// A sum type whose variant number `N` holds a value of one part. Sealed.
pub trait Variant<const N: usize>: sealed::Sealed + Sized {
    /// What that variant holds.
    type Value;

    #[doc(hidden)]
    fn wrap(value: Self::Value) -> Self;

    #[doc(hidden)]
    fn unwrap(self) -> Result<Self::Value, Self>;
}

mod sealed {
    pub trait Sealed {}
}

/// The state, task or timer of a tuple of handlers: that of one of its parts.
///
/// Handlers never see it. It is for code that holds the whole loop, such as a test that submits a
/// task to one part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OneOf<A, B, C = Infallible, D = Infallible, E = Infallible, F = Infallible> {
    /// Of part 0.
    Part0(A),
    /// Of part 1.
    Part1(B),
    /// Of part 2.
    Part2(C),
    /// Of part 3.
    Part3(D),
    /// Of part 4.
    Part4(E),
    /// Of part 5.
    Part5(F),
}

impl<A, B, C, D, E, F> sealed::Sealed for OneOf<A, B, C, D, E, F> {}

macro_rules! variants {
    ($($index:literal $variant:ident $value:ident,)*) => {$(
        impl<A, B, C, D, E, F> Variant<$index> for OneOf<A, B, C, D, E, F> {
            type Value = $value;

            #[inline(always)]
            fn wrap(value: $value) -> Self {
                Self::$variant(value)
            }

            #[inline(always)]
            fn unwrap(self) -> Result<$value, Self> {
                match self {
                    Self::$variant(value) => Ok(value),
                    other => Err(other),
                }
            }
        }
    )*};
}

variants!(0 Part0 A, 1 Part1 B, 2 Part2 C, 3 Part3 D, 4 Part4 E, 5 Part5 F,);

/// Runs `offer` with a part's value wrapped up, and unwraps it again if it is handed back.
#[inline(always)]
pub(crate) fn offer_wrapped<Whole: Variant<N>, const N: usize, R>(
    value: Whole::Value,
    offer: impl FnOnce(Whole) -> Result<R, Refused<Whole>>,
) -> Result<R, Refused<Whole::Value>> {
    offer(Whole::wrap(value)).map_err(|refused| {
        let reason = refused.reason();
        let Ok(value) = refused.into_inner().unwrap() else {
            unreachable!("what is handed back is what was offered")
        };
        Refused::new(value, reason)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_contains_what_is_inside_it_and_none_of_its_neighbours() {
        let mut part = PartPath::ROOT;
        for index in [0, 5, 1, 3, 3] {
            let child = part.child(index);
            assert!(part.contains(child) && PartPath::ROOT.contains(child));
            assert!(child.contains(child) && !child.contains(part));
            for other in (0..6).filter(|&other| other != index).map(|other| part.child(other)) {
                assert!(!child.contains(other) && !other.contains(child));
            }
            part = child;
        }
    }
}
