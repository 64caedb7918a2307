//! Benchmarks each hot kernel on one cached block, at every SIMD level. Run with `cargo bench`.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use fbeta::kernel::counter::WeightedCounter;
use fbeta::kernel::number::DenseRange;
use fbeta::kernel::pairs::{self, PairBlock};
use fbeta::kernel::table_shape::TableShape;
use fbeta::kernel::{Prefetcher, convert, histogram, list_levels, search};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const BLOCK_ROWS: usize = 4096;

fn benchmark_kernels(criterion: &mut Criterion) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let values: Vec<i64> = (0..BLOCK_ROWS).map(|_| rng.random_range(0..10)).collect();
    let bytes: Vec<_> = values.iter().map(|&value| value as u8).collect();
    let counter_indices: Vec<u32> = (0..BLOCK_ROWS).map(|_| rng.random_range(0..400)).collect();
    let runs: Vec<_> = (0..BLOCK_ROWS).map(|row| (row / 100) as u8).collect();
    let targets: Vec<_> = (0..10).map(|value| (value, u32::from(value))).collect();
    let (mut codes, mut out, prefetcher) =
        (vec![0u8; BLOCK_ROWS], vec![0; BLOCK_ROWS + 64], Prefetcher::default());
    let (label_columns, dense_range) = ([&values[..]; 2], Some(DenseRange::new(0, 10)));
    let table = TableShape { code_count: 11, table_row_count: 11, log2_replicas: 2 };

    for (name, cpu) in list_levels() {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(BLOCK_ROWS as u64));
        let mut bench = |name: &str, kernel: &mut dyn FnMut() -> usize| {
            group.bench_function(name, |bencher| bencher.iter(&mut *kernel));
        };
        bench("encode int64", &mut || {
            convert::encode(cpu, &values, &DenseRange::new(0, 10), &mut codes).into()
        });
        bench("count pairs", &mut || {
            let block = PairBlock {
                label_columns,
                dense_range,
                groups: None,
                weights: &[(); BLOCK_ROWS],
                prefetcher,
            };
            pairs::count_pairs(cpu, block, table, true, &mut [0u32; 484])
        });
        let mut weighted_counters: [WeightedCounter; 484] = bytemuck::Zeroable::zeroed();
        bench("count weighted pairs", &mut || {
            let block = PairBlock {
                label_columns,
                dense_range,
                groups: None,
                weights: &[0.1; BLOCK_ROWS],
                prefetcher,
            };
            pairs::count_pairs(cpu, block, table, true, &mut weighted_counters)
        });
        bench("compare with 10 values", &mut || {
            let mut counters = [0u32; 10];
            histogram::count_equal(cpu, &bytes, &targets, &mut counters, prefetcher);
            counters[0] as usize
        });
        bench("find at least", &mut || search::find_at_least(cpu, &counter_indices, 320, &mut out));
        bench("find runs", &mut || {
            search::find_run_ends(cpu, &runs, &runs, &mut out, prefetcher).unwrap_or(0)
        });
    }
}

criterion_group!(benches, benchmark_kernels);
criterion_main!(benches);
