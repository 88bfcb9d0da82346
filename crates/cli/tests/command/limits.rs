//! Input past a limit is refused, in 2 GB of memory.

use std::io::Write;

use parquet::data_type::FixedLenByteArrayType;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::Sandbox;

fn capped() -> Sandbox {
    Sandbox { shell_start: Some("ulimit -d 2000000"), ..Sandbox::new() }
}

/// Gzip of `start`, and then 4 GiB of `filler`.
fn bomb(start: &str, filler: &str) -> Vec<u8> {
    let pack = |text: &str| {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        packed.write_all(text.as_bytes()).and_then(|()| packed.finish()).unwrap()
    };
    [pack(start), pack(&filler.repeat((1 << 22) / filler.len())).repeat(1 << 10)].concat()
}

#[test]
fn a_small_file_that_unpacks_to_a_vast_one_is_refused() {
    let sandbox = capped();
    for (stage, start, filler) in [
        ("triplets", "event,module,x,y,z\n", ",,,,\n"),
        ("triplets", "{\"x\": [", "0,"),
        ("straws", "tube,time\n", "# remark\n"),
        ("doublets", "detid,x,y,z\n", "1,1,1,1\n"),
        ("fit", "track,layer,x,y,z\n", "1,1,1,1,1\n"),
        ("tensor", "LASF", "\0"),
        ("tensor", "x,y,z\n", "0,0,0\n"),
    ] {
        sandbox.write("in.gz", bomb(start, filler));
        sandbox.fails(&format!("{stage} in.gz --backend cpu -o out.csv"), 1, "the limit for gzip");
    }
}

#[test]
fn a_small_parquet_cloud_that_would_fill_the_memory_is_refused() {
    let sandbox = capped();
    let schema = parse_message_type("message cloud { optional fixed_len_byte_array(1000000) x; }");
    let file = std::fs::File::create(sandbox.path("in.parquet")).unwrap();
    let mut writer =
        SerializedFileWriter::new(file, schema.unwrap().into(), Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<FixedLenByteArrayType>().write_batch(&[], Some(&[0; 10_000]), None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
    sandbox.fails("tensor in.parquet --backend cpu", 1, "no memory for the 10000 rows");
}

#[test]
fn too_many_rows_are_refused() {
    let sandbox = capped();
    for (stage, start, row, rows, message) in [
        ("triplets", "event,module,x,y,z\n", "1,1,1,1,1\n", 4_000_001, "at most 4000000 rows"),
        ("triplets", "event,module,x,y,z\n", "1,16,1,1,11\n", 16_385, "16384"),
        (
            "triplets",
            "event,module,x,y,z\n",
            "1,1,1,1,1\n2,1,1,1,1\n",
            10_000_001,
            "not sorted by event",
        ),
        ("doublets", "detid,x,y,z\n", "1,1,1,1\n", 4_000_001, "at most 4000000 rows"),
        ("fit", "track,layer,x,y,z\n", "1,1,1,1,1\n", 30_000_001, "more than 30000000 rows"),
    ] {
        sandbox.write("in.csv", start.to_owned() + &row.repeat(rows));
        sandbox.fails(&format!("{stage} in.csv --backend cpu -o out.csv"), 1, message);
    }
}

#[test]
fn long_lines_deep_nesting_and_wide_points_are_refused() {
    let sandbox = capped();
    let (deep, wide) = ("[".repeat(100_000), ",a".repeat(4094));
    for (name, content, run, message) in [
        ("in.csv", "x".repeat(2 << 20), "tensor", "limit of 1 MiB"),
        ("in.csv", format!("x,y,z{wide}\n"), "tensor", "4097 attributes, and the limit is 4096"),
        ("in.json", format!("{{\"event\": {deep}"), "triplets", "recursion limit"),
        ("in.json", "{".to_owned() + &" ".repeat(65 << 20), "triplets", "more than 64 MiB"),
        ("in.toml", format!("bz = {deep}"), "fit --print-config --config", "recurs"),
        ("in.toml", "#\n".repeat(1 << 20), "fit --print-config --config", "more than 1 MiB"),
    ] {
        sandbox.write(name, content);
        sandbox.fails(&format!("{run} {name} --backend cpu"), 1, message);
    }
}
