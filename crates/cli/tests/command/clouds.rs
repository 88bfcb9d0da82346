//! Clouds in every format, good and bad.

use crate::Sandbox;

const SQUARE: &str = "x,y,z\n0,0,0\n1,0,0\n0,1,0\n1,1,0\n";

#[test]
fn a_cloud_passes_through_every_format_whole() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("simulate tensor --points 3000 -o 0.csv");
    let summary = sandbox.json("tensor 0.csv -o expected.csv --plot cloud.png");
    assert!(
        summary["radius_chosen"] == true
            && summary["median_normal_error_degrees"].as_f64().unwrap() < 1.0
    );
    assert!((20.0..45.0).contains(&summary["mean_neighbours"].as_f64().unwrap()), "{summary}");
    let names =
        ["0.csv", "1.ply", "2.pcd", "3.parquet", "4.xyz", "5.csv.gz", "6.las", "7.laz", "8.csv"];
    for pair in names.windows(2) {
        sandbox.succeeds(&format!("tensor {} -o {}", pair[0], pair[1]));
    }
    let columns = |name| -> Vec<Vec<String>> {
        let table = sandbox.read(name);
        let rows: Vec<Vec<&str>> = table.lines().map(|row| row.split(',').collect()).collect();
        (0..rows[0].len())
            .map(|column| rows.iter().map(|row| row[column].to_owned()).collect())
            .collect()
    };
    let (expected, found) = (columns("expected.csv"), columns("8.csv"));
    assert_eq!(expected.len(), 15);
    expected.iter().for_each(|column| assert!(found.contains(column), "{}", column[0]));
}

#[test]
fn text_needs_no_header_and_its_other_columns_stay_as_they_are() {
    let sandbox = Sandbox::new();
    let converted = |text: &str| {
        sandbox.write("in.txt", text);
        sandbox.succeeds("tensor in.txt --radius 2 --fields neighbours -o out.csv");
        sandbox.read("out.csv")
    };
    let unnamed = "x,y,z,column_4,neighbours\n0.5,0.0,0.0,7,2\n1.0,0.0,0.0,8,2\n";
    for text in [
        "0.5 0 0 7\n1 0 0 8",
        "# a scan\r\n0,5;0;0;7\r\n\r\n1;0;0;8\r\n",
        "0.5, 0, 0, 7\n1, 0, 0, 8\n",
        "2\n0.5\t0\t0\t7\n1\t0\t0\t8\n",
    ] {
        assert_eq!(converted(text), unnamed, "{text:?}");
    }
    assert_eq!(
        converted("//X,Y,Z,code,note\n0,0,0,007,\"a, \"\"b\"\"\"\n,0,0,8,é\n"),
        "x,y,z,code,note,neighbours\n0.0,0.0,0.0,007,\"a, \"\"b\"\"\",1\nNaN,0.0,0.0,8,é,0\n"
    );
    assert_eq!(converted("# id x y z\n7 0.5 0 0\n"), "x,y,z,id,neighbours\n0.5,0.0,0.0,7,1\n");
    sandbox.write("in.txt", "x (m),y (m),z (ft)\n0,0,0\n");
    sandbox.fails("tensor in.txt", 1, "must be in one unit, and are in m and ft");
    sandbox.write("in.txt", b"x,y,z,H\xf6he\n0,0,0,1\n");
    sandbox.succeeds("tensor in.txt -o out.csv");
    assert!(sandbox.read("out.csv").starts_with("x,y,z,Höhe,"));
    sandbox.write("in.txt", "a,b,c\n0,0,0\n");
    sandbox.fails("tensor in.txt", 1, "line 1: the header has no column `x`");
}

#[test]
fn lists_faces_padding_and_packed_colours_are_kept() {
    let sandbox = Sandbox::new();
    let ply = "ply\r\nformat ascii 1.0\r\ncomment ours\r\nelement vertex 2\r\nproperty float32 z\r\nproperty list uchar int marks\r\n\
               property float y\r\nproperty float x\r\nelement face 1\r\nproperty list uchar int corners\r\nend_header\r\n\
               1 2 5 6 0 0\r\n1.5 0 0 0\r\n3 0 1 1\r\n";
    sandbox.write("in.ply", ply);
    sandbox.succeeds("tensor in.ply --radius 1 --fields neighbours -o out.ply");
    let written = sandbox.read("out.ply");
    assert!(
        written.contains("comment ours\n")
            && written.ends_with("1.0 2 5 6 0.0 0.0 2\n1.5 0 0.0 0.0 2\n3 0 1 1\r\n"),
        "{written}"
    );
    let warnings = sandbox.json("tensor in.ply --radius 1 -o out.pcd")["warnings"].to_string();
    assert!(
        warnings.contains("the attribute `marks`") && warnings.contains("the PLY element `face`"),
        "{warnings}"
    );

    let header = "FIELDS x y z _ rgb pair\nSIZE 4 4 4 1 4 2\nTYPE F F F U F I\nCOUNT 1 1 1 2 1 2\nWIDTH 1\nHEIGHT 2\nVIEWPOINT 1 2 3 1 0 0 0\nPOINTS 2\n";
    sandbox.write(
        "in.pcd",
        format!("{header}DATA ascii\n0 0 0 0 0 4.808e6 -1 2\nnan nan nan 0 0 0 3 4\n"),
    );
    sandbox.succeeds("tensor in.pcd --radius 1 --fields neighbours -o out.pcd");
    let written = sandbox.read("out.pcd");
    assert!(
        written.contains(
            "TYPE F F F F I U\nCOUNT 1 1 1 1 2 1\nWIDTH 1\nHEIGHT 2\nVIEWPOINT 1 2 3 1 0 0 0\n"
        ),
        "{written}"
    );
    assert!(
        written.ends_with("0.0 0.0 0.0 4808000.0 -1 2 1\nNaN NaN NaN 0.0 3 4 0\n"),
        "{written}"
    );
}

#[test]
fn awkward_names_and_cells_are_written_so_that_they_read_back() {
    let sandbox = Sandbox::new();
    let long = "a".repeat(40);
    sandbox.write(
        "in.csv",
        format!("x,y,z,{long}1,{long}2,normal_x,note\n0,0,0,1,2,9,\n1,0,0,3,4,9,b\n"),
    );
    sandbox.succeeds("tensor in.csv --radius 2 --fields normal -o out.xyz");
    let warnings = sandbox.json("tensor out.xyz --radius 2 --fields normal -o out.las")["warnings"]
        .to_string();
    assert!(warnings.contains(&format!("so it is `{}_2`", &long[..30])), "{warnings}");
    assert!(!sandbox.read("out.xyz").contains("normal_x"));
}

#[test]
fn las_keeps_its_kind_of_time_through_parquet_and_never_drops_uncounted_points() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("simulate tensor --points 100 -o in.las");
    let mut bytes = std::fs::read(sandbox.path("in.las")).unwrap();
    bytes[6] |= 1;
    sandbox.write("in.las", &bytes);
    sandbox.succeeds("tensor in.las -o between.parquet");
    sandbox.succeeds("tensor between.parquet -o out.las");
    assert_eq!(std::fs::read(sandbox.path("out.las")).unwrap()[6], bytes[6]);
    assert!(
        sandbox.json("tensor in.las -o out.ply")["warnings"].to_string().contains("standard time")
    );
    bytes[247] = 0;
    sandbox.write("in.las", &bytes);
    sandbox.fails("tensor in.las", 1, "claims 0 points, but the file holds more");
}

#[test]
fn excluded_classes_keep_their_rows_and_are_no_ones_neighbours() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "x,y,z,Classification\n0,0,0,2\n1,0,0,2\n0,0,0.5,7\n0,1,0,2\n");
    sandbox.succeeds("tensor in.csv --radius 2 -o in.laz");
    assert_eq!(
        sandbox.json("tensor in.laz --radius 2 --exclude-classes 7,18 --fields Normal -o out.csv")
            ["left_out"],
        1
    );
    let table = sandbox.read("out.csv");
    let rows: Vec<&str> = table.lines().collect();
    assert!(
        rows[1].ends_with(",3,0.0,0.0,1.0")
            && rows[3].starts_with("0.0,0.0,0.5,")
            && rows[3].ends_with(",0,NaN,NaN,NaN"),
        "{table}"
    );
    sandbox.write("bare.csv", SQUARE);
    sandbox.fails("tensor bare.csv --exclude-classes 7", 1, "the points have no `classification`");
}

#[test]
fn degrees_unscaled_integers_and_a_huge_radius_get_a_warning() {
    let sandbox = Sandbox::new();
    let warnings = |text: &str| {
        sandbox.write("in.csv", text);
        sandbox.json("tensor in.csv --radius 2")["warnings"].to_string()
    };
    assert_eq!(warnings(SQUARE), "[]");
    assert!(warnings(&SQUARE.replace('1', "1e-6")).contains("blurs them"));
    let dense: String =
        (0..12_100).map(|at| format!("{}e-3 {}e-3 0\n", at % 110, at / 110)).collect();
    assert!(warnings(&dense).contains("some 12100 neighbours, which is slow"));
    assert!(
        warnings("2.3501,48.85,35\n2.3502,48.8501,36\n2.3503,48.85,35.5\n")
            .contains("look like degrees")
    );
    assert!(
        warnings(&SQUARE.replace('1', "100"))
            .contains("100.00% of the points have fewer than 3 neighbours")
    );
}

#[test]
fn coincident_points_are_counted_only_where_a_field_shows_them() {
    let sandbox = Sandbox::new();
    sandbox.write("pile.xyz", "1 1 1\n".repeat(4));
    let count = |fields: &str| {
        sandbox.json(&format!("tensor pile.xyz --radius 1 --fields {fields}"))["coincident_neighbours"].as_u64()
    };
    assert_eq!((count("tensor,normal"), count("tensor")), (Some(4), None));
}

#[test]
fn false_counts_cut_files_and_bad_radii_are_refused() {
    let sandbox = Sandbox::new();
    for format in ["las", "laz", "ply", "pcd"] {
        let name = format!("cloud.{format}");
        sandbox.succeeds(&format!("simulate tensor --points 1000 -o {name}"));
        let whole = std::fs::read(sandbox.path(&name)).unwrap();
        for length in [60, whole.len() / 2, whole.len() - 30] {
            sandbox.write(&name, &whole[..length]);
            sandbox.fails(
                &format!("tensor {name} -o out.laz"),
                1,
                if length == 60 { &name } else { "truncated" },
            );
        }
        for claim in [1001, 1_500_000_000, u64::MAX / 2] {
            let mut forged = whole.clone();
            if format.starts_with("la") {
                forged[247..255].copy_from_slice(&claim.to_le_bytes());
            } else {
                let header = String::from_utf8_lossy(&whole[..250])
                    .replace(" 1000\n", &format!(" {claim}\n"));
                let end = header.rfind(&claim.to_string()).unwrap() + claim.to_string().len();
                let original_end =
                    whole[..250].windows(5).rposition(|five| five == b" 1000").unwrap() + 5;
                forged = [&header.as_bytes()[..end], &whole[original_end..]].concat();
            }
            sandbox.write(&name, forged);
            sandbox.fails(&format!("tensor {name} -o out.laz"), 1, &format!("claims {claim}"));
        }
    }
    sandbox.write("in.csv", SQUARE);
    for radius in ["0", "-1", "NaN"] {
        sandbox.fails(&format!("tensor in.csv --radius {radius}"), 2, "must be positive");
    }
    sandbox.fails("tensor in.csv --fields planar", 2, "may have neighbours, tensor");
    sandbox.fails("tensor in.csv -o out.obj", 2, "must end in .las");
    sandbox.fails("tensor in.csv --weight inverse_square", 1, "needs the centre to be `point`");
}

#[test]
fn scales_name_their_columns_and_a_k_beyond_the_cloud_takes_all_points() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", SQUARE);
    let summary = sandbox.json("tensor in.csv --knn 3..9:6 --fields kth_distance -o out.csv");
    assert!(
        summary["warnings"].to_string().contains("--knn is 9, and the cloud has only 4 points"),
        "{summary}"
    );
    let expected = "x,y,z,neighbours_k3,kth_distance_k3,neighbours_k9,kth_distance_k9\n0.0,0.0,0.0,3,1.0,4,1.4142135\n";
    assert!(sandbox.read("out.csv").starts_with(expected));
    sandbox.succeeds("tensor in.csv --radius 1.5,1 --fields planarity -o out.csv");
    assert!(
        sandbox
            .read("out.csv")
            .starts_with("x,y,z,neighbours_r1,planarity_r1,neighbours_r1.5,planarity_r1.5\n")
    );
    for k in ["0", "-1", "513", "2.5", "9..3"] {
        sandbox.fails(&format!("tensor in.csv --knn {k}"), 2, "a whole number from 1 to 512");
    }
}

#[test]
fn normals_face_a_sensor_of_each_point_or_the_viewpoint_of_a_pcd() {
    let sandbox = Sandbox::new();
    let signs = |arguments: &str| {
        sandbox.succeeds(&format!("tensor {arguments} --knn 3 --fields normal -o out.csv"));
        sandbox.read("out.csv").lines().skip(1).map(|row| row.ends_with(",1.0")).collect::<Vec<_>>()
    };
    sandbox.write("in.csv", "x,y,z,u,v,w\n0,0,0,0,0,-1\n1,0,0,0,0,1\n0,1,0,0,0,-1\n");
    assert_eq!(signs("in.csv --sensor u,v,w"), [false, true, false]);
    assert_eq!(signs("in.csv --sensor u,v,w --memory 1M"), [false, true, false]);
    let header =
        "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nVIEWPOINT 0 0 -2 1 0 0 0\nPOINTS 3\nDATA ascii\n";
    sandbox.write("in.pcd", format!("{header}0 0 0\n1 0 0\n0 1 0\n"));
    assert_eq!(
        (signs("in.pcd"), signs("in.pcd --viewpoint file")),
        (vec![true; 3], vec![false; 3])
    );
    sandbox.fails("tensor in.csv --viewpoint file", 1, "it has no viewpoint");
    sandbox.fails("tensor in.csv --sensor a,b,c", 1, "the points have no `a`");
}

#[test]
fn verify_and_bench_take_a_cloud() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", SQUARE);
    assert!(
        sandbox
            .succeeds("verify tensor in.csv --precision f64")
            .contains("tensor: 4 rows as in the reference")
    );
    assert_eq!(sandbox.json("bench tensor in.csv --repeat 3 --passes 1")["items"], 12);
    assert!(
        sandbox
            .succeeds("verify tensor in.csv --knn 3 --at in.csv")
            .contains("4 rows as in the reference")
    );
}
