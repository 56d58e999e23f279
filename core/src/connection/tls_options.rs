//! How [`Options`](crate::Options) say which TLS a connection is to speak.

/// The most that DNS allows, with a dot at the end.
const LONGEST_NAME: usize = 254;

/// Stands for a TLS configuration in [`Options`](crate::Options), which are `Copy` and cannot hold
/// one. A reference to an `ioratio_std::tls::Tls` converts into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TlsProfile(u64);

impl TlsProfile {
    /// For a port, which numbers its configurations.
    pub const fn from_number(number: u64) -> Self {
        Self(number)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TlsOptions {
    pub profile: Option<TlsProfile>,
    name: [u8; LONGEST_NAME],
    name_len: Option<u8>,
}

impl TlsOptions {
    pub const NONE: Self = Self { profile: None, name: [0; LONGEST_NAME], name_len: None };

    /// One that is too long is kept as empty, so that it fails and is never cut to another name.
    pub const fn set_name(&mut self, name: &str) {
        let name = if name.len() <= LONGEST_NAME { name.as_bytes() } else { &[] };
        (self.name, self.name_len) = ([0; LONGEST_NAME], Some(name.len() as u8));
        self.name.split_at_mut(name.len()).0.copy_from_slice(name);
    }

    pub fn name(&self) -> Option<&[u8]> {
        self.name_len.map(|len| &self.name[..len.into()])
    }
}

impl core::fmt::Debug for TlsOptions {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let name = self.name_len.map(|len| str::from_utf8(&self.name[..len.into()]));
        f.debug_struct("Tls").field("profile", &self.profile).field("name", &name).finish()
    }
}
