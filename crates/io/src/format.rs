//! Knowing a file's format by its first bytes.

/// A format that some stage reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Las,
    Parquet,
    Ply,
    Pcd,
    Json,
    /// An event of `triplets`, which starts with the length of a short name.
    BinaryEvent,
    Text,
}

/// How other formats start, what they are, and what makes an input of them.
const FOREIGN: [(&[u8], &str, &str); 10] = [
    (
        b"root\0",
        "a ROOT file",
        "read it with uproot, and pass the arrays to hitcube in Python or save them as Parquet",
    ),
    (b"\x89HDF", "an HDF5 file", SAVE),
    (b"\x93NUMPY", "a NumPy array", SAVE),
    (b"ARROW1\0", "an Arrow or Feather file", SAVE),
    (b"SQLite format 3\0", "an SQLite database", SAVE),
    (
        b"PK\x03\x04",
        "a ZIP archive, as a spreadsheet or an .npz file is",
        "unpack it, or save it as CSV",
    ),
    (b"ASTM-E57", "an E57 scan", "convert it to LAS or PLY"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK),
    (b"\xfd7zXZ", "compressed with xz", UNPACK),
    (b"BZh91AY", "compressed with bzip2", UNPACK),
];
const SAVE: &str = "save its table as Parquet or CSV";
const UNPACK: &str = "unpack it first, or use gzip";

/// Text may have a stray control character, but no zero in its first line, and not many at its start.
fn is_binary(head: &[u8], first_line: &[u8]) -> bool {
    let controls =
        head.iter().take(512).filter(|it| it.is_ascii_control() && !it.is_ascii_whitespace());
    first_line.contains(&0) || controls.count() >= 32
}

fn is_pcd<'a>(mut lines: impl Iterator<Item = &'a [u8]> + Clone) -> bool {
    let is_entry = |line: &[u8], key: &str, starts: &[&str]| {
        let line = line.to_ascii_lowercase();
        let value = line.strip_prefix(key.as_bytes());
        let value = value.filter(|it| it.first().is_some_and(u8::is_ascii_whitespace));
        value.is_some_and(|value| {
            starts.iter().any(|it| value.trim_ascii().starts_with(it.as_bytes()))
        })
    };
    let has = |key, starts: &[&str]| lines.clone().any(|line| is_entry(line, key, starts));
    (has("fields", &[""]) || has("columns", &[""]))
        && (has("data", &["ascii", "binary"]) || has("size", &["1 ", "2 ", "4 ", "8 "]))
        || lines.next().is_some_and(|first| first.starts_with(b"# .PCD"))
}

/// Whether the first of `lines` is a whole object, as a table's title, and no JSON follows.
fn is_json_title<'a>(mut lines: impl Iterator<Item = &'a [u8]>) -> bool {
    lines.next().is_some_and(|first| first.ends_with(b"}"))
        && lines
            .next()
            .is_some_and(|next| next[0].is_ascii_alphanumeric() || b"#\"".contains(&next[0]))
}

impl Format {
    /// That of a file that starts with `head`.
    pub fn of(head: &[u8]) -> Result<Self, String> {
        if let Some((_, what, remedy)) = FOREIGN.iter().find(|it| head.starts_with(it.0)) {
            return Err(format!("it is {what}, which hitcube does not read; {remedy}"));
        }
        let lines = head.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii);
        let lines = lines.filter(|line| !line.is_empty());
        Ok(match (head, lines.clone().next().unwrap_or_default()) {
            ([], _) => return Err("the file is empty".into()),
            ([b'L', b'A', b'S', b'F', ..], _) => Self::Las,
            ([b'P', b'A', b'R', b'1', ..], _) => Self::Parquet,
            ([_, 0, 0, 0, ..], _) => Self::BinaryEvent,
            (_, first) if first.eq_ignore_ascii_case(b"ply") => Self::Ply,
            (_, b"OFF" | b"COFF" | b"NOFF") => {
                return Err(
                    "it is a mesh in OFF, which hitcube does not read; convert it to PLY".into()
                );
            }
            (_, [b'{', ..] | [b'['] | [b'[', b'{', ..]) if !is_json_title(lines.clone()) => {
                Self::Json
            }
            _ if is_pcd(lines) => Self::Pcd,
            (_, first) if is_binary(head, first) => {
                return Err("it is damaged, or binary data of no known format, or UTF-16 without a byte order mark".into());
            }
            _ => Self::Text,
        })
    }

    /// Why it cannot be read where `needed` is.
    pub fn is_not(self, needed: &str) -> String {
        let what = match self {
            Self::Las => "a point cloud in LAS",
            Self::Ply => "a point cloud in PLY",
            Self::Pcd => "a point cloud in PCD",
            Self::Json => "JSON",
            Self::BinaryEvent => "binary data",
            Self::Parquet | Self::Text => "a table",
        };
        format!("it is {what}, and must be {needed}")
    }
}
