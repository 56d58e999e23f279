//! Finding the `Err` in the output of a future, whose type the executor does not know.

use super::raw::Spawned;
use crate::base::error::Error;
use core::any::Any;
use core::convert::Infallible;
#[cfg(feature = "std")]
use {alloc::boxed::Box, core::error::Error as StdError, core::fmt::Display, std::io};

/// Rules out the usual outputs at compile time, which spares them the search below.
#[inline(always)]
pub(super) fn may_be_failure<T: 'static>(output: &T) -> bool {
    size_of::<T>() > 0
        && !matches!((output as &dyn Any).downcast_ref::<Result<(), Error>>(), Some(Ok(())))
}

/// The error in `output`, if that is one of the usual results with an error of type `E`.
fn error_in<E: 'static>(output: &dyn Any) -> Option<&E> {
    fn find<T: 'static, E: 'static>(output: &dyn Any) -> Option<&E> {
        output.downcast_ref::<Result<T, E>>()?.as_ref().err()
    }

    // `timeout` and `until_shutdown` wrap a result in another.
    let inner = output.downcast_ref::<Result<Result<(), E>, Error>>();
    (inner.and_then(|outer| outer.as_ref().ok()?.as_ref().err()))
        .or_else(|| find::<(), E>(output))
        .or_else(|| find::<Infallible, E>(output))
        .or_else(|| find::<usize, E>(output))
        .or_else(|| find::<u64, E>(output))
        .or_else(|| find::<Result<(), Error>, E>(output))
}

/// The error that a future has ended with.
#[cfg(not(feature = "std"))]
pub(super) fn error_of(future: &dyn Spawned) -> Option<Error> {
    error_in(future.output()?).copied()
}

/// The error that a future has ended with.
#[cfg(feature = "std")]
pub(super) fn error_of(future: &dyn Spawned) -> Option<Error> {
    let output = future.output()?;
    let other = Error::Io(io::ErrorKind::Other);
    if let Some(error) = std_error_in(output) {
        // The loop's own error may lie under another crate's, as under hyper's.
        let mut causes = core::iter::successors(Some(error), |&it| it.source()).take(8);
        let own = causes.find_map(|cause| match cause.downcast_ref::<io::Error>() {
            Some(io) => Some(
                io.get_ref()
                    .and_then(|it| it.downcast_ref().copied())
                    .unwrap_or(Error::Io(io.kind())),
            ),
            None => cause.downcast_ref().copied(),
        });
        return own.or(Some(other));
    }
    (future.failed_as().is_some() || words_of(future).is_some()).then_some(other)
}

#[cfg(feature = "std")]
fn std_error_in(output: &dyn Any) -> Option<&(dyn StdError + 'static)> {
    #[cfg(feature = "hyper")]
    if let Some(error) = error_in::<hyper::Error>(output) {
        return Some(error);
    }
    (error_in::<Error>(output).map(|it| it as _))
        .or_else(|| error_in::<io::Error>(output).map(|it| it as _))
        .or_else(|| error_in::<Box<dyn StdError>>(output).map(|it| &**it))
        .or_else(|| error_in::<Box<dyn StdError + Send + Sync>>(output).map(|it| &**it as _))
}

/// That error's own message, if its type is known.
#[cfg(feature = "std")]
pub(super) fn words_of(future: &dyn Spawned) -> Option<&dyn Display> {
    let output = future.output()?;
    (std_error_in(output).map(|it| it as &dyn Display))
        .or_else(|| error_in::<alloc::string::String>(output).map(|it| it as _))
        .or_else(|| error_in::<&str>(output).map(|it| it as _))
}

/// The name of `T`, if `value` is the `Err` of any result at all. Stable Rust cannot ask whether a
/// type is a `Result`, so this goes by its name and its discriminant.
#[cfg(feature = "std")]
pub(super) fn name_if_err<T>(value: &T) -> Option<&'static str> {
    use core::hash::{BuildHasher, BuildHasherDefault};
    use core::{any::type_name, mem::discriminant};

    let (name, hasher) = (type_name::<T>(), BuildHasherDefault::<std::hash::DefaultHasher>::new());
    let prefix = type_name::<Result<(), ()>>().split_inclusive('<').next()?;
    let is_err = name.starts_with(prefix)
        && hasher.hash_one(discriminant(value))
            == hasher.hash_one(discriminant(&Err::<(), ()>(())));
    is_err.then_some(name)
}
