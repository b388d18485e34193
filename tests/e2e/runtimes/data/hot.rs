// Spends its time in a trait's method, under a generic function.
use std::hint::black_box;

trait Work {
    fn hot(&self) -> u64;
}

struct Mill(u64);

impl Work for Mill {
    #[inline(never)]
    fn hot(&self) -> u64 {
        let (mut sum, mut i) = (0u64, 0);
        while i < self.0 {
            sum = sum.wrapping_mul(31).wrapping_add(i % 7);
            i += 1;
        }
        sum
    }
}

#[inline(never)]
fn middle<W: Work>(work: &W) -> u64 {
    black_box(work.hot()) ^ 1
}

fn main() {
    for _ in 0..20 {
        black_box(middle(&Mill(black_box(500_000))));
    }
}
