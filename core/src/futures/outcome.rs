//! Finding the `Err` in the output of a future, which can be of any type.

use crate::base::error::Error;
use core::any::Any;
use core::convert::Infallible;
#[cfg(feature = "std")]
use {alloc::boxed::Box, core::error::Error as StdError, core::fmt::Display, std::io};

/// How a future has failed.
#[derive(Clone, Copy)]
pub(super) struct Failed<'a> {
    pub error: Error,
    #[cfg_attr(not(feature = "std"), expect(dead_code, reason = "only std reports in words"))]
    pub words: Words<'a>,
}

/// What a report can say of a failure, besides the loop's own name for it.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "std"), expect(dead_code, reason = "only std reports in words"))]
pub(super) enum Words<'a> {
    None,
    Message(&'a dyn core::fmt::Display),
    /// The name of a result whose error is of an unknown type.
    TypeName(&'static str),
}

impl<'a> Failed<'a> {
    pub fn of(error: Error) -> Self {
        Self { error, words: Words::None }
    }

    /// The type is known here, so the compiler leaves only the search that can succeed.
    #[cfg(not(feature = "std"))]
    pub fn find_in<T: 'static>(output: &'a T) -> Option<Self> {
        error_in(output).copied().map(Self::of)
    }

    /// The type is known here, so the compiler leaves only the search that can succeed.
    #[cfg(feature = "std")]
    pub fn find_in<T: 'static>(output: &'a T) -> Option<Self> {
        let other = Error::Io(io::ErrorKind::Other);
        if let Some(error) = std_error_in(output) {
            let own = own_error_under(error).unwrap_or(other);
            return Some(Self { error: own, words: Words::Message(error) });
        }
        let text = (error_in::<alloc::string::String>(output).map(|it| it as &dyn Display))
            .or_else(|| error_in::<&str>(output).map(|it| it as _));
        let words = text.map(Words::Message).or_else(|| name_if_err(output).map(Words::TypeName));
        Some(Self { error: other, words: words? })
    }
}

/// The error in `output`, if that is one of the usual results with an error of type `E`.
#[inline(always)]
fn error_in<E: 'static>(output: &dyn Any) -> Option<&E> {
    #[inline(always)]
    fn find<T: 'static, E: 'static>(output: &dyn Any) -> Option<&E> {
        output.downcast_ref::<Result<T, E>>()?.as_ref().err()
    }

    // `timeout` and `until_shutdown` wrap a result in another.
    let inner = output.downcast_ref::<Result<Result<(), E>, Error>>();
    (inner.and_then(|outer| outer.as_ref().ok()?.as_ref().err()))
        .or(find::<(), E>(output))
        .or(find::<Infallible, E>(output))
        .or(find::<usize, E>(output))
        .or(find::<u64, E>(output))
        .or(find::<Result<(), Error>, E>(output))
}

#[cfg(feature = "std")]
#[inline(always)]
fn std_error_in(output: &dyn Any) -> Option<&(dyn StdError + 'static)> {
    #[cfg(feature = "hyper")]
    if let Some(error) = error_in::<hyper::Error>(output) {
        return Some(error);
    }
    (error_in::<Error>(output).map(|it| it as _))
        .or(error_in::<io::Error>(output).map(|it| it as _))
        .or(error_in::<Box<dyn StdError>>(output).map(|it| &**it))
        .or(error_in::<Box<dyn StdError + Send + Sync>>(output).map(|it| &**it as _))
}

/// The loop's own error may lie under another crate's, as under hyper's.
#[cfg(feature = "std")]
fn own_error_under(error: &(dyn StdError + 'static)) -> Option<Error> {
    let mut causes = core::iter::successors(Some(error), |&it| it.source()).take(8);
    causes.find_map(|cause| {
        let Some(io) = cause.downcast_ref::<io::Error>() else {
            return cause.downcast_ref().copied();
        };
        io.get_ref().and_then(|it| it.downcast_ref().copied()).or(Some(Error::Io(io.kind())))
    })
}

/// The name of `T`, if `value` is the `Err` of any result at all. Stable Rust cannot ask whether a
/// type is a `Result`, so this goes by its name and its discriminant.
#[cfg(feature = "std")]
fn name_if_err<T>(value: &T) -> Option<&'static str> {
    use core::hash::{BuildHasher, BuildHasherDefault};
    use core::{any::type_name, mem::discriminant};

    let (name, hasher) = (type_name::<T>(), BuildHasherDefault::<std::hash::DefaultHasher>::new());
    let prefix = type_name::<Result<(), ()>>().strip_suffix("(), ()>")?;
    let is_err = name.starts_with(prefix)
        && hasher.hash_one(discriminant(value))
            == hasher.hash_one(discriminant(&Err::<(), ()>(())));
    is_err.then_some(name)
}
