//! Our Zstd decoder gives what libzstd does, or nothing, wherever it stops on the way.
#![no_main]

use pagehop_codec::zstd::{Decoder, Kernels, SLACK};

/// A few blocks.
const MAX_LEN: usize = 400 << 10;

/// The content, if the decoder takes the frame. Its buffer is no longer than it has to be, for the sanitiser's sake.
fn decode(frame: &[u8], len: usize, kernels: Kernels, slack: usize, step: usize) -> Option<Vec<u8>> {
    let mut decoder = Decoder::new(frame, len, kernels)?;
    let mut out = vec![0; len + slack];
    let mut written = 0;
    loop {
        let wanted = len.min(written + step);
        written = decoder.run(frame, &mut out, wanted)?;
        assert!((wanted..=len).contains(&written));
        if written == len {
            out.truncate(len);
            return Some(out);
        }
        // Only the bytes that it has counted may matter later.
        let end = out.len().min(written + 2 * SLACK);
        out[written..end].fill(0xA5);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choices, stops, ref rest @ ..] = *input else { return };
    let kernels = if choices & 1 == 0 { Kernels::best() } else { Kernels::PORTABLE };
    let slack = if choices & 2 == 0 { SLACK } else { 0 };

    // Mutated frames are seldom sound, so some inputs are content to be compressed.
    let is_content = choices & 0b1100 == 0b1100;
    let mut frame = rest.to_vec();
    if is_content {
        frame = Vec::with_capacity(zstd_safe::compress_bound(rest.len()));
        zstd_safe::compress(&mut frame, rest, i32::from(choices >> 4) - 3).unwrap();
        frame.shrink_to_fit();
    }

    let mut expected = Vec::with_capacity(MAX_LEN);
    let is_sound = zstd_safe::decompress(&mut expected, &frame).is_ok();
    let stated_len =
        zstd_safe::get_frame_content_size(&frame).ok().flatten().unwrap_or(u64::from(stops) << 6);
    let len = if is_sound { expected.len() } else { MAX_LEN.min(stated_len as usize) };
    let step = len / (usize::from(stops % 16) + 1) + 1;

    let by_twins = decode(&frame, len, Kernels::NONE, slack, len);
    assert!(by_twins.is_some() || !is_content);
    for ours in [by_twins, decode(&frame, len, kernels, slack, step)].into_iter().flatten() {
        assert!(is_sound, "libzstd refuses this frame");
        assert!(ours == expected);
    }
});
