//! What a handler sees must be the same on every transport, with callbacks and with futures.
//!
//! Both ends of each connection are on the loop under test, so a platform needs no outside peer.
//! To add one, implement [`rig::Platform`] in a module of its own and call `conformance!` there.

mod awaiting;
mod datagrams;
mod names;
mod parts;
mod pressure;
mod probe;
mod rig;
mod runner;
mod streams;
mod subject;

/// Makes a test of every case for one platform. Callbacks run those of futures, and the ones for
/// what only they have: offers, the input limit, `on_writability`, `on_idle`, `on_hang_up` and
/// `on_resolve`.
macro_rules! conformance {
    // A serial port has no listener or address, and no way to tell its peer of an end or a reset.
    ($platform:ty, futures over serial ports) => {
        conformance!($platform, streams:
            both_ends_send_at_once_through_small_buffers,
            both_ends_send_at_once_through_the_smallest_pool,
            bytes_that_are_left_come_again_in_front_of_the_next,
            a_full_receive_buffer_drains_on_resuming_with_no_other_event,
            a_drain_is_reported_once,
            a_peer_that_never_reads_stalls_its_writer,
        );
    };
    ($platform:ty, futures without datagrams) => {
        conformance!($platform, futures over serial ports);
        conformance!($platform, streams:
            an_accept_names_its_listener_and_its_peer,
            bytes_written_before_the_connect_ends_arrive,
            a_refused_connect_is_never_reported_as_open,
            a_second_listener_on_one_address_is_refused,
            the_end_carries_the_bytes_that_were_left,
            a_half_closed_connection_still_gets_replies,
            a_paused_connection_gets_its_input_and_its_end_on_resuming,
            close_delivers_what_is_queued,
            a_reply_and_a_close_reach_a_peer_that_is_still_sending,
            an_abort_is_an_error_at_the_peer_and_not_an_end,
            a_listener_at_its_limit_resumes_when_a_connection_closes,
            closing_a_listener_leaves_its_connections,
            slots_serve_many_connections_in_a_row,
        );
        conformance!($platform, pressure: peers_that_stop_in_a_frame_hold_up_nobody,);
        // Elsewhere the adapter can tell neither a socket's room, nor an end behind unread bytes.
        #[cfg(target_os = "linux")]
        conformance!($platform, pressure:
            an_end_behind_part_of_a_frame_needs_no_pool,
            a_reset_behind_part_of_a_frame_needs_no_pool,
            peers_that_never_read_hold_up_nobody,
        );
    };
    ($platform:ty, futures) => {
        conformance!($platform, futures without datagrams);
        conformance!($platform, datagrams:
            a_datagram_names_its_sender_and_can_be_answered,
            only_a_datagram_past_the_input_limit_is_truncated,
            a_datagram_socket_outlives_a_dead_peer,
            a_paused_datagram_socket_keeps_what_arrives,
            a_datagram_that_could_never_be_sent_is_too_large,
        );
    };
    ($platform:ty, futures with names) => {
        conformance!($platform, futures);
        conformance!($platform, names:
            a_connect_by_name_tries_each_address_and_keeps_what_was_written,
            a_connect_by_name_fails_once_as_its_last_address_did,
        );
    };
    ($platform:ty, callbacks of any stream) => {
        conformance!($platform, streams:
            writability_alternates_and_ends_writable,
            an_idle_timeout_is_never_early,
        );
    };
    ($platform:ty, callbacks of sockets) => {
        conformance!($platform, callbacks of any stream);
        conformance!($platform, streams: a_full_input_limit_with_none_taken_closes,);
        conformance!($platform, pressure: resuming_without_a_pause_offers_the_bytes_again,);
        #[cfg(target_os = "linux")]
        conformance!($platform, pressure: a_watching_pause_sees_an_end_behind_unread_input,);
    };
    ($platform:ty, over serial ports) => {
        conformance!($platform, futures over serial ports);
        conformance!($platform, callbacks of any stream);
    };
    ($platform:ty, without datagrams) => {
        conformance!($platform, futures without datagrams);
        conformance!($platform, callbacks of sockets);
    };
    ($platform:ty) => {
        conformance!($platform, futures);
        conformance!($platform, callbacks of sockets);
    };
    ($platform:ty, with names) => {
        conformance!($platform, futures with names);
        conformance!($platform, callbacks of sockets);
        conformance!($platform, names:
            a_lookup_gives_every_address_in_order_and_then_closes,
            a_name_that_is_unknown_or_malformed_only_closes,
            an_address_serves_as_a_name,
            lookups_that_are_given_up_leave_room_for_more,
        );
    };
    ($platform:ty, $module:ident: $($name:ident,)*) => {
        $(#[test] fn $name() { crate::conformance::$module::$name::<$platform>(); })*
    };
}

mod lan;
mod modem;
mod os;
mod sim;
mod smoltcp;
#[cfg(feature = "tls")]
mod tls;
mod uart;
