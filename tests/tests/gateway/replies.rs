//! Finding the reply among what the line brings.

use crate::frames::*;
use crate::rig::*;
use ioratio_gateway::ReplyLength;
use ioratio_std::sim::Random;
use std::time::Duration;

const OWN_REQUEST: &[u8] = &[1, 0x41, 9];

/// A reply to a user's own function whose CRC ends in a zero, and so is right without it too.
fn reply_whose_crc_ends_in_zero() -> Vec<u8> {
    (0..=255).map(|byte| vec![1, 0x41, 2, 7, byte]).find(|it| rtu(it).ends_with(&[0])).unwrap()
}

#[test]
fn a_wrong_reply_is_dropped_and_the_timeout_runs_on() {
    let (reading, writing) = (read(1, 0, 2), write(1, 4, 5));
    let mut bad_crc = rtu(&reply(&reading));
    bad_crc[4] ^= 0x10;
    for (request, wrong) in [
        (&reading, bad_crc),
        (&reading, rtu(&reply(&read(2, 0, 2)))),
        (&reading, rtu(&[1, 0x04, 4, 0, 0, 0, 1])),
        (&reading, rtu(&[1, 0x84, 2])),
        (&reading, rtu(&reply(&read(1, 0, 3)))),
        (&reading, rtu(&reply(&reading))[..6].to_vec()),
        (&writing, rtu(&write(1, 3, 5))),
    ] {
        let mut rig = Rig::new().warmed_up();
        let [client] = rig.clients();
        client.send(&tcp(1, request));
        let sent = rig.expect_request(request).end;
        rig.say(&wrong);
        assert_eq!(rig.expect_answer(&client, 1, &exception(request, NO_RESPONSE)), sent + TIMEOUT);
        rig.round_trip_after_probe(&client, request);
    }
}

#[test]
fn a_reply_is_found_among_noise_and_across_gaps() {
    for request in [read(1, 0, 20), vec![1, 0x41, 7, 7, 7, 7, 7, 7]] {
        for noise in [vec![0], vec![1], vec![1, request[1]], Random::new(1).bytes(300)] {
            let mut rig = Rig::new();
            let [client] = rig.clients();
            // This shows that the line has no echo.
            rig.round_trip(&client, &read(1, 0, 1));
            client.send(&tcp(1, &request));
            rig.expect_request(&request);
            let frame = rtu(&reply(&request));
            let pause_ends = rig.say(&[&noise, &frame[..5]].concat()) + ms(16);
            rig.line.send_after(pause_ends - rig.sim.now(), &frame[5..]);
            rig.expect_answer(&client, 1, &reply(&request));
        }
    }
}

#[test]
fn registers_that_look_like_a_frame_are_only_data() {
    let mut rig = Rig::new();
    let ([client], request) = (rig.clients(), read(1, 0, 3));
    let message = [&[1, 0x03, 6][..], &rtu(&exception(&request, 2)), &[0]].concat();
    client.send(&tcp(1, &request));
    rig.expect_request(&request);
    rig.say(&rtu(&message));
    rig.expect_answer(&client, 1, &message);
}

#[test]
fn a_known_function_ends_by_its_length_and_an_unknown_one_by_silence() {
    let longest = [&[1, 0x64][..], &[0xAB; 252]].concat();
    for (request, message, silence) in [
        (&[1, 0x01, 0, 0, 0, 9][..], &[1, 0x01, 2, 0xFF, 1][..], Duration::ZERO),
        (&[1, 0x02, 0, 0, 0, 8], &[1, 0x02, 1, 0xFF], Duration::ZERO),
        (&[1, 0x0F, 0, 3, 0, 2, 1, 3], &[1, 0x0F, 0, 3, 0, 2], Duration::ZERO),
        (&[1, 0x10, 0, 3, 0, 1, 2, 8, 9], &[1, 0x10, 0, 3, 0, 1], Duration::ZERO),
        (&[1, 0x17, 0, 0, 0, 1, 0, 5, 0, 1, 2, 8, 9], &[1, 0x17, 2, 4, 4], Duration::ZERO),
        (&[1, 0x03, 0, 0, 0, 200], &[1, 0x83, 3], Duration::ZERO),
        (&[1, 0x64], &[1, 0xE4, 1], Duration::ZERO),
        (&[1, 0x64, 1], &[1, 0x64], LATENCY),
        (&[1, 0x2B, 0x0E, 1, 0], &[1, 0x2B, 0x0E, 1, 1, 0, 0, 1, 0, 1, b'x'], Duration::ZERO),
        (&[1, 0x2B, 0x0D, 1], &[1, 0x2B, 0x0D, 7, 7], LATENCY),
        (&[1, 0x64], &longest, LATENCY),
    ] {
        let mut rig = Rig::new().warmed_up();
        let [client] = rig.clients();
        client.send(&tcp(1, request));
        rig.expect_request(request);
        let replied = rig.say(&rtu(message));
        assert_eq!(rig.expect_answer(&client, 1, message), replied + silence, "{request:?}");
    }
}

#[test]
fn the_reply_to_every_public_function_is_exact_however_it_is_cut_or_padded() {
    let mut rig = Rig::new();
    let [client] = rig.clients();
    for (request, message) in public_exchanges(1, 0x0102, &[0xA1, 0xB2, 0, 0]) {
        for padding in [&[][..], &[0], &[0xFF], &[0, 0x5A, 0]] {
            let line = [padding, &rtu(&message), padding].concat();
            for cut in 0..line.len() {
                let answer = rig.answer_to(&client, &request, &[&line[..cut], &line[cut..]]);
                assert_eq!(answer, message, "{line:02X?} cut at {cut}");
            }
        }
    }
}

#[test]
fn a_reply_of_unknown_length_is_exact_after_a_glitch_unless_that_is_a_zero() {
    let mut rig = Rig::new();
    let ([client], message) = (rig.clients(), vec![1, 0x41, 5, 6, 7]);
    let refusal = exception(OWN_REQUEST, NO_RESPONSE);
    for (padding, due) in [
        (&[][..], &message),
        (&[0xFF], &message),
        (&[0xF8, 0], &message),
        (&[0], &refusal),
        (&[0, 0xFF], &refusal),
        (&[0, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF], &refusal),
    ] {
        let line = [&[0][..], &rtu(&message), padding].concat();
        for cut in 0..line.len() {
            let answer = rig.answer_to(&client, OWN_REQUEST, &[&line[..cut], &line[cut..]]);
            assert_eq!(answer, *due, "{line:02X?} cut at {cut}");
        }
    }
}

#[test]
fn a_gap_before_the_last_byte_of_a_crc_does_not_shorten_a_reply() {
    let mut rig = Rig::new();
    let ([client], frame) = (rig.clients(), rtu(&reply_whose_crc_ends_in_zero()));
    let answer = rig.answer_to(&client, OWN_REQUEST, &[&frame[..frame.len() - 1], &[0]]);
    assert_eq!(answer, exception(OWN_REQUEST, NO_RESPONSE));
}

#[test]
fn a_function_whose_length_is_set_is_exact_whatever_follows() {
    for reply_lengths in [&[(0x41, ReplyLength::Fixed(3))], &[(0x41, ReplyLength::Counted)]] {
        let mut rig = Rig::with_options(OPTIONS.reply_lengths(reply_lengths));
        let ([client], message) = (rig.clients(), reply_whose_crc_ends_in_zero());
        let line = [&rtu(&message)[..], &[0, 0x5A]].concat();
        assert_eq!(rig.answer_to(&client, OWN_REQUEST, &[&line]), message);
    }
}

#[test]
fn the_reply_to_a_masked_write_must_repeat_both_masks() {
    let mut rig = Rig::new();
    let ([client], request) = (rig.clients(), [1, 0x16, 0, 4, 0, 0xF2, 0, 0x25]);
    let answer = rig.answer_to(&client, &request, &[&rtu(&[1, 0x16, 0, 4, 0, 0xF2, 0, 0x26])]);
    assert_eq!(answer, exception(&request, NO_RESPONSE));
}
