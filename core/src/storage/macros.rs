//! Makes both kinds of storage from one list of tables.

/// Declares `$tables`, which holds a slice for each table, and the two ways to get one: `fill` a
/// `$static` that has room for them all, or `allocate` them.
macro_rules! tables {
    (
        $tables:ident<$($type:ident),*>, $static:ident<$($constant:ident),*> {
            $($table:ident: [$entry:ty; $fixed:ident or $setting:ident],)*
        }
    ) => {
        pub struct $tables<$($type: 'static),*> {
            $($table: Slots<$entry>,)*
        }

        pub(super) struct $static<$($type: 'static,)* $(const $constant: usize),*> {
            $($table: heapless::Vec<$entry, $fixed>,)*
        }

        impl<$($type,)* $(const $constant: usize),*> $static<$($type,)* $($constant),*> {
            pub const fn new() -> Self {
                Self { $($table: heapless::Vec::new(),)* }
            }

            #[inline(always)]
            pub fn fill(&'static mut self) -> $tables<$($type),*> {
                $tables { $($table: Slots::filling(&mut self.$table),)* }
            }
        }

        #[cfg(feature = "alloc")]
        impl<$($type),*> $tables<$($type),*> {
            pub(super) fn allocate(
                capacity: &super::allocated::Capacity,
                tally: &mut crate::base::tally::Tally,
            ) -> Result<Self, ConfigError> {
                Ok(Self {
                    $($table: capacity.table(super::allocated::Length::$setting, tally)?,)*
                })
            }
        }
    };
}

pub(super) use tables;
