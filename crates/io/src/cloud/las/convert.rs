//! Making LAS 1.4 of a cloud in another format.

use super::layout::{ExtraField, Slot, standard_fields, standard_size};
use super::{HEADER_SIZES, LasFile, Record, SCAN_ANGLE, STANDARD_TIME, WKT, at, put};
use crate::cloud::packed::Packed;
use crate::cloud::scalar::Scalar;
use crate::cloud::write::{Job, Written};
use crate::cloud::{CRS_NOTE, TIME_NOTE, extents};
use crate::table::{is_same_name, unit_of};

/// The decimals of the finest scale.
const MAX_DECIMALS: i32 = 9;
/// The bit of the global encoding that says that the coordinate system is WKT.
const HAS_WKT: u8 = 1 << 4;
const RETURNS: usize = 14;
/// Return 1 of 1.
const ONLY_RETURN: u8 = 0x11;

/// Whether `column` has the name of a standard `field`, and states no other unit than that has.
fn is_field(column: &Packed, field: &str) -> bool {
    let is_own = |unit: String| match field {
        "gps_time" => unit == "s",
        _ => field.starts_with("scan_angle") && (unit.starts_with("deg") || unit == "°"),
    };
    is_same_name(&column.name, field) && unit_of(&column.name).is_none_or(is_own)
}

/// Whether every value of `column` stays exactly itself in `slot`.
fn fits(column: &Packed, slot: &Slot) -> bool {
    let mut bytes = Vec::new();
    column.numbers().all(|value| {
        bytes.clear();
        slot.scalar.push(value, &mut bytes);
        let is_kept = match (slot.scalar, column.scalar) {
            (Scalar::F64, Scalar::I64 | Scalar::U64) => value.abs() < 2f64.powi(53),
            (Scalar::F64, _) => true,
            _ => slot.scalar.read(&bytes) == value,
        };
        is_kept && slot.bits.is_none_or(|(_, width)| value < f64::from(1 << width))
    })
}

/// A scan angle as LAS counts it, if it is in degrees. A column of 16-bit integers, or one that goes
/// beyond half a turn, has been copied from LAS as it is.
fn in_steps(column: Packed, job: &mut Job) -> Packed {
    let name = &column.name;
    if column.scalar == Scalar::I16 || column.numbers().any(|it| it.abs() > 180.0) {
        job.warn(format!(
            "`{name}` is taken to count steps of 0.006 degrees, as LAS does; give degrees as floats"
        ));
        return column;
    } else if column.numbers().any(f64::is_nan) {
        return column;
    }
    if column.numbers().any(|it| (angle_steps(it) * SCAN_ANGLE.1 / 1e3) as f32 != it as f32) {
        job.warn_of_loss(format!("every digit of `{name}`, which is rounded to 0.006 degrees"));
    }
    column.mapped(Scalar::I16, angle_steps)
}

fn angle_steps(degrees: f64) -> f64 {
    (degrees * 1e3 / SCAN_ANGLE.1).round()
}

/// What a standard field that no attribute fits is filled with: the angle of the older point formats,
/// and marks that have gaps or other numbers.
fn derived(slot: &Slot, columns: &[Packed]) -> Option<Packed> {
    let (name, value): (_, fn(f64) -> f64) = match &*slot.name {
        "scan_angle" => {
            ("scan_angle_rank", |it| if it.abs() <= 180.0 { angle_steps(it) } else { 0.0 })
        }
        "withheld" => ("withheld", |it| (it.abs() > 0.0).into()),
        _ => return None,
    };
    let column = columns.iter().find(|it| is_field(it, name))?;
    Some(column.clone().mapped(slot.scalar, value))
}

/// The steps in a unit: the fewest that give back every one of `values`, which reach
/// `reach` from the offset, or failing that the most that 32 bits allow.
fn steps_per_unit(
    values: impl Iterator<Item = f64> + Clone,
    offset: f64,
    reach: f64,
) -> (f64, bool) {
    let finest = ((f64::from(i32::MAX) / reach).log10().floor() as i32).min(MAX_DECIMALS);
    let is_exact = |steps: &f64| {
        values
            .clone()
            .all(|value| (((value - offset) * steps).round() + offset * steps) / steps == value)
    };
    let exact = (0..=finest).map(|decimals| 10f64.powi(decimals)).find(is_exact);
    (exact.unwrap_or(10f64.powi(finest)), exact.is_some())
}

impl LasFile {
    /// Attributes go to the standard fields of their names where those hold them exactly,
    /// and to extra bytes otherwise.
    pub fn from_table(job: &mut Job) -> Written<Self> {
        let source = job.source;
        let attributes = job.attributes(0..source.len());
        let mut columns = job.pack(&attributes);
        columns.retain(|column| !["x", "y", "z"].contains(&&*column.name));
        if let Some(at) = columns.iter().position(|column| is_field(column, SCAN_ANGLE.0)) {
            columns[at] = in_steps(columns[at].clone(), job);
        }
        let has = |name: &str| columns.iter().any(|column| is_field(column, name));
        let format = if has("nir") { 8 } else { 6 + u8::from(has("red")) };

        let (mut free, mut extras, mut slots) = (standard_fields(format), Vec::new(), Vec::new());
        let mut point_size = standard_size(format);
        for column in &columns {
            let standard = free.iter().position(|slot| is_field(column, &slot.name));
            if let Some(index) = standard.filter(|&index| fits(column, &free[index])) {
                slots.push(free.remove(index));
                continue;
            }
            let name = if standard.is_some() {
                format!("source_{}", column.name)
            } else {
                column.name.clone()
            };
            let extra = ExtraField::new(&name, column.scalar, None, point_size);
            if extra.slot.name != column.name {
                job.warn_of_loss(format!(
                    "`{}` under its own name, so it is `{}`",
                    column.name, extra.slot.name
                ));
            }
            point_size += extra.slot.size();
            slots.push(extra.slot.clone());
            extras.push(extra);
        }

        for slot in free {
            if let Some(column) = derived(&slot, &columns) {
                columns.push(column);
                slots.push(slot);
            }
        }

        let mut points = vec![0; source.len() * point_size];
        points.chunks_exact_mut(point_size).for_each(|point| point[RETURNS] = ONLY_RETURN);
        for (column, slot) in columns.into_iter().zip(slots) {
            let column =
                if column.scalar == slot.scalar { column } else { column.converted(slot.scalar) };
            for (row, point) in points.chunks_exact_mut(point_size).enumerate() {
                match slot.bits {
                    Some((shift, width)) => {
                        point[slot.offset] = point[slot.offset] & !(((1 << width) - 1) << shift)
                            | column.cell(row)[0] << shift
                    }
                    None => put(point, slot.offset, column.cell(row)),
                }
            }
        }
        let records = source
            .note(CRS_NOTE)
            .map(|wkt| Record::new(WKT, format!("{wkt}\0").into_bytes()))
            .into_iter()
            .collect();
        let mut las = Self {
            header: vec![0; HEADER_SIZES[2]],
            records,
            gap: Vec::new(),
            format,
            point_size,
            extras,
            points,
        };
        las.store_coordinates(&source.vectors_at(job.axes(&source.rows(0..0)))?, job);
        las.fill_header(HAS_WKT | source.note(TIME_NOTE).map_or(0, |_| STANDARD_TIME));
        Ok(las)
    }

    fn store_coordinates(&mut self, cloud: &[[f64; 3]], job: &mut Job) {
        let is_finite = |point: &&[f64; 3]| point.iter().all(|value| value.is_finite());
        if cloud.iter().any(|point| !is_finite(&point)) {
            job.warn_of_loss(
                "coordinates that are not finite, so those points stand in the middle of the cloud",
            );
        }
        for (axis, extent) in extents(cloud).into_iter().enumerate() {
            let offset = extent.start.midpoint(extent.end).round();
            let values = cloud.iter().filter(is_finite).map(|point| point[axis]);
            let (steps, is_exact) =
                steps_per_unit(values, offset, (extent.end - offset).max(offset - extent.start));
            if !is_exact {
                job.warn_of_loss(format!(
                    "every digit of {}, which is rounded to {:e}",
                    ["x", "y", "z"][axis],
                    steps.recip()
                ));
            }
            let stored = |value: f64| ((value - offset) * steps).round();
            for (point, bytes) in cloud
                .iter()
                .zip(self.points.chunks_exact_mut(self.point_size))
                .filter(|(point, _)| is_finite(point))
            {
                put(bytes, 4 * axis, &(stored(point[axis]) as i32).to_le_bytes());
            }
            let [most, least] = [extent.end, extent.start].map(|end| stored(end) / steps + offset);
            for (at, value) in [
                (at::SCALE + 8 * axis, steps.recip()),
                (at::OFFSET + 8 * axis, offset),
                (at::BOUNDS + 16 * axis, most),
                (at::BOUNDS + 16 * axis + 8, least),
            ] {
                put(&mut self.header, at, &value.to_le_bytes());
            }
        }
    }

    fn fill_header(&mut self, global_encoding: u8) {
        const GENERATING_SOFTWARE: usize = 58;
        let mut by_return = [0u64; 16];
        self.points
            .chunks_exact(self.point_size)
            .for_each(|point| by_return[usize::from(point[RETURNS] & 0xf)] += 1);
        let by_return: Vec<u8> =
            by_return[1..].iter().flat_map(|count| count.to_le_bytes()).collect();
        let count = (self.len() as u64).to_le_bytes();
        for (at, bytes) in [
            (0, &b"LASF"[..]),
            (at::GLOBAL_ENCODING, &[global_encoding]),
            (at::VERSION, &[1, 4]),
            (GENERATING_SOFTWARE, b"hitcube"),
            (at::HEADER_SIZE, &(HEADER_SIZES[2] as u16).to_le_bytes()),
            (at::POINT_COUNT, &count),
            (at::COUNTS_BY_RETURN, &by_return),
        ] {
            put(&mut self.header, at, bytes);
        }
    }
}
