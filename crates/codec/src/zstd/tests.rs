use fastrand::Rng;
use zstd_safe::{CCtx, CParameter};

use super::*;

const WORDS: [&str; 12] = [
    "https://www.example.org/",
    "{\"user_id\": ",
    ", \"properties\": {\"page\": \"",
    " INFO [worker-",
    "] request completed in ",
    "carefully ",
    "final ",
    "deposits ",
    "the ",
    "?utm_source=",
    "é",
    "\n",
];

/// Pages of the kinds for which each loop is made, and of some that none is.
fn shapes(random: &mut Rng, len: usize) -> Vec<(&'static str, Vec<u8>)> {
    let mut fill = |piece: &mut dyn FnMut(&mut Rng, &mut Vec<u8>)| {
        let mut bytes = Vec::new();
        while bytes.len() < len {
            piece(random, &mut bytes);
        }
        bytes.truncate(len);
        bytes
    };
    let mut key = 0_u64;
    let mut time = 1_700_000_000_000_000_u64;
    let mut shapes = vec![
        ("prices", fill(&mut |random, bytes| bytes.extend(random.u64(..10_000_000).to_le_bytes()))),
        ("references", fill(&mut |random, bytes| bytes.extend(random.u64(..200_000).to_le_bytes()))),
        (
            "sorted keys",
            fill(&mut |random, bytes| {
                key += random.u64(1..30);
                bytes.extend(key.to_le_bytes().repeat(random.usize(1..10)));
            }),
        ),
        (
            "times",
            fill(&mut |random, bytes| {
                time += random.u64(500..1500);
                bytes.extend(time.to_le_bytes());
            }),
        ),
        ("words", fill(&mut |random, bytes| bytes.extend(WORDS[random.usize(5..9)].bytes()))),
        (
            "text",
            fill(&mut |random, bytes| {
                bytes.extend(WORDS[random.usize(..WORDS.len())].bytes());
                bytes.extend(random.u32(..1000).to_string().bytes().take(random.usize(..4)));
            }),
        ),
        ("codes", fill(&mut |random, bytes| bytes.push(random.u8(..11) << 4 | random.u8(..11)))),
        ("few codes", fill(&mut |random, bytes| bytes.push(random.u32(..).trailing_zeros() as u8))),
        (
            "short patterns",
            fill(&mut |random, bytes| {
                let pattern: Vec<u8> = (0..random.usize(1..40)).map(|_| random.u8(..)).collect();
                bytes.extend(pattern.iter().cycle().take(random.usize(..200)));
            }),
        ),
        (
            "long runs",
            fill(&mut |random, bytes| {
                bytes.extend((0..random.usize(..70_000)).map(|_| random.u8(..)));
                bytes.resize(bytes.len() + random.usize(..140_000), 7);
            }),
        ),
        ("zeros", vec![0; len]),
    ];
    shapes.push(("mixed", crate::tests::sample(random, len)));
    shapes
}

fn compress(plain: &[u8], parameters: &[CParameter]) -> Vec<u8> {
    let mut context = CCtx::create();
    for &parameter in parameters {
        context.set_parameter(parameter).unwrap();
    }
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(plain.len()));
    context.compress2(&mut frame, plain).unwrap();
    frame
}

fn at_level(plain: &[u8], level: i32) -> Vec<u8> {
    compress(plain, &[CParameter::CompressionLevel(level)])
}

/// Fills the front of `out`, stopping after every `step` bytes, and spoiling what lies beyond them each time.
fn decode_into(frame: &[u8], out: &mut [u8], len: usize, kernels: Kernels, step: usize) -> Option<()> {
    let mut decoder = Decoder::new(frame, len, kernels)?;
    let mut written = 0;
    loop {
        let wanted = len.min(written + step);
        written = decoder.run(frame, out, wanted)?;
        assert!((wanted..=len).contains(&written));
        if written == len {
            return Some(());
        }
        let end = out.len().min(written + 2 * SLACK);
        out[written..end].fill(0xA5);
    }
}

fn decode(frame: &[u8], len: usize, kernels: Kernels, step: usize) -> Option<Vec<u8>> {
    let mut out = vec![0; len + SLACK];
    decode_into(frame, &mut out, len, kernels, step)?;
    out.truncate(len);
    Some(out)
}

#[test]
fn every_shape_at_every_level_decodes_with_and_without_kernels_wherever_it_stops() {
    let random = &mut Rng::with_seed(1);
    let sizes_and_levels: [(usize, &[i32]); 4] =
        [(1, &[1]), (700, &[-5, 1, 3, 9, 19]), (12_000, &[-5, 1, 3, 5, 9, 19]), (150_000, &[1, 3])];
    for (len, levels) in sizes_and_levels {
        for (name, plain) in shapes(random, len) {
            for &level in levels {
                let frame = at_level(&plain, level);
                let step = random.usize(1..=len.div_ceil(3));
                for (kernels, step) in
                    [(Kernels::NONE, len), (Kernels::PORTABLE, step), (Kernels::best(), len)]
                {
                    let decoded = decode(&frame, len, kernels, step);
                    assert!(
                        decoded.as_ref() == Some(&plain),
                        "{name} of {len} at {level}, {kernels:?} by {step}"
                    );
                }
            }
        }
    }
}

#[test]
fn small_blocks_reuse_tables_and_a_streamed_frame_has_no_length() {
    let parameters = [CParameter::WindowLog(10), CParameter::ContentSizeFlag(false)];
    for (name, plain) in shapes(&mut Rng::with_seed(2), 20_000) {
        let frame = compress(&plain, &parameters);
        assert!(decode(&frame, plain.len(), Kernels::best(), 777).as_ref() == Some(&plain), "{name}");
        for false_len in [plain.len() - 1, plain.len() + 1] {
            assert!(decode(&frame, false_len, Kernels::best(), false_len).is_none(), "{name}");
        }
    }
}

#[test]
fn it_stops_within_a_sequence_of_what_is_wanted_and_within_the_first_stream_of_literals() {
    for (name, plain) in shapes(&mut Rng::with_seed(3), 100_000) {
        if ["prices", "sorted keys", "text", "codes"].contains(&name) {
            let frame = at_level(&plain, 1);
            let mut out = vec![0; plain.len()];
            let mut decoder = Decoder::new(&frame, plain.len(), Kernels::best()).unwrap();
            let written = decoder.run(&frame, &mut out, 5000).unwrap();
            assert!((5000..5200).contains(&written), "{name}: {written}");
            assert!(out[..written] == plain[..written], "{name}");
            assert!(out[written + 2 * SLACK..].iter().all(|&byte| byte == 0), "{name}");
        }
    }
}

#[test]
fn what_it_leaves_to_the_library_is_read_all_the_same() {
    let plain = crate::tests::sample(&mut Rng::with_seed(4), 5000);
    let with_checksum = compress(&plain, &[CParameter::ChecksumFlag(true)]);
    let two_frames = [at_level(&plain[..2000], 1), at_level(&plain[2000..], 1)].concat();
    for frame in [with_checksum, two_frames] {
        assert!(decode(&frame, plain.len(), Kernels::best(), plain.len()).is_none());
        for at_least in [100, usize::MAX] {
            let body = crate::Codec::Zstd.decompress(&frame.clone().into(), plain.len(), at_least).unwrap();
            assert!(*body == plain);
        }
    }
}

/// Any access beyond these buffers ends the process.
#[cfg(unix)]
#[test]
fn damaged_frames_stay_within_their_buffers_and_pass_only_if_libzstd_agrees() {
    use crate::guarded::Guarded;

    let random = &mut Rng::with_seed(5);
    let mut passed = 0;
    for (name, plain) in shapes(random, 3000) {
        let frames = [1, 19].map(|level| at_level(&plain, level));
        for round in 0..160 {
            let mut damaged = frames[round % 2].clone();
            for _ in 0..round / 2 % 3 {
                let at = random.usize(..damaged.len());
                damaged[at] ^= 1 << random.u8(..8);
            }
            let guard = if random.bool() { Guarded::at_end } else { Guarded::at_start };
            let mut frame = guard(damaged.len());
            frame.copy_from_slice(&damaged);
            let mut out = guard(plain.len() + random.choice([0, SLACK]).unwrap());
            let kernels = random.choice([Kernels::PORTABLE, Kernels::best()]).unwrap();

            if decode_into(&frame, &mut out, plain.len(), kernels, random.usize(1..6000)).is_some() {
                let mut expected = vec![0; plain.len()];
                assert_eq!(
                    zstd_safe::decompress(&mut expected[..], &frame),
                    Ok(plain.len()),
                    "{name} {round}"
                );
                assert!(out[..plain.len()] == expected, "{name} {round}");
                passed += 1;
            }
        }
    }
    // A third are not damaged, and many flips only change a literal.
    assert!((700..1800).contains(&passed), "{passed}");
}
