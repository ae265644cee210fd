//! Keeps the graphs that an adapter has translated.

use rustc_hash::FxHashMap;

/// The nodes to keep: a model that is split between devices sends many small graphs, and one that
/// is not sends a few large ones.
const BUDGET: usize = 1 << 15;
/// What an entry costs besides its nodes.
const OVERHEAD: usize = 4;
/// So many of the latest stay, however large they are.
const LATEST: usize = 4;

/// Past its budget it drops the older of two entries drawn by lot. Dropping the oldest of all would
/// miss every time in a round of graphs that is only just too long.
pub(crate) struct Cache<T> {
    entries: Vec<Entry<T>>,
    /// The places in `entries`, the newest last.
    by_key: FxHashMap<u64, Vec<usize>>,
    cost: usize,
    clock: u64,
    lots: u64,
}

struct Entry<T> {
    key: u64,
    cost: usize,
    used: u64,
    value: T,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), by_key: FxHashMap::default(), cost: 0, clock: 0, lots: 0 }
    }
}

impl<T> Cache<T> {
    /// The first answer of `fits` for an entry of this key.
    pub fn find<R>(&mut self, key: u64, mut fits: impl FnMut(&mut T) -> Option<R>) -> Option<R> {
        self.by_key.get(&key)?.iter().rev().find_map(|&index| {
            let entry = &mut self.entries[index];
            let answer = fits(&mut entry.value)?;
            self.clock += 1;
            entry.used = self.clock;
            Some(answer)
        })
    }

    pub fn insert(&mut self, key: u64, nodes: usize, value: T) {
        let cost = nodes + OVERHEAD;
        self.cost += cost;
        while self.cost > BUDGET && self.entries.len() >= LATEST {
            let drawn = [self.draw(), self.draw()];
            let older =
                drawn[usize::from(self.entries[drawn[1]].used < self.entries[drawn[0]].used)];
            let newer = self.entries.iter().filter(|entry| entry.used > self.entries[older].used);
            if newer.take(LATEST - 1).count() == LATEST - 1 {
                self.remove(older);
            }
        }
        self.clock += 1;
        self.by_key.entry(key).or_default().push(self.entries.len());
        self.entries.push(Entry { key, cost, used: self.clock, value });
    }

    /// A linear congruential generator, so that runs repeat.
    fn draw(&mut self) -> usize {
        self.lots = self.lots.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.lots >> 33) as usize % self.entries.len()
    }

    fn remove(&mut self, index: usize) {
        let Entry { key, cost, .. } = self.entries.swap_remove(index);
        self.cost -= cost;
        let places = self.by_key.entry(key).or_default();
        places.retain(|&place| place != index);
        if places.is_empty() {
            self.by_key.remove(&key);
        }
        if let Some(moved) = self.entries.get(index) {
            let places = self.by_key.get_mut(&moved.key).into_iter().flatten();
            places.filter(|place| **place == self.entries.len()).for_each(|place| *place = index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The misses in the last of several rounds of graphs, some of which share a key.
    fn misses(graphs: usize, nodes: usize) -> usize {
        let mut cache = Cache::default();
        let mut round = || {
            let mut missed = 0;
            for graph in 0..graphs {
                let key = graph as u64 / 2;
                if cache.find(key, |&mut kept| (kept == graph).then_some(())).is_none() {
                    cache.insert(key, nodes, graph);
                    missed += 1;
                }
            }
            assert!(cache.cost <= BUDGET || cache.entries.len() <= LATEST);
            missed
        };
        [(); 6].map(|()| round())[5]
    }

    #[test]
    fn misses_grow_gently_past_the_budget() {
        let fitting = BUDGET / (60 + OVERHEAD);
        assert_eq!(misses(fitting, 60), 0);
        assert!((1..fitting / 4).contains(&misses(fitting + fitting / 25, 60)));
    }

    #[test]
    fn a_few_huge_graphs_stay() {
        assert_eq!(misses(LATEST, 10 * BUDGET), 0);
        assert!(misses(LATEST + 1, 10 * BUDGET) > 0);
    }
}
