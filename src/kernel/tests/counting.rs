//! Compares `count_pairs` with one scalar addition per row. Weight sums must be bit-identical.

use bytemuck::cast_slice;

use super::*;
use crate::kernel::counter::{Counter, WeightedCounter};

/// Checks ten labels starting at `low` (codes if `None`) in up to three groups. `invalidate_row`
/// modifies one random row, and `count_pairs` must stop before that row.
fn check_count_pairs<T: Number, A: Counter>(
    low: Option<i64>,
    get_weight: fn(usize) -> A::Weight,
    invalidate_row: fn(&mut [T; 2], &mut A::Weight),
) {
    for_each_case(|cpu, len, rng| {
        let codes = [(); 2].map(|()| generate_bytes(rng, len, 11).into_iter().map(u32::from));
        let codes: Vec<[u32; 2]> = (codes[0].clone().zip(codes[1].clone()))
            .map(|pair| [pair.0, pair.1].map(|code| code.max(low.is_some().into())))
            .collect();
        let to_stored_value =
            |code: u32| T::from_f64((i64::from(code) + low.unwrap_or(1) - 1) as f64);
        let mut values: Vec<_> = codes.iter().map(|pair| pair.map(to_stored_value)).collect();
        let mut weights: Vec<_> = (0..len).map(get_weight).collect();
        let invalid_row = if low.is_some() { rng.random_range(..=2 * len).min(len) } else { len };
        if invalid_row < len {
            invalidate_row(&mut values[invalid_row], &mut weights[invalid_row]);
        }
        let [truth, pred]: [Vec<T>; 2] =
            [0, 1].map(|column| values.iter().map(|row| row[column]).collect());
        let all_groups: Vec<u32> = generate_bytes(rng, len, 3).into_iter().map(u32::from).collect();
        // One table has more than 256 codes, and the last is large enough to use long tiles.
        for (is_dense, log2_replicas, group_count) in
            [(true, 0, 1), (true, 4, 3), (false, 1, 1), (false, 2, 3), (false, 0, 20_000)]
        {
            let table = TableShape {
                code_count: if log2_replicas == 1 { 300 } else { 11 },
                table_row_count: if is_dense { 11 } else { 3 },
                log2_replicas,
            };
            let counter_count =
                table.compute_counter_index(group_count * table.table_row_count, 0, 0) as usize;
            let [mut counters, mut expected] = [(); 2].map(|()| vec![A::zeroed(); counter_count]);
            let groups = (group_count > 1).then_some(&all_groups[..]);
            let dense_range = low.map(|low| DenseRange::new(low, 10));
            let block = pairs::PairBlock {
                label_columns: [&truth, &pred],
                dense_range,
                groups,
                weights: &weights,
                prefetcher: Prefetcher::default(),
            };
            let counted_rows = pairs::count_pairs(cpu, block, table, is_dense, &mut counters);
            assert!(
                counted_rows <= invalid_row
                    && (invalid_row < len || counted_rows == len)
                    && invalid_row - counted_rows < 1024
            );
            for (row, &[t, p]) in codes.iter().enumerate().take(counted_rows) {
                let first_table_row =
                    groups.map_or(0, |groups| groups[row] * table.table_row_count);
                let mut add = |table_row, code| {
                    expected[table.compute_counter_index(first_table_row + table_row, code, row)
                        as usize]
                        .add(weights[row])
                };
                match (is_dense, t == p) {
                    (true, _) => add(t, p),
                    (false, true) => add(0, t),
                    (false, false) => [(1, t), (2, p)]
                        .into_iter()
                        .for_each(|(table_row, code)| add(table_row, code)),
                }
            }
            // The false positives of `NO_CODE` are never read, so exclude them from the comparison.
            for table_row in (0..group_count).filter(|_| !is_dense).map(|group| 3 * group + 2) {
                let unread = table.compute_counter_index(table_row, 0, 0) as usize
                    ..table.compute_counter_index(table_row, 1, 0) as usize;
                counters[unread.clone()].copy_from_slice(&expected[unread]);
            }
            assert!(cast_slice::<_, u8>(&counters) == cast_slice::<_, u8>(&expected));
        }
    });
}

fn compute_weight(row: usize) -> f64 {
    (row as f64).sin().powi(30)
}

#[test]
fn count_pairs_accepts_both_code_widths() {
    check_count_pairs::<u8, u32>(None, drop, |_, _| ());
    check_count_pairs::<u32, WeightedCounter>(None, |row| (row as f64).sin().powi(21), |_, _| ());
}

#[test]
fn count_pairs_stops_before_first_invalid_tile() {
    check_count_pairs::<i64, u32>(Some(-3), drop, |row, _| row[0] = 7);
    check_count_pairs::<i64, u32>(Some(-3), drop, |row, _| row[1] += 1 << 32);
    check_count_pairs::<i32, u32>(Some(-3), drop, |row, _| row[1] = -4);
    check_count_pairs::<i64, WeightedCounter>(Some(-3), compute_weight, |_, weight| {
        *weight = f64::NAN
    });
    check_count_pairs::<i32, WeightedCounter>(Some(5), compute_weight, |_, weight| *weight = -1.0);
}
