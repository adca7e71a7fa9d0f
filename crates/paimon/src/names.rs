//! The names that Paimon's writers give to files: a prefix, the writer's UUID, a counter and extensions.

/// The name up to its counter, which the files of one writer share. `None` if Paimon did not choose the name.
///
/// A file that was migrated from Hive keeps a name such as `000000_0`, which every partition may have.
pub(crate) fn writer_of(name: &str) -> Option<&str> {
    let mut start = 0;
    for part in name.split('.') {
        if let Some((writer, counter)) = part.rsplit_once('-')
            && counter.parse::<u64>().is_ok()
            && ends_in_uuid(writer)
        {
            return Some(&name[..start + writer.len()]);
        }
        start += part.len() + 1;
    }
    None
}

fn ends_in_uuid(text: &str) -> bool {
    let Some(uuid) = text.as_bytes().last_chunk::<36>() else { return false };
    uuid.iter().enumerate().all(|(at, byte)| match at {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paimons_own_names_have_a_writer() {
        let uuid = "9cd88263-fadd-4886-bdac-4db49a10a08b";
        for (prefix, rest) in [("data-", "-0.parquet"), ("a.b", "-12.zstd.parquet.index"), ("index-", "-1")] {
            assert_eq!(writer_of(&format!("{prefix}{uuid}{rest}")), Some(&*format!("{prefix}{uuid}")));
        }
        for name in [
            "000000_0.parquet".to_owned(),
            format!("part-00000-{uuid}-c000.snappy.parquet"),
            format!("part-00000-{uuid}.c000.parquet"),
        ] {
            assert_eq!(writer_of(&name), None, "{name}");
        }
    }
}
