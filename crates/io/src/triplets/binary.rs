//! The binary event format of the first OpenCL kernel: little-endian words, no truth.

use super::{EventRecord, Extra, modules_of_hits};

/// What is left of the file.
struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    fn bytes(&mut self, count: usize, what: &str) -> Result<&'a [u8], String> {
        let left = self.0.len();
        self.0.split_off(..count).ok_or_else(|| {
            format!("the file is truncated: {what} needs {count} bytes, and {left} are left")
        })
    }

    fn words<T>(
        &mut self,
        count: usize,
        what: &str,
        read: impl Fn([u8; 4]) -> T,
    ) -> Result<Vec<T>, String> {
        Ok(self.bytes(4 * count, what)?.as_chunks().0.iter().copied().map(read).collect())
    }

    fn size(&mut self, what: &str) -> Result<usize, String> {
        let size = self.words(1, what, i32::from_le_bytes)?[0];
        usize::try_from(size).map_err(|_| format!("{what} is {size}, and must not be negative"))
    }
}

const MAX_NAME_BYTES: usize = 255;

pub(super) fn parse(bytes: &[u8]) -> Result<EventRecord, String> {
    let mut rest = Rest(bytes);
    let name_bytes =
        rest.size("the length of the name").ok().filter(|&length| length <= MAX_NAME_BYTES);
    rest.bytes(name_bytes.ok_or("the file does not start as a binary event does")?, "the name")?;
    let payload_bytes = rest.size("the payload's size")?;
    // What follows the payload is stale output of the program that wrote the file.
    let mut rest = Rest(rest.bytes(payload_bytes, "the payload")?);
    let (modules, hits) = (rest.size("the number of modules")?, rest.size("the number of hits")?);
    let needed = 8 + 12 * modules as u64 + 16 * hits as u64;
    if needed != payload_bytes as u64 {
        return Err(format!(
            "{modules} modules and {hits} hits take {needed} bytes, but the payload has {payload_bytes}"
        ));
    }

    let signed = |word| i64::from(i32::from_le_bytes(word));
    let module_z = rest.words(modules, "the modules' z", |word| signed(word) as f32)?;
    let starts = rest.words(modules, "the modules' first hits", signed)?;
    let counts = rest.words(modules, "the modules' counts", signed)?;
    let ids = rest.words(hits, "the hit ids", |word| i64::from(u32::from_le_bytes(word)))?;
    let xyz = rest.words(3 * hits, "the coordinates", f32::from_le_bytes)?;
    let module = modules_of_hits(&starts, &counts, hits)?;
    let record = EventRecord {
        hits: (0..hits)
            .map(|hit| (module[hit], [0, 1, 2].map(|axis| xyz[axis * hits + hit])))
            .collect(),
        hit_ids: Some(ids),
        extra: Extra { module_z: Some(module_z), particles: None },
        ..EventRecord::default()
    };
    record.positions_by_id().map_err(|(_, reason)| reason)?;
    Ok(record)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Six modules, with one hit in module 1 and one in module 4.
    fn file(change: impl FnOnce(&mut [i32])) -> Vec<u8> {
        let mut words =
            vec![112, 6, 2, 0, 5, 10, 15, 20, 25, 0, 0, 1, 1, 1, 2, 0, 1, 0, 0, 1, 0, 70, 80];
        words.extend([1.0f32, 2.0, 3.0, 4.0, 5.0, 20.0].map(|value| value.to_bits() as i32));
        change(&mut words);
        [2, 0, 0, 0, b'o', b'k']
            .into_iter()
            .chain(words.iter().flat_map(|word| word.to_le_bytes()))
            .collect()
    }

    #[test]
    fn an_event_is_read_whatever_follows_it() {
        let record = parse(&[file(|_| ()), vec![9; 7]].concat()).unwrap();
        let event = record.hits.event();
        assert_eq!(
            (event.sensor(), event.y(), event.z()),
            (&[1, 4][..], &[3.0, 4.0][..], &[5.0, 20.0][..])
        );
        assert_eq!(record.hit_id(1), 80);
        assert_eq!(record.detector().unwrap().unwrap().module_z()[5], 25.0);
    }

    #[test]
    fn a_file_cut_anywhere_is_an_error() {
        let whole = file(|_| ());
        (4..whole.len())
            .for_each(|length| assert!(parse(&whole[..length]).unwrap_err().contains("truncated")));
    }

    #[test]
    fn wrong_sizes_offsets_and_ids_are_named() {
        for (word, value, message) in [
            (2, i32::MAX, "but the payload has 112"),
            (2, -1, "the number of hits is -1"),
            (11, 2, "module 2 starts at hit 2"),
            (19, 5, "module 4 has 5 hits"),
            (16, -1, "module 1 has -1 hits"),
            (22, 70, "hit 0 and hit 1 have the same hit id, 70"),
        ] {
            let error = parse(&file(|words| words[word] = value)).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }
}
