//! Tests of the kernels that read model outputs.

use super::*;

fn check_argmax<L: argmax::Lane>(cpu: Level, row_count: usize, rng: &mut Xoshiro256PlusPlus) {
    for class_count in [2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 70] {
        let scores: Vec<_> =
            (0..row_count * class_count).map(|_| L::from(rng.random_range(-9..9))).collect();
        let compute_expected = |row: &[L]| {
            row.iter().position(|score| Some(score) == row.iter().max()).unwrap() as i32
        };
        let mut out = vec![0; row_count];
        argmax::find_row_maxima(
            cpu,
            &scores,
            class_count,
            argmax::KeyMapping::for_integers(true),
            &mut out,
        );
        assert_eq!(out, scores.chunks(class_count).map(compute_expected).collect::<Vec<_>>());
    }
}

#[test]
fn find_row_maxima_matches_reference() {
    for_each_case(|cpu, len, rng| {
        check_argmax::<i16>(cpu, len % 600, rng);
        check_argmax::<i32>(cpu, len % 600, rng);
        check_argmax::<i64>(cpu, len % 600, rng);
    });
}

#[test]
fn find_entity_positions_includes_required_indices() {
    for_each_case(|cpu, len, rng| {
        let [truth, pred]: [Vec<u32>; 2] =
            [(); 2].map(|()| (0..len).map(|_| rng.random_range(0..12u32).min(2)).collect());
        let mut out = vec![0; len + search::OUTPUT_PADDING];
        let match_count = search::find_entity_positions(cpu, [&truth, &pred], [2, 2], 0, &mut out);
        let is_inside = |index: usize| (truth[index], pred[index]) != (2, 2);
        let required_indices = (0..len).filter(|&index| {
            truth[index] != 0 && (is_inside(index) || is_inside(index.max(1) - 1))
        });
        assert!(
            out[..match_count].is_sorted_by(|a, b| a < b)
                && match_count <= required_indices.clone().count() + 17
        );
        required_indices
            .for_each(|index| assert!(out[..match_count].binary_search(&(index as u32)).is_ok()));
    });
}
