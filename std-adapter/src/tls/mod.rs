//! TLS for listeners, connects and groups, through [`rustls`]. Handlers and futures see plain bytes.
//!
//! Make a [`Tls`], give it to the [`Builder`](crate::Builder), and name it in the
//! [`Options`](crate::Options) of a listener or a connect. You choose the crypto provider.
//!
//! ```no_run
//! use ioratio_std::tls::{Tls, rustls};
//! use ioratio_std::{Builder, Options};
//! # struct Server;
//! # impl ioratio_std::Handler for Server { type State = (); type Task = (); type Timer = (); }
//!
//! # let provider = || rustls::crypto::CryptoProvider::get_default().unwrap().clone();
//! // `provider` is, for one, `rustls::crypto::aws_lc_rs::default_provider`.
//! let tls = Tls::server_from_pem("cert.pem", "key.pem", provider())?;
//! let mut event_loop = Builder::new().tls(&tls).build(Server)?;
//! event_loop.context().listen_with(([0, 0, 0, 0], 8443), &Options::new().tls(&tls))?;
//! event_loop.run()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod config;
mod connection;
mod error;
mod info;
mod layer;
mod pem;
mod session;
mod settings;
mod turns;

pub use self::config::Tls;
pub use self::info::TlsInfo;
pub use self::pem::{PemError, load_authorities, load_identity};
pub(crate) use self::settings::TlsSettings;
pub use ioratio_core::TlsProfile;
pub use rustls;
