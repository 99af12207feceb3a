//! `.npz` and `.ts` files. `scripts/make_npz_inputs.py` writes the `.npz` samples.

use std::io::{Cursor, Write};

use wgpu_attn::files::VectorSequences;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::*;

fn npz(name: &str) -> PathBuf {
    sample(&format!("npz/{name}.npz"))
}

fn sequences(lengths: &[usize], values: impl Iterator<Item = i8>) -> Inputs {
    let values = values.map(f32::from).collect();
    Inputs::Vectors(VectorSequences {
        features: 2,
        lengths: lengths.to_vec(),
        values,
    })
}

/// An archive whose `x` has this shape in its header, and no data.
fn npz_claiming(shape: &str) -> Vec<u8> {
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape}), }}");
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive
        .start_file("x.npy", SimpleFileOptions::default())
        .unwrap();
    archive.write_all(b"\x93NUMPY\x01\0").unwrap();
    archive
        .write_all(&(header.len() as u16).to_le_bytes())
        .unwrap();
    archive.write_all(header.as_bytes()).unwrap();
    archive.finish().unwrap().into_inner()
}

#[test]
fn every_way_of_storing_an_array_gives_the_same_examples() {
    for name in [
        "float32",
        "float64_compressed",
        "fortran_order",
        "big_endian",
        "integers",
        "float16",
    ] {
        let file = read(&npz(name)).unwrap();
        assert_eq!(file.inputs, sequences(&[4, 4, 4], -5..19), "{name}");
        assert_eq!(file.labels, ["10", "-2", "10"], "{name}");
    }
}

#[test]
fn labels_may_be_strings() {
    assert_eq!(
        read(&npz("string_labels")).unwrap().labels,
        ["up", "café", "上"]
    );
}

#[test]
fn padding_is_dropped_even_if_it_is_nan() {
    let expected = sequences(&[1, 2, 4], (-5..-3).chain(3..7).chain(11..19));
    assert_eq!(read(&npz("lengths")).unwrap().inputs, expected);
}

#[test]
fn prediction_needs_no_labels() {
    let unlabelled = scratch("a.ts", "@classLabel false\n@data\n1,3:2,4\n");
    let regression = scratch("a.ts", "@targetLabel true\n@data\n1,3:2,4:0.5\n");
    for (path, expected) in [
        (&npz("no_labels"), sequences(&[4, 4, 4], -5..19)),
        (&unlabelled.path, sequences(&[2], 1..5)),
        (&regression.path, sequences(&[2], 1..5)),
    ] {
        let chunks: Result<Vec<_>> = read_inputs(path, &ReadOptions::default())
            .unwrap()
            .collect();
        assert_eq!(chunks.unwrap(), [expected]);
    }
}

#[test]
fn bad_arrays_are_refused_with_the_place_and_the_cause() {
    for (name, expected) in [
        ("no_labels", "no array y among [\"x\"]"),
        ("nan", "x at [1, 2, 0] is NaN"),
        (
            "too_few_labels",
            "y has the shape [2], but x has 3 examples",
        ),
        ("several_numbers", "y has several columns and holds 2"),
        ("pickled_labels", ".astype(str)"),
        ("long_lengths", "lengths at index 1 is 5"),
        ("two_dimensions", "x[:, :, None]"),
    ] {
        assert_refused(read(&npz(name)), &[name, expected]);
    }
}

#[test]
fn a_header_that_claims_too_much_is_refused() {
    for shape in ["2, 2, 2", "4000000000, 4000000000, 4000000000"] {
        assert_refused(
            read_content("a.npz", npz_claiming(shape)),
            &["x claims", "holds 0"],
        );
    }
    assert_refused(
        read_content("a.npz", npz_claiming("0, 4, 2")),
        &["at least one example"],
    );
}

#[test]
fn an_archive_that_would_unpack_past_the_limit_is_refused_unread() {
    const UNPACKED_SIZE_OFFSET: usize = 24;
    let mut bytes = npz_claiming("1001, 1000, 1000");
    let entry = bytes
        .windows(4)
        .position(|window| window == b"PK\x01\x02")
        .unwrap();
    let size: &mut [u8; 4] = bytes[entry + UNPACKED_SIZE_OFFSET..]
        .first_chunk_mut()
        .unwrap();
    *size = (u32::from_le_bytes(*size) + 4_004_000_000).to_le_bytes();
    assert_refused(read_content("a.npz", bytes), &["x is past the limit"]);
}

#[test]
fn a_damaged_archive_is_never_misread() {
    let whole = fs::read(npz("float32")).unwrap();
    let intact = read(&npz("float32")).unwrap();
    for position in 0..whole.len() {
        assert_refused(read_content("a.npz", &whole[..position]), &["a.npz"]);
        let mut damaged = whole.clone();
        damaged[position] ^= 0x41;
        if let Ok(file) = read_content("a.npz", damaged) {
            assert_eq!(file, intact, "byte {position}");
        }
    }
}

#[test]
fn ts_channels_become_features() {
    let file = read(&sample("unequal_lengths.ts")).unwrap();
    let Inputs::Vectors(sequences) = file.inputs else {
        panic!("expected vectors")
    };
    assert_eq!(sequences.features, 2);
    assert_eq!(sequences.lengths, [3, 4, 5, 6].repeat(3));
    assert_eq!(sequences.values[..6], [0.5, 0.015, 1.0, 0.025, 1.5, 0.035]);
    assert_eq!(sequences.values.len(), 2 * 54);
    assert_eq!(file.labels, [["up"; 6], ["down"; 6]].concat());
}

#[test]
fn bad_ts_files_are_refused_with_the_place_and_the_cause() {
    for (rest, expected) in [
        ("@data\n", "no examples"),
        ("1,2:a\n", "line 2: a .ts file has only @ lines"),
        ("@timeStamps true\n@data\n(0,1):a\n", "line 2: time stamps"),
        ("@data\n1,?:a\n", "line 3: \"?\" is not a finite number"),
        ("@data\n1,NaN:a\n", "line 3: \"NaN\" is not a finite number"),
        ("@data\n1,2:3:a\n", "line 3: channel 2 has 1 values"),
        ("@data\n1:2:a\n1:b\n", "line 4: the number of channels is 1"),
        ("@data\n1,2:3,4\n", "line 3: the label \"3,4\""),
        ("@data\n1,2\n", "line 3: there is no label"),
        (
            "@dimensions 99999999999\n@data\n1:a\n",
            "line 4: the number of channels",
        ),
        (
            "@equalLength true\n@seriesLength 3\n@data\n1,2:a\n",
            "@seriesLength is 3",
        ),
    ] {
        assert_refused(
            read_content("a.ts", format!("@classLabel true a b\n{rest}")),
            &[expected],
        );
    }
    assert_refused(read_content("a.ts", "@data\n1,2\n"), &["no classes"]);
}

#[test]
fn labels_may_be_numbers_or_lists() {
    assert_eq!(
        read(&npz("fractional_labels")).unwrap().labels,
        ["2.5", "-0.5", "2.5"]
    );
    assert_eq!(
        read(&npz("several_labels")).unwrap().labels,
        ["[0,2]", "[]", "[1]"]
    );
    let file = read_content("a.ts", "@targetLabel true\n@data\n1:0.5\n").unwrap();
    assert_eq!(file.labels, ["0.5"]);
}
