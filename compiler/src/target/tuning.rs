//! The sizes that the compiler is free to choose. Any listed value gives right results.

use ggbay_core::{Error, Result};

use super::{Capabilities, Facts};

macro_rules! knobs {
    ($($(#[$doc:meta])* $name:ident: $values:expr, default [$gpu:expr, $cpu:expr];)*) => {
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub struct Tuning {
            $($(#[$doc])* pub $name: usize,)*
        }

        impl Tuning {
            /// Each knob with its values.
            pub const KNOBS: &[(&str, &[usize])] = &[$((stringify!($name), &$values)),*];

            /// The defaults for a GPU or a processor, with those of the vendor whose intrinsics it uses.
            pub fn new(facts: &Facts, capabilities: &Capabilities) -> Self {
                let mut tuning = Self { $($name: if facts.is_cpu { $cpu } else { $gpu },)* };
                if facts.many_registers {
                    (tuning.tiled_first, tuning.planar_first) = (0, 0);
                    (tuning.attention_sums, tuning.attention_unroll) = (64, 4);
                }
                tuning.build_ahead = facts.parallel_builds.into();
                tuning.tiled_integer = capabilities.dot_product.into();
                tuning.attention_halves = capabilities.packed_halves.into();
                capabilities.vendor.inspect(|vendor| (vendor.tune)(&mut tuning, facts, capabilities));
                tuning
            }

            fn values(&self) -> Vec<usize> {
                vec![$(self.$name),*]
            }

            fn knob(&mut self, name: &str) -> Option<&mut usize> {
                match name {
                    $(stringify!($name) => Some(&mut self.$name),)*
                    _ => None,
                }
            }
        }

    };
}

knobs! {
    /// Threads in a work-group of the matrix-vector kernel.
    vector_threads: [64, 128, 256, 512, 1024], default [128, 64];
    /// Threads that share a row.
    vector_lanes: [8, 16, 32, 64], default [32, 8];
    /// Pairs of rows that they take at once.
    vector_pairs: [1, 2, 4], default [1, 1];
    /// Groups of each row that a thread has under way.
    vector_depth: [1, 2, 4], default [1, 1];
    /// The bytes of each row that those may hold; too many spill registers.
    vector_bytes: [40, 54, 80, 108], default [40, 40];
    /// The most threads that share a row where each column has its own work-groups, as with experts.
    vector_set_lanes: [8, 16, 32, 64], default [8, 64];
    /// Threads on each compute unit, where work-groups stage columns for themselves.
    vector_occupancy: [256, 512, 1024, 1536, 2048], default [1024, 256];
    /// The depth up to which the first weights load during that staging, on a device with shuffles.
    vector_early: [0, 1, 2, 4], default [0, 0];
    /// Threads on each compute unit, up to which more threads share each row.
    vector_fill: [0, 512, 1024, 2048, 4096], default [1024, 0];
    /// Whether work-groups stage columns for themselves wherever local memory allows, and not only
    /// for the smallest products.
    vector_local: [0, 1], default [0, 1];
    /// Whether columns become 8-bit integers although the device has no dot-product instruction.
    vector_integer: [0, 1], default [0, 0];
    /// The most columns that go to the matrix-vector kernel.
    vector_columns: [2, 4, 8, 16], default [8, 8];
    /// The same, where tensor cores are the alternative.
    vector_columns_tensor: [1, 2, 4, 8], default [2, 2];
    /// There, the most choices for each eight experts that go to the matrix-vector kernel.
    vector_choices: [1, 2, 4, 8, 16], default [4, 4];
    /// The most columns that go to the narrow product on tensor cores.
    narrow_columns: [8, 16, 24, 32, 48, 64], default [64, 64];
    /// The Ki weights that each compute unit may decode again there, for tiles after the first.
    narrow_repeats: [0, 256, 512, 768, 1024, 2048], default [768, 768];
    /// The most columns of each expert that go to it.
    narrow_expert_columns: [2, 4, 8, 16, 32], default [8, 8];
    /// Threads in one of its work-groups.
    narrow_threads: [256, 512, 1024], default [512, 512];
    /// The same for experts.
    narrow_expert_threads: [128, 256, 512], default [256, 256];
    /// The KiB that one of its work-groups may load to stage columns for itself.
    narrow_local: [0, 64, 128, 256, 512], default [256, 256];
    /// Whether wide products use warp groups, where the device has them.
    tensor_warp_groups: [0, 1], default [1, 1];
    /// The tile of the tensor-core product, counted from 1; 0 chooses by size.
    tensor_shape: [0, 1, 2, 3, 4], default [0, 0];
    /// The most warp groups that share out the sums of one tile, where tiles are few.
    tensor_ways: [1, 2, 4], default [4, 4];
    /// The largest tile that the portable product may take, counted from the largest of all.
    tiled_first: [0, 1, 2, 3, 4], default [2, 2];
    /// Steps of its inner loop that are unrolled.
    tiled_unroll: [1, 4, 8, 16, 32], default [8, 1];
    /// Whether many columns become 8-bit integers. They do where dot products are an instruction.
    tiled_integer: [0, 1], default [0, 0];
    /// As `tiled_first`, for the products by dot products and by shared matrix instructions.
    planar_first: [0, 1, 2, 3, 4, 5], default [3, 5];
    /// The groups of 32 elements that those bring into local memory at a time.
    planar_groups: [1, 2, 4], default [2, 2];
    /// For tests, a matrix instruction played slowly: RDNA 3's, RDNA 4's, or DPAS in 8 or 16 lanes.
    matrix_stand_in: [0, 1, 2, 3, 4], default [0, 0];
    /// Threads in a work-group of attention for few queries.
    attention_threads: [64, 128, 256, 512, 1024], default [256, 64];
    /// Keys that each of its threads has under way.
    attention_keys: [1, 2, 4, 8], default [4, 2];
    /// The longest context that one work-group takes alone.
    attention_whole: [256, 512, 1024, 2048], default [512, 512];
    /// There, the heads of queries for each compute unit up to which each has a work-group.
    attention_rows: [0, 2, 4, 8, 16], default [8, 2];
    /// Whether many queries take the portable tiled kernel, where they take no tensor cores.
    attention_tiled: [0, 1], default [1, 1];
    /// The sums that one of its threads should keep at most, with a shared matrix instruction too.
    attention_sums: [16, 32, 64], default [16, 64];
    /// Whether that kernel multiplies pairs of halves. It does where those are an instruction.
    attention_halves: [0, 1], default [0, 0];
    /// Steps of its inner loops that are unrolled.
    attention_unroll: [1, 2, 4], default [1, 4];
    /// Threads in a work-group of tensor-core attention.
    attention_tensor_threads: [64, 128, 256], default [128, 128];
    /// The turns that a work-group may take over a small op that follows another in one launch.
    /// With 0, no small ops share a launch.
    chain_turns: [0, 1, 2, 4, 8, 16, 32], default [2, 0];
    /// Whether products of few columns share launches with their neighbours. It has no effect where
    /// work-groups cannot wait for each other.
    trains: [0, 1], default [1, 1];
    /// For tests, whether a processor plays them. That may hang unless work-groups start in order.
    /// PoCL 3.1 may take many minutes to build one of four cars, and the next time seconds.
    train_stand_in: [0, 1], default [0, 0];
    /// Whether CLBlast takes wide dense products. It has no disk cache, so every start compiles it.
    clblast: [0, 1], default [0, 0];
    /// Whether a model's kernels for other batch sizes are built while the host is idle. They are
    /// where the driver builds several at once, so that the host never waits for one of them.
    build_ahead: [0, 1], default [0, 0];
    /// Whether a launch passes null where it would repeat its first buffer, for the kernel to put
    /// right. NVIDIA's driver takes a twentieth of a launch's time for each buffer.
    null_repeats: [0, 1], default [0, 0];
    /// Whether the small results that a graph had read of it last time are fetched along with it.
    read_ahead: [0, 1], default [0, 0];
    /// Threads that copy large writes into pinned memory. With 0, that is left to the driver.
    upload_threads: [0, 2, 4, 8, 16], default [0, 0];
    /// Launches between flushes of the queue.
    flush_every: [1, 4, 16, 64, 4096], default [64, 64];
}

impl Tuning {
    pub fn set(&mut self, name: &str, value: usize) -> Result<()> {
        let values = Self::KNOBS.iter().find(|(knob, _)| *knob == name).map(|&(_, values)| values);
        match (self.knob(name), values) {
            (Some(knob), Some(values)) if values.contains(&value) => {
                *knob = value;
                Ok(())
            }
            (_, Some(values)) => Err(Error::Invalid(format!("{name} must be one of {values:?}"))),
            (_, None) => Err(Error::Invalid(format!("there is no tuning knob {name:?}"))),
        }
    }

    /// This tuning with each other value of one knob, the nearest first.
    pub fn alternatives(&self, name: &str) -> Vec<Self> {
        let mut knobs = Self::KNOBS.iter().zip(self.values());
        let Some((&(_, values), own)) = knobs.find(|((knob, _), _)| *knob == name) else {
            return Vec::new();
        };
        let mut others: Vec<_> = values.iter().copied().filter(|&value| value != own).collect();
        others.sort_by_key(|value| value.abs_diff(own));
        let with = |value: usize| {
            let mut other = self.clone();
            other.set(name, value).ok().map(|()| other)
        };
        others.into_iter().filter_map(with).collect()
    }

    /// The list of pairs that turns `base` into this.
    pub fn changes_from(&self, base: &Self) -> String {
        let knobs = Self::KNOBS.iter().zip(self.values().into_iter().zip(base.values()));
        let changed = knobs.filter(|(_, (ours, theirs))| ours != theirs);
        changed
            .map(|((name, _), (value, _))| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join(",")
    }

    /// This tuning with a list of `knob=value` pairs applied.
    pub fn with(mut self, pairs: &str) -> Result<Self> {
        for pair in pairs.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
            let parsed =
                pair.split_once('=').and_then(|(name, value)| Some((name, value.parse().ok()?)));
            let (name, value) =
                parsed.ok_or_else(|| Error::Invalid(format!("{pair:?} is not knob=number")))?;
            self.set(name, value)?;
        }
        Ok(self)
    }
}
