//! Compares each kernel with a scalar reference, at every SIMD level and at lengths around the
//! vector sizes.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::number::{DenseRange, Flag, Number};
use super::table_shape::TableShape;
use super::*;
use crate::label::Label;

mod counting;
mod outputs;

const LENGTHS: [usize; 16] =
    [0, 1, 7, 8, 15, 17, 63, 64, 65, 66, 129, 2047, 2049, 4096, 8257, 16384];

fn for_each_case(mut check: impl FnMut(Level, usize, &mut Xoshiro256PlusPlus)) {
    for (_, cpu) in list_levels() {
        for len in LENGTHS {
            check(cpu, len, &mut Xoshiro256PlusPlus::seed_from_u64(len as u64));
        }
    }
}

fn generate_bytes(rng: &mut Xoshiro256PlusPlus, len: usize, upper_bound: u8) -> Vec<u8> {
    (0..len).map(|_| rng.random_range(..upper_bound)).collect()
}

fn check_encode<T: Number, C: Code + std::fmt::Debug>(
    cpu: Level,
    values: &[T],
    dense_range: &DenseRange,
) {
    let compute_expected = |value: &T| match value.to_label() {
        Ok(Label::Null) => C::MISSING,
        Ok(Label::Int(value)) => {
            let offset = i128::from(value) - i128::from(dense_range.low);
            let outlier = if value == dense_range.outlier.0 { dense_range.outlier.1 } else { 0 };
            C::truncate(if (0..dense_range.len.into()).contains(&offset) {
                offset as u64 + 1
            } else {
                outlier.into()
            })
        }
        _ => C::NO_CODE,
    };
    let (expected, mut out): (Vec<C>, _) =
        (values.iter().map(compute_expected).collect(), vec![C::MISSING; values.len()]);
    let has_no_code = convert::encode(cpu, values, dense_range, &mut out);
    assert_eq!((has_no_code, &out), (expected.contains(&C::NO_CODE), &expected), "{dense_range:?}");
}

/// Checks values inside several dense ranges, with one element replaced by each of `edge_values`.
fn check_encode_for_type<T: Number>(from_i64: impl Fn(i64) -> T, edge_values: &[T]) {
    for_each_case(|cpu, len, rng| {
        for (low, outlier) in [(0, (0, 0)), (-3, (-100, 11)), (120, (255, 11)), (70_000, (0, 11))] {
            let dense_range = DenseRange { outlier, ..DenseRange::new(low, 10) };
            let mut values: Vec<_> =
                (0..len.min(300)).map(|_| from_i64(low + rng.random_range(0..10))).collect();
            for &edge_value in
                [from_i64(low), from_i64(outlier.0), from_i64(low + 10), from_i64(low - 1)]
                    .iter()
                    .chain(edge_values)
            {
                let index = rng.random_range(..values.len().max(1));
                let original =
                    values.get_mut(index).map(|value| std::mem::replace(value, edge_value));
                check_encode::<T, u8>(cpu, &values, &dense_range);
                check_encode::<T, u32>(cpu, &values, &dense_range);
                original.into_iter().for_each(|original| values[index] = original);
            }
        }
    });
}

#[test]
fn encode_matches_reference_for_every_type() {
    check_encode_for_type(|value| Flag(value as u8), &[Flag(255)]);
    check_encode_for_type(|value| value as i8, &[i8::MIN, i8::MAX]);
    check_encode_for_type(|value| value as u8, &[u8::MAX]);
    check_encode_for_type(|value| value as i16, &[i16::MIN, 256]);
    check_encode_for_type(|value| value as u16, &[u16::MAX, 256]);
    check_encode_for_type(|value| value as i32, &[i32::MIN, i32::MAX, 256]);
    check_encode_for_type(|value| value as u32, &[u32::MAX, 1 << 31]);
    check_encode_for_type(|value| value, &[i64::MIN, i64::MAX, 1 << 32, -(1 << 32), 1 << 31, 256]);
    check_encode_for_type(|value| value as u64, &[u64::MAX, 1 << 63, 1 << 32]);
    check_encode_for_type(
        |value| value as f32,
        &[f32::NAN, f32::INFINITY, 0.5, 1e-30, -0.0, 3e9, -25_165_824.0],
    );
    check_encode_for_type(
        |value| value as f64,
        &[f64::NAN, f64::NEG_INFINITY, 1.5, 1e-300, -0.0, 4_294_967_296.0, 1e300],
    );
}

#[test]
fn linear_search_matches_reference() {
    for_each_case(|cpu, len, rng| {
        let candidates =
            [7, -1, 0, i32::MAX.into(), i32::MIN.into(), 7 + (1 << 32), i64::MAX, i64::MIN];
        let values: Vec<i64> =
            (0..len).map(|_| candidates[rng.random_range(..candidates.len())]).collect();
        for labels in (0..candidates.len()).map(|count| &candidates[..count]) {
            let find_code =
                |value| labels.iter().position(|label| label == value).map_or(0, |index| index + 1);
            let expected: Vec<_> = values.iter().map(|value| find_code(value) as u8).collect();
            let mut out = vec![99; len];
            assert_eq!(linear_search::find(cpu, &values, labels, &mut out), expected.contains(&0));
            assert_eq!(out, expected);
        }
        let (floats, mut out) = ([7.0, 7.5, f64::NAN, -0.0].repeat(len), vec![99u32; 4 * len]);
        linear_search::find(cpu, &floats, &[0, 7], &mut out);
        assert_eq!(out, [2, 0, 0, 1].repeat(len));
    });
}

#[test]
fn conversions_match_reference() {
    for_each_case(|cpu, len, rng| {
        let mut values: Vec<i32> = (0..len).map(|_| [-1, 5][rng.random_range(..2usize)]).collect();
        let widen_values = || values.iter().map(|&value| i64::from(value));
        assert_eq!(
            convert::find_bounds(cpu, &values),
            (widen_values().min().unwrap_or(i64::MAX), widen_values().max().unwrap_or(i64::MIN))
        );
        let (mut flags, mut floats) = (vec![9; len], vec![0.0; len]);
        assert!(convert::write_indicators(cpu, &values, [-1, 5], &mut flags));
        assert!(flags.iter().zip(&values).all(|(&flag, &value)| flag == u8::from(value > 0)));
        convert::convert_to_floats(cpu, &values, &mut floats);
        assert!(floats.iter().zip(&values).all(|(&float, &value)| float == f64::from(value)));
        assert_eq!(convert::are_all_non_negative_finite(cpu, &floats), !values.contains(&-1));
        assert_eq!(convert::are_all_within(cpu, &floats, 1.0), !values.contains(&5));
        if let Some(last) = values.last_mut() {
            *last = 4;
            assert!(!convert::write_indicators(cpu, &values, [-1, 5], &mut flags));
        }
    });
}

#[test]
fn recode_kernels_match_reference() {
    for_each_case(|cpu, len, rng| {
        let table: [u8; 64] = generate_bytes(rng, 64, 255).try_into().unwrap();
        let mut codes = generate_bytes(rng, len, 64);
        let expected: Vec<_> = codes.iter().map(|&code| table[usize::from(code)]).collect();
        assert_eq!(recode::translate(cpu, &table, &mut codes), expected.contains(&0));
        assert_eq!(codes, expected);

        let mut generate_column = || {
            generate_bytes(rng, len, 4)
                .iter()
                .map(|&code| if code == 0 { u8::MISSING } else { code })
                .collect::<Vec<_>>()
        };
        let (truth, pred) = (generate_column(), generate_column());
        for drop_missing_pred in [false, true] {
            let (mut t, mut p) = (truth.clone(), pred.clone());
            recode::clear_dropped_rows(cpu, &mut t, &mut p, 3, drop_missing_pred);
            for row in 0..len {
                let expected = match (truth[row], pred[row]) {
                    (3 | 255, _) => (0, 0),
                    (_, 255) if drop_missing_pred => (0, 0),
                    (class, 3 | 255) => (class, 0),
                    pair => pair,
                };
                assert_eq!((t[row], p[row]), expected);
            }
        }
    });
}

#[test]
fn count_equal_does_not_overflow_lanes() {
    for_each_case(|cpu, len, rng| {
        for upper_bound in [1, 7] {
            let values = generate_bytes(
                rng,
                2 * len.next_multiple_of(histogram::COUNT_EQUAL_TILE_BYTES),
                upper_bound,
            );
            let mut counters = [0u32; 7];
            let targets: Vec<_> = (0..7).map(|value| (value, u32::from(value))).collect();
            histogram::count_equal(cpu, &values, &targets, &mut counters, Prefetcher::default());
            assert_eq!(
                counters,
                std::array::from_fn(|value| values
                    .iter()
                    .map(|&byte| u32::from(usize::from(byte) == value))
                    .sum::<u32>())
            );
        }
    });
}

#[test]
fn split_diagonal_separates_misclassified_rows() {
    for_each_case(|cpu, len, rng| {
        let (truth, pred) = (generate_bytes(rng, len, 4), generate_bytes(rng, len, 3));
        let [mut diagonal, mut off_diagonal_truth, mut off_diagonal_pred] =
            [(); 3].map(|()| vec![0; len + 64]);
        let match_count = search::split_diagonal(
            cpu,
            [&truth, &pred],
            &mut diagonal,
            [&mut off_diagonal_truth, &mut off_diagonal_pred],
        );
        let rows = truth.iter().zip(&pred);
        assert!(
            rows.clone().zip(diagonal).all(|((t, p), code)| code == if t == p { *t } else { 255 })
        );
        assert!(
            rows.filter(|(t, p)| t != p)
                .eq(off_diagonal_truth.iter().zip(&off_diagonal_pred).take(match_count))
        );
    });
}

#[test]
fn count_flags_treats_nonzero_bytes_as_true() {
    for_each_case(|cpu, len, rng| {
        let len = len.next_multiple_of(64);
        for (truth, pred) in [
            (generate_bytes(rng, len, 2), generate_bytes(rng, len, 2)),
            (vec![255; len], generate_bytes(rng, len, 3)),
        ] {
            let count = |predicate: fn(u8, u8) -> bool| {
                truth.iter().zip(&pred).filter(|&(&t, &p)| predicate(t, p)).count() as u32
            };
            let expected = [count(|t, p| t > 0 && p > 0), count(|t, _| t > 0), count(|_, p| p > 0)];
            assert_eq!(
                histogram::count_flags(cpu, &truth, &pred),
                (expected, truth.iter().copied().max().unwrap_or(0))
            );
        }
    });
}

#[test]
fn search_kernels_match_reference() {
    for_each_case(|cpu, len, rng| {
        let values: Vec<u32> = generate_bytes(rng, len, 10).into_iter().map(u32::from).collect();
        let mut out = vec![0; len + 64];
        let match_count = search::find_at_least(cpu, &values, 8, &mut out);
        assert!(
            out[..match_count]
                .iter()
                .map(|&row| row as usize)
                .eq((0..len).filter(|&row| values[row] >= 8))
        );
        assert_eq!(search::contains(cpu, &values, 9), values.contains(&9));

        let [truth, pred] = [50, 77]
            .map(|run_len| (0..len).map(|row| (row / run_len % 3) as u8).collect::<Vec<_>>());
        let ends = (1..=len).filter(|&end| {
            end == len || (truth[end], pred[end]) != (truth[end - 1], pred[end - 1])
        });
        match search::find_run_ends(cpu, &truth, &pred, &mut out, Prefetcher::default()) {
            Some(match_count) => {
                assert!(out[..match_count].iter().map(|&end| end as usize).eq(ends))
            }
            None => assert!(len <= 64),
        }
        assert_eq!(
            search::find_run_ends(
                cpu,
                &generate_bytes(rng, len, 9),
                &pred,
                &mut out,
                Prefetcher::default()
            ),
            None
        );

        let flags = generate_bytes(rng, 3 * len + 64, 2);
        let mut row_ends = [0; 4];
        let mut column_codes = vec![0; 3 * len + 64];
        search::list_flags(cpu, &flags, len, &mut row_ends, &mut column_codes);
        for row in 0..3 {
            let columns = column_codes[row_ends[row]..row_ends[row + 1]]
                .iter()
                .map(|&code| code as usize - 1);
            assert!(columns.eq((0..len).filter(|column| flags[row * len + column] == 1)));
        }
    });
}

#[test]
fn stack_accumulates_tp_fn_and_fp() {
    for_each_case(|cpu, len, rng| {
        let (truth, pred) = (generate_bytes(rng, len, 2), generate_bytes(rng, len, 2));
        let mut sums = [(); 3].map(|()| vec![7; len]);
        histogram::accumulate_indicators(
            cpu,
            &truth,
            &pred,
            sums.each_mut().map(|sum| &mut sum[..]),
        );
        for (sum, pair) in sums.iter().zip([(1, 1), (1, 0), (0, 1)]) {
            assert!((0..len).all(|row| sum[row] == 7 + u8::from((truth[row], pred[row]) == pair)));
        }
    });
}

#[test]
fn bucket_indices_are_monotonic_in_score() {
    for_each_case(|cpu, len, rng| {
        let mut scores: Vec<_> = (0..len)
            .map(|_| f64::from_bits(rng.random()))
            .filter(|score| !score.is_nan())
            .collect();
        scores.extend([f64::NEG_INFINITY, -0.0, 0.0, 0.25, 0.5, f64::INFINITY]);
        scores.sort_by(f64::total_cmp);
        for (prefer_linear, low, high) in
            [(true, 0.0, 1.0), (false, -1.0, 1.0), (true, f64::MIN, f64::MAX), (true, 2.0, 2.0)]
        {
            let scale = scores::BucketScale::new(prefer_linear, low, high, 64);
            let table = TableShape { code_count: 1, table_row_count: 1, log2_replicas: 0 };
            let mut indices = vec![0; scores.len()];
            scores::compute_bucket_indices(
                cpu,
                scale,
                table,
                &scores,
                &vec![0; scores.len()],
                &mut indices,
            );
            assert!(
                indices.is_sorted()
                    && indices
                        .iter()
                        .zip(&scores)
                        .all(|(&index, &score)| index < 64 && index == scale.find_bucket(score))
            );
        }
    });
}

#[test]
fn radix_sort_handles_every_key_width() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for (len, bits) in LENGTHS.into_iter().flat_map(|len| [0, 1, 11, 12, 23, 32].map(|b| (len, b)))
    {
        let mut key = || rng.random::<u32>().unbounded_shr(32 - bits);
        let mut items: Vec<_> = (0..len).map(|_| [key() % 3, key()]).collect();
        let mut expected = items.clone();
        expected.sort_unstable();
        sort::radix_sort_by_keys(&mut items, [3, 1 << bits], |&keys| keys).unwrap();
        assert_eq!(items, expected);
    }
}
