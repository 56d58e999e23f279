//! The world as the loop's clock, selector and transport.

use super::faults::Call;
use super::world::{
    ListenerId, LookupId, Owner, PortId, Shared, SocketId, StreamId, World, loopback_for,
};
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::network_status::NetworkStatus;
use crate::base::time::Instant;
use crate::buffering::{Sockets, WriteRoom};
use crate::connection::endpoint::Endpoint;
use crate::connection::options::SocketOptions;
use crate::connection::transport::{Medium, Open, Received, Side};
use crate::reactor::keys::{Interest, Ready};
use crate::reactor::selector::{Clock, Selected, Selection, Selector, Wait};
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;
use core::any::Any;
use core::cell::RefMut;
use core::net::{IpAddr, SocketAddr};

/// The most that fits in a UDP datagram over IPv4.
const LARGEST_DATAGRAM: usize = 65_507;

#[derive(Clone, Copy)]
enum Descriptor {
    Listener(ListenerId),
    Stream(StreamId),
    Datagrams(SocketId),
    Port(PortId),
    Lookup(LookupId),
}

pub(super) struct Platform {
    world: Shared,
    keys: Vec<Option<(Descriptor, Interest)>>,
    /// Where the next select starts, so that keys which did not fit come first.
    first_key: usize,
    /// For each kind of call: how many were made, and the failures planted for the next.
    calls: BTreeMap<Call, (u64, VecDeque<Error>)>,
    /// By key, what is left of the room that was promised since the last select.
    promises: BTreeMap<usize, usize>,
    descriptors: usize,
    pub descriptor_limit: usize,
    /// What the next select reports.
    pub network: Option<NetworkStatus>,
}

impl Platform {
    pub fn new(world: Shared) -> Self {
        Self {
            world,
            keys: Vec::new(),
            first_key: 0,
            calls: BTreeMap::new(),
            promises: BTreeMap::new(),
            descriptors: 0,
            descriptor_limit: usize::MAX,
            network: None,
        }
    }

    pub fn plant(&mut self, call: Call, error: Error) {
        self.calls.entry(call).or_default().1.push_back(error);
    }

    pub fn count(&self, call: Call) -> u64 {
        self.calls.get(&call).map_or(0, |(count, _)| *count)
    }

    pub fn has_ready_key(&self) -> bool {
        self.network.is_some()
            || (0..self.keys.len()).any(|index| self.readiness(index) != Ready::NONE)
    }

    fn world(&self) -> RefMut<'_, World> {
        self.world.borrow_mut()
    }

    fn enter(&mut self, call: Call) -> Result<(), Error> {
        let (count, failures) = self.calls.entry(call).or_default();
        *count += 1;
        failures.pop_front().map_or(Ok(()), Err)
    }

    fn descriptor(&self, key: Key) -> Descriptor {
        self.keys[key.index()].expect("the loop uses only keys that are open").0
    }

    fn check_descriptors(&self) -> Result<(), Error> {
        if self.descriptors < self.descriptor_limit { Ok(()) } else { Err(Error::Exhausted) }
    }

    fn put(&mut self, key: Key, descriptor: Descriptor) {
        self.keys.resize(self.keys.len().max(key.index() + 1), None);
        let old = self.keys[key.index()].replace((descriptor, Interest::NONE));
        assert!(old.is_none(), "the loop opens only under unused keys");
        self.descriptors += 1;
    }

    fn readiness(&self, index: usize) -> Ready {
        let Some((descriptor, interest)) = self.keys[index] else { return Ready::NONE };
        let world = self.world.borrow();
        let ready = match descriptor {
            Descriptor::Listener(id) => Ready::new(!world[id].established.is_empty(), false),
            Descriptor::Stream(id) => world.stream_readiness(id),
            Descriptor::Datagrams(id) => Ready::new(!world[id].arrived.is_empty(), true),
            Descriptor::Port(id) => world.port_readiness(id),
            Descriptor::Lookup(id) => Ready::new(world[id].answer.is_some(), false),
        };
        Ready::new(
            ready.is_readable() && interest.is_readable(),
            ready.is_writable() && interest.is_writable(),
        )
    }

    fn add_ready_keys(&mut self, selection: &mut Selection<'_>) {
        let first = core::mem::take(&mut self.first_key);
        for index in (first..self.keys.len()).chain(0..first) {
            let ready = self.readiness(index);
            if ready != Ready::NONE && !selection.add(Key::from_index(index), ready) {
                self.first_key = index;
                return;
            }
        }
    }
}

impl Clock for Platform {
    fn now(&self) -> Instant {
        self.world.borrow().now
    }
}

impl Selector for Platform {
    /// Returns after every event of the world, so that the script can answer it at that instant.
    fn select(&mut self, selection: &mut Selection<'_>) -> Result<Selected, Error> {
        let is_first = !core::mem::replace(&mut self.world().has_started, true);
        self.promises.clear();
        self.enter(Call::Select)?;
        let mut had_events = self.world().run_due();
        if let Some(status) = self.network.take() {
            selection.set_network(status);
            had_events = true;
        }
        self.add_ready_keys(selection);
        let spurious = self.world().dice.spurious_wake_up(self.keys.len());
        if let Some(index) = spurious {
            selection.add(Key::from_index(index), Ready::BOTH);
        }
        let has_events = !selection.is_empty() || selection.is_woken();
        let deadline = match selection.wait() {
            _ if is_first || had_events => return Ok(Selected::Interrupted),
            _ if has_events || spurious.is_some() => return Ok(Selected::Normally),
            Wait::Poll => return Ok(Selected::Normally),
            Wait::Until(deadline) => Some(deadline),
            Wait::Forever => None,
        };
        self.world().sleep(deadline);
        self.add_ready_keys(selection);
        Ok(if selection.is_empty() { Selected::Interrupted } else { Selected::Normally })
    }

    fn attach(&mut self, _: Key, _: &mut dyn Any) -> Result<(), Error> {
        Err(Error::Unsupported)
    }

    fn set_interest(&mut self, key: Key, from: Interest, to: Interest) -> Result<(), Error> {
        self.enter(Call::Watch)?;
        let old = self.keys[key.index()].as_mut().map(|(_, old)| core::mem::replace(old, to));
        assert_eq!(old, Some(from), "the loop knows what each key is watched for");
        Ok(())
    }

    fn detach(&mut self, key: Key) {
        match self.descriptor(key) {
            Descriptor::Listener(id) => self.world().close_listener(id),
            Descriptor::Stream(id) => self.world().close_stream(id),
            Descriptor::Datagrams(id) => self.world()[id].is_closed = true,
            Descriptor::Port(id) => self.world().close_port(id),
            Descriptor::Lookup(_) => {}
        }
        self.keys[key.index()] = None;
        self.promises.remove(&key.index());
        self.descriptors -= 1;
        self.world().run_due();
    }

    fn rebuild(&mut self) -> Result<(), Error> {
        self.keys.iter_mut().flatten().for_each(|(_, interest)| *interest = Interest::NONE);
        Ok(())
    }

    fn pause(&mut self, deadline: Instant) {
        self.world().sleep(Some(deadline));
    }
}

impl Sockets for Platform {
    fn open(&mut self, key: Key, open: Open<'_>, options: &SocketOptions) -> Result<Medium, Error> {
        self.enter(Call::Open)?;
        self.check_descriptors()?;
        let (descriptor, medium) = match open {
            Open::Listen(endpoint) => {
                let backlog = options.backlog.max(1) as usize;
                let listener = self.world().listen(endpoint, Owner::Loop, backlog)?;
                (Descriptor::Listener(listener), Medium::Listener)
            }
            Open::Connect(Endpoint::Serial(port)) => {
                (Descriptor::Port(self.world().open_port(port)?), Medium::Device)
            }
            Open::Connect(endpoint) => {
                (Descriptor::Stream(self.world().connect(endpoint, Owner::Loop)?), Medium::Socket)
            }
            Open::Resolve(name) => (Descriptor::Lookup(self.world().look_up(name)), Medium::Socket),
            Open::Bind(address) => {
                (Descriptor::Datagrams(self.world().bind(address, Owner::Loop)?), Medium::Datagrams)
            }
            _ => return Err(Error::Unsupported),
        };
        self.put(key, descriptor);
        Ok(medium)
    }

    fn accept(&mut self, listener: Key, key: Key) -> Result<Option<SocketAddr>, Error> {
        self.enter(Call::Accept)?;
        self.check_descriptors()?;
        let Descriptor::Listener(id) = self.descriptor(listener) else {
            return Err(Error::Unsupported);
        };
        let stream = self.world().accept(id).ok_or(Error::WouldBlock)?;
        self.put(key, Descriptor::Stream(stream));
        Ok(self.world()[stream.other()].address)
    }

    fn finish_connect(&mut self, key: Key) -> Result<(), Error> {
        match self.descriptor(key) {
            Descriptor::Stream(id) => self.world().finish_connect(id),
            _ => Ok(()),
        }
    }

    fn finish_lookup(&mut self, key: Key, addresses: &mut [IpAddr]) -> Result<usize, Error> {
        let Descriptor::Lookup(id) = self.descriptor(key) else { return Err(Error::Unsupported) };
        self.world().finish_lookup(id, addresses)
    }

    fn undelivered_bytes(&mut self, key: Key) -> usize {
        let Descriptor::Stream(id) = self.descriptor(key) else { return 0 };
        self.world().bytes_under_way(id)
    }

    fn read(&mut self, key: Key, buffer: &mut [u8]) -> Result<usize, Error> {
        assert!(!buffer.is_empty(), "the loop reads only with room for it");
        self.enter(Call::Read)?;
        match self.descriptor(key) {
            Descriptor::Stream(id) => self.world().read_stream(id, buffer),
            Descriptor::Port(id) => self.world().read_port(id, buffer),
            _ => Err(Error::Unsupported),
        }
    }

    fn peek(&mut self, key: Key, buffer: &mut [u8]) -> Result<usize, Error> {
        assert!(!buffer.is_empty(), "the loop peeks only with room for it");
        self.enter(Call::Peek)?;
        match self.descriptor(key) {
            Descriptor::Stream(id) => self.world().peek_stream(id, buffer),
            _ => Err(Error::Unsupported),
        }
    }

    fn write(&mut self, key: Key, bytes: &[u8]) -> Result<usize, Error> {
        assert!(!bytes.is_empty(), "the loop writes only when it has bytes");
        self.enter(Call::Write)?;
        match self.descriptor(key) {
            Descriptor::Stream(id) => {
                let promised = self.promises.remove(&key.index()).unwrap_or(0);
                let len = self.world().write_stream(id, bytes, promised)?;
                if len < promised {
                    self.promises.insert(key.index(), promised - len);
                }
                Ok(len)
            }
            Descriptor::Port(id) => self.world().write_port(id, bytes),
            _ => Err(Error::Unsupported),
        }
    }

    fn end_output(&mut self, key: Key) -> Result<(), Error> {
        let Descriptor::Stream(id) = self.descriptor(key) else { return Err(Error::Unsupported) };
        let mut world = self.world();
        let result = world.end_stream(id);
        world.run_due();
        result
    }

    fn abandon(&mut self, key: Key) {
        match self.descriptor(key) {
            Descriptor::Stream(id) => self.world().reset_stream(id),
            Descriptor::Port(id) => self.world().drop_port_output(id),
            _ => {}
        }
    }

    fn undelivered(&mut self, key: Key) -> Option<Instant> {
        let world = self.world.borrow();
        let last_arrival = match self.descriptor(key) {
            Descriptor::Stream(id) => world.last_byte_arrives(id),
            Descriptor::Port(id) => world.last_byte_leaves(id),
            _ => None,
        };
        last_arrival.filter(|&arrival| arrival > world.now)
    }

    fn set_low_water(&mut self, key: Key, bytes: usize) {
        if let Descriptor::Stream(id) = self.descriptor(key) {
            self.world().set_low_water(id, bytes);
        }
    }

    fn has_peer_ended(&mut self, key: Key) -> Result<bool, Error> {
        match self.descriptor(key) {
            Descriptor::Stream(id) => self.world().has_peer_ended(id),
            Descriptor::Port(id) => Ok(self.world().is_unplugged(id)),
            _ => Ok(false),
        }
    }

    fn write_room(&mut self, key: Key, _: usize) -> Option<WriteRoom> {
        let Descriptor::Stream(id) = self.descriptor(key) else { return None };
        let room = self.world().write_room(id);
        self.promises.insert(key.index(), room.now);
        Some(room)
    }

    fn last_delivery(&mut self, key: Key) -> Option<Instant> {
        let Descriptor::Stream(id) = self.descriptor(key) else { return None };
        self.world().last_delivery(id)
    }

    fn address(&mut self, key: Key, side: Side) -> Result<SocketAddr, Error> {
        let address = match (self.descriptor(key), side) {
            (Descriptor::Listener(id), Side::Local) => self.world()[id].place.address(),
            (Descriptor::Stream(id), Side::Local) => self.world()[id].address,
            (Descriptor::Stream(id), Side::Peer) => self.world()[id.other()].address,
            (Descriptor::Datagrams(id), Side::Local) => Some(self.world()[id].address),
            (Descriptor::Datagrams(id), Side::Toward(peer)) => {
                Some(SocketAddr::new(loopback_for(peer), self.world()[id].address.port()))
            }
            _ => None,
        };
        address.ok_or(Error::Unsupported)
    }

    fn receive_from(&mut self, key: Key, buffer: &mut [u8]) -> Result<Received, Error> {
        self.enter(Call::Read)?;
        let Descriptor::Datagrams(id) = self.descriptor(key) else {
            return Err(Error::Unsupported);
        };
        let (bytes, sender) = self.world().receive_datagram(id).ok_or(Error::WouldBlock)?;
        let len = bytes.len().min(buffer.len());
        buffer[..len].copy_from_slice(&bytes[..len]);
        Ok(Received::new(len, sender, bytes.len()))
    }

    fn send_to(
        &mut self,
        key: Key,
        bytes: &[u8],
        local: Option<IpAddr>,
        receiver: SocketAddr,
    ) -> Result<(), Error> {
        self.enter(Call::Write)?;
        let (Descriptor::Datagrams(id), None) = (self.descriptor(key), local) else {
            return Err(Error::Unsupported);
        };
        if bytes.len() > LARGEST_DATAGRAM {
            return Err(Error::TooLarge);
        }
        self.world().send_datagram(id, bytes, receiver);
        Ok(())
    }
}
