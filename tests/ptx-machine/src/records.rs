//! What the log records: launches with their counters and findings, copies and waits.

use std::fmt;
use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// One line of the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Record {
    /// A kernel ran.
    Launch(Box<Launch>),
    /// Device memory was allocated.
    Allocate {
        /// The size of the allocation.
        bytes: u64,
    },
    /// An allocation was refused.
    Refuse {
        /// The size that was asked for.
        bytes: u64,
    },
    /// A copy from the host to the device.
    Upload {
        /// The size of the copy.
        bytes: u64,
    },
    /// A copy from the device to the host.
    Download {
        /// The size of the copy.
        bytes: u64,
    },
    /// A copy within the device.
    Copy {
        /// The size of the copy.
        bytes: u64,
    },
    /// The host waited for a stream, an event or the whole device.
    Wait,
}

impl Record {
    /// The records in the text of a log.
    pub fn parse_log(text: &str) -> serde_json::Result<Vec<Record>> {
        text.lines().map(serde_json::from_str).collect()
    }
}

/// What one launch did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// The kernel's name in the PTX.
    pub kernel: String,
    /// The number of cubes.
    pub cubes: u64,
    /// The number of units in a cube.
    pub units: u64,
    /// The shared memory of a cube, static and dynamic.
    pub shared_bytes: u64,
    /// What the kernel did.
    #[serde(flatten)]
    pub counters: Counters,
    /// What the checker found, harmless or not, in the order of the code.
    pub findings: Vec<Finding>,
}

impl Launch {
    /// The findings that count: all but those of writes that left memory as it was.
    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.same_value)
    }
}

/// Declares a struct of counts that add up field by field, with `+=` or `sum`.
macro_rules! counts {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
                let mut total = Self::default();
                parts.for_each(|part| total += part);
                total
            }
        }
    };
}

counts! {
    /// What a cube must do in sequence: between each two barriers, the most that any warp does.
    CriticalPath {
        /// Instructions, as in [`Counters::warp_instructions`].
        instructions: u64,
        /// Accesses to global memory that give a result.
        loads: u64,
        /// Fences of device or system scope.
        device_fences: u64,
        /// Barriers of the cube.
        barriers: u64,
    }
}

counts! {
    /// What kernels did. An instruction counts once for its warp, unless a field says otherwise.
    Counters {
        /// Instructions, without the moves and the like that an assembler mostly removes.
        warp_instructions: u64,
        /// The same instructions, counted once for each active lane.
        lane_instructions: u64,
        /// Quotients, roots and transcendental functions.
        slow_instructions: u64,
        /// Loads from global memory.
        global_loads: u64,
        /// Stores to global memory, with atomics.
        global_stores: u64,
        /// Atomics on global memory.
        atomics: u64,
        /// The sectors of 32 bytes that each global access touches, summed.
        sectors: u64,
        /// The cache lines of 128 bytes that each global access touches, summed.
        lines: u64,
        /// Accesses to shared memory.
        shared_accesses: u64,
        /// The turns that those accesses take, which bank conflicts raise.
        shared_turns: u64,
        /// Accesses to local memory.
        local_accesses: u64,
        /// Fences of device or system scope.
        device_fences: u64,
        /// Fences of block scope.
        block_fences: u64,
        /// Barriers, counted once for their cube.
        barriers: u64,
        /// Shuffles, votes, reductions, matches and warp barriers.
        plane_operations: u64,
        /// The critical paths of all cubes, summed.
        all_paths: CriticalPath,
        /// The path of the cube with the most instructions. Over launches these add up too.
        longest_path: CriticalPath,
    }
}

/// One kind of fault at one place in a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// What is wrong.
    pub kind: FindingKind,
    /// Whether the racing write left memory as it was, which makes it harmless.
    pub same_value: bool,
    /// The instruction's line in the PTX.
    pub line: u32,
    /// The line of the other access or barrier, or 0 if none is known.
    pub other_line: u32,
    /// The instruction's text.
    pub instruction: String,
    /// How often the launch met it.
    pub count: u64,
}

/// What the checker can find. It is displayed as the log spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FindingKind {
    /// Nothing orders a write after another unit's write.
    #[serde(rename = "race: write after write")]
    WriteAfterWrite,
    /// Nothing orders a read after another unit's write.
    #[serde(rename = "race: read after write")]
    ReadAfterWrite,
    /// Nothing orders a write after another unit's read.
    #[serde(rename = "race: write after read")]
    WriteAfterRead,
    /// A read of shared memory that the cube has not written.
    #[serde(rename = "unwritten read: shared")]
    UnwrittenShared,
    /// A read of global memory that neither the host nor a kernel has written.
    #[serde(rename = "unwritten read: global")]
    UnwrittenGlobal,
    /// Only some lanes of a warp reach a barrier.
    #[serde(rename = "divergent barrier: within a warp")]
    DivergentBarrier,
    /// The warps of a cube wait at different barriers, or some have exited.
    #[serde(rename = "divergent barrier: between warps")]
    DivergentWarps,
    /// The lanes in a plane operation are not those that its mask names.
    #[serde(rename = "divergent plane operation")]
    DivergentPlane,
}

impl fmt::Display for FindingKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
