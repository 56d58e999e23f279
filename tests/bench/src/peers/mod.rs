//! The peers, one file each, and how to start them.

mod calloop;
mod foreign;
pub mod futures;
mod glommio;
mod ioratio;
mod raw;
pub mod stream;
mod tokio;

use std::process::Command;

use anyhow::{Result, bail};

use crate::contract::Role::*;
use crate::contract::{Job, Role};

/// The peer that stands for the bare limit. It is never counted as the best peer.
pub const LIMIT: &str = "raw";

pub const PEERS: &[Peer] = &[
    Peer::new(LIMIT, &[Echo, Busy, Share, Local, Submit, Timers, Lateness], raw::play),
    Peer::new(
        "tokio",
        &[
            Echo, Axum, Tls, Relay, Busy, BusyAxum, Hop, Parts, Local, Futures, Submit, Timers,
            Lateness,
        ],
        tokio::play,
    ),
    Peer::new("tokio-eager", &[Busy, BusyAxum, Hop, Parts], tokio::play_eager),
    Peer::new("tokio-lifo", &[Busy, BusyAxum, Hop, Parts], tokio::play_lifo),
    Peer::new("glommio", &[Busy, Share, Hop, Parts], glommio::play),
    Peer {
        // Adding a source scans all the others, so a million timers take ten minutes to set up.
        largest_size: 100_000,
        ..Peer::new("calloop", &[Echo, Busy, Local, Submit, Timers, Lateness], calloop::play)
    },
    Peer {
        build: foreign::build_libuv,
        command: foreign::libuv,
        ..Peer::new("libuv", &[Echo, Busy, Submit, Timers, Lateness], not_linked)
    },
    Peer {
        build: foreign::build_netty,
        command: foreign::netty,
        on_jvm: true,
        ..Peer::new("netty", &[Echo, Busy, Share, Local, Submit, Timers, Lateness], not_linked)
    },
    Peer::new(
        "ioratio",
        &[
            Echo, Axum, Tls, Relay, Busy, BusyAxum, Hop, Parts, Share, Local, Futures, Submit,
            Timers, Lateness,
        ],
        ioratio::play,
    ),
    Peer::new("ioratio-async", &[Echo], ioratio::play_async),
    Peer::new("ioratio-portable", &[Echo], ioratio::play_portable),
];

pub enum Availability {
    Ready,
    /// What to install.
    Missing(&'static str),
}

pub struct Peer {
    pub name: &'static str,
    pub roles: &'static [Role],
    /// Plays a role in the child process.
    pub play: fn(Job) -> Result<()>,
    /// Builds whatever `command` needs, once, before anything is measured.
    pub build: fn() -> Result<Availability>,
    /// The child process. By default it is this program again, which calls `play`.
    pub command: fn(&Peer, Job) -> Result<Command>,
    /// Jobs of a larger size are left out.
    pub largest_size: usize,
    /// Whether it needs a long warm-up, and is asked for its memory.
    pub on_jvm: bool,
}

impl Peer {
    const fn new(name: &'static str, roles: &'static [Role], play: fn(Job) -> Result<()>) -> Self {
        Self {
            name,
            roles,
            play,
            build: || Ok(Availability::Ready),
            command: linked,
            largest_size: usize::MAX,
            on_jvm: false,
        }
    }
}

fn linked(peer: &Peer, job: Job) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["play", peer.name]).args(job.arguments());
    Ok(command)
}

fn not_linked(_: Job) -> Result<()> {
    bail!("this peer is a program of its own")
}
