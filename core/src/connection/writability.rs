//! What a handler is told about a connection's room for output.
//!
//! ```text
//!           lose             announce_loss
//! Writable ──────▶ Unwritable ────────────▶ Announced
//!     ▲                                         │
//!     └───────────────── regain ────────────────┘
//! ```
//!
//! A write happens inside a callback, and callbacks never nest, so the loss is announced later.
//! Passing through `Announced` is what makes `on_writability` alternate.

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Writability {
    #[default]
    Writable,
    Unwritable,
    Announced,
}

impl Writability {
    #[inline]
    pub fn lose(&mut self) {
        self.advance(Self::Writable, Self::Unwritable);
    }

    /// Returns whether there is a loss to announce.
    #[inline]
    pub fn announce_loss(&mut self) -> bool {
        self.advance(Self::Unwritable, Self::Announced)
    }

    /// Returns whether the handler has yet to be told.
    #[inline]
    pub fn regain(&mut self) -> bool {
        self.advance(Self::Announced, Self::Writable)
    }

    #[inline]
    fn advance(&mut self, from: Self, to: Self) -> bool {
        let applies = *self == from;
        if applies {
            *self = to;
        }
        applies
    }
}
