//! Bounds the comparisons that no index can make cheap. A file that uses up its share fails.

use super::widening::Widening;
use std::cell::Cell;

/// A step is about one byte compared.
const STEPS_PER_FILE: usize = 100_000_000;
/// The steps charged for a search in a table or a sorted list.
pub const LOOK_UP: usize = 4;
/// The steps charged for something that is built and kept, which bounds memory too.
pub const GRANT: usize = 200;
const MAX_GRANTS: usize = 50_000;

pub struct Work(Cell<usize>);

impl Default for Work {
    fn default() -> Self {
        Self(Cell::new(STEPS_PER_FILE))
    }
}

impl Work {
    /// Whether there is any left. After a "no" the rule's answer is thrown away, so it only has to stop.
    pub fn spend(&self, steps: usize) -> bool {
        self.0.set(self.0.get().saturating_sub(steps));
        !self.is_spent()
    }

    pub fn give_up(&self) {
        self.0.set(0);
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }

    /// Judges each way to pick one item of every list. Too many of them count as one widening.
    pub fn judge_each<T, const N: usize>(
        &self,
        lists: [&[T]; N],
        judge: impl Fn([&T; N]) -> Option<Widening>,
    ) -> Vec<Widening> {
        let count = lists.iter().fold(1, |count: usize, list| count.saturating_mul(list.len()));
        if count > MAX_GRANTS + lists.iter().map(|list| list.len()).sum::<usize>() {
            return vec![Widening::new("too much to compare", format!("over {MAX_GRANTS} changed grants"))];
        }
        let pick = |number: usize| {
            let mut stride = count;
            lists.map(|list| {
                stride /= list.len();
                &list[number / stride % list.len()]
            })
        };
        (0..count).take_while(|_| self.spend(GRANT)).map(pick).filter_map(judge).collect()
    }
}
