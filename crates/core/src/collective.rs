//! Sums, extremes and votes over the members of a team.
//!
//! Every member must call them, as it must reach a barrier. But they order no memory, which makes
//! them cheaper than [`Team::sum`]. A plane uses shuffles, a wider team joins its planes through
//! shared memory, and a team of one does nothing.
#![expect(missing_docs, reason = "CubeCL's macro makes undocumented items")]

use cubecl::intrinsic;
use cubecl::prelude::*;

use crate::lanes::{self, Mask};
use crate::team::{PLANE_WIDTH, Team, TeamSum};
use crate::{Shuffle, Warps};

/// Without planes, the members whose values each one reads for itself.
const GROUP: u32 = 8;

/// Both have the identity 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Operation {
    Sum,
    Maximum,
}

#[cube]
fn apply(a: u32, b: u32, #[comptime] operation: Operation) -> u32 {
    if comptime![operation == Operation::Sum] { a + b } else { max(a, b) }
}

#[cube]
#[allow(unused_variables, reason = "only the expansion uses them")]
fn exchange(
    #[comptime] warps: Option<Warps>,
    #[comptime] mode: Shuffle,
    value: u32,
    operand: u32,
) -> u32 {
    intrinsic!(|scope| (warps.expect("only warps are planes").shuffle)(scope, mode, value, operand))
}

#[cube]
#[allow(unused_variables, reason = "only the expansion uses them")]
fn vote(#[comptime] warps: Option<Warps>, holds: bool) -> u32 {
    intrinsic!(|scope| (warps.expect("only warps are planes").ballot)(scope, holds))
}

#[cube]
fn scan_plane(team: Team, value: u32, #[comptime] operation: Operation) -> u32 {
    let rank = team.rank % PLANE_WIDTH;
    let mut running = value;
    #[unroll]
    for round in 0..comptime![PLANE_WIDTH.ilog2()] {
        let distance = comptime![1u32 << round];
        let lower = exchange(comptime![team.warps], Shuffle::Up, running, distance);
        running = apply(running, select(rank >= distance, lower, 0u32), operation);
    }
    running
}

#[cube]
fn reduce_plane(team: Team, value: u32, #[comptime] operation: Operation) -> u32 {
    let mut total = value;
    #[unroll]
    for round in 0..comptime![PLANE_WIDTH.ilog2()] {
        total = apply(
            total,
            exchange(comptime![team.warps], Shuffle::Xor, total, comptime![1u32 << round]),
            operation,
        );
    }
    total
}

/// Each group of `size` members gives its total through its last member. Gives the result over
/// the lower groups, and over all.
#[cube]
fn join_groups(
    team: Team,
    group_total: u32,
    #[comptime] size: u32,
    #[comptime] operation: Operation,
) -> (u32, u32) {
    let groups = comptime![team.width / size];
    let mut totals = Shared::<[u32]>::new_slice(comptime![groups as usize]);
    if team.rank % size == size - 1 {
        totals[(team.rank / size) as usize] = group_total;
    }
    team.sync_shared();
    let mut lower = 0u32;
    let mut total = 0u32;
    #[unroll]
    for group in 0..groups {
        lower = select(team.rank / size == group, total, lower);
        total = apply(total, totals[group as usize], operation);
    }
    team.sync_shared();
    (lower, total)
}

/// The result over the members up to and with this one, and over all.
#[cube]
fn scan(team: Team, value: u32, #[comptime] operation: Operation) -> (u32, u32) {
    if comptime![team.width == 1] {
        (value, value)
    } else if comptime![team.width == team.plane_width] {
        let running = scan_plane(team, value, operation);
        (running, shuffle(team, running, PLANE_WIDTH - 1))
    } else if comptime![team.plane_width > 1] {
        let running = scan_plane(team, value, operation);
        let (lower, total) = join_groups(team, running, PLANE_WIDTH, operation);
        (apply(lower, running, operation), total)
    } else {
        let mut values = Shared::<[u32]>::new_slice(comptime![team.width as usize]);
        values[team.rank as usize] = value;
        team.sync_shared();
        let mut running = 0u32;
        #[unroll]
        for member in 0..GROUP {
            let other = values[(team.rank / GROUP * GROUP + member) as usize];
            running = apply(running, select(member <= team.rank % GROUP, other, 0u32), operation);
        }
        let (lower, total) = join_groups(team, running, GROUP, operation);
        (apply(lower, running, operation), total)
    }
}

#[cube]
fn reduce(team: Team, value: u32, #[comptime] operation: Operation) -> u32 {
    if comptime![team.width > 1 && team.width == team.plane_width] {
        reduce_plane(team, value, operation)
    } else {
        let (_, total) = scan(team, value, operation);
        total
    }
}

/// Adds up one value from each member.
#[cube]
pub fn sum(team: Team, value: u32) -> TeamSum {
    let (running, total) = scan(team, value, Operation::Sum);
    TeamSum { before: running - value, total }
}

/// [`TeamSum::total`] alone.
#[cube]
pub fn total(team: Team, value: u32) -> u32 {
    reduce(team, value, Operation::Sum)
}

/// Like [`sum()`], but `before` covers whole planes: those of lower rank than this member's.
#[cube]
pub fn sum_by_plane(team: Team, value: u32) -> TeamSum {
    if comptime![team.plane_width > 1] {
        let own = reduce_plane(team, value, Operation::Sum);
        let (before, total) = join_groups(team, own, PLANE_WIDTH, Operation::Sum);
        TeamSum { before, total }
    } else {
        sum(team, value)
    }
}

/// The greatest of one value from each member.
#[cube]
pub fn greatest(team: Team, value: u32) -> u32 {
    reduce(team, value, Operation::Maximum)
}

/// The least of one value from each member.
#[cube]
pub fn least(team: Team, value: u32) -> u32 {
    !greatest(team, !value)
}

/// The greatest value of the members up to and with this one, and the greatest of all.
#[cube]
pub fn running_maximum(team: Team, value: u32) -> (u32, u32) {
    scan(team, value, Operation::Maximum)
}

/// A bit for each member of `plane` for which `holds` is true, from the lowest.
#[cube]
pub fn ballot(plane: Team, holds: bool) -> u32 {
    comptime![assert_eq!(plane.width, plane.plane_width, "only a plane can vote")];
    if comptime![plane.width == 1] {
        u32::cast_from(holds)
    } else {
        vote(comptime![plane.warps], holds)
    }
}

/// A bit for each lane of `plane`'s members in which `mask` holds, from the lowest.
#[cube]
pub fn as_bits<N: Size>(plane: Team, mask: Mask<N>) -> u32 {
    if comptime![plane.width == 1] {
        lanes::as_bits::<N>(mask)
    } else {
        ballot(plane, mask.extract(0usize))
    }
}

/// The bits of a [`ballot()`] that are set, among the members of lower rank.
#[cube]
pub fn votes_before(plane: Team, votes: u32) -> u32 {
    if comptime![plane.width == 1] {
        0u32.runtime()
    } else {
        (votes & ((1u32 << plane.rank) - 1)).count_ones()
    }
}

/// Counts the members of `plane` for which `holds` is true.
#[cube]
pub fn count(plane: Team, holds: bool) -> TeamSum {
    let votes = ballot(plane, holds);
    let total = if comptime![plane.width == 1] { votes } else { votes.count_ones() };
    TeamSum { before: votes_before(plane, votes), total }
}

/// The `value` of the member of `plane` that has `rank`.
#[cube]
pub fn shuffle(plane: Team, value: u32, rank: u32) -> u32 {
    if comptime![plane.width == 1] {
        value
    } else {
        exchange(comptime![plane.warps], Shuffle::From, value, rank)
    }
}

/// Counts the members of `plane` that take part and have the same lowest `bits` of `value`.
#[cube]
pub fn count_equal(plane: Team, takes_part: bool, value: u32, #[comptime] bits: u32) -> TeamSum {
    if comptime![plane.width == 1] {
        TeamSum { before: 0, total: 1 }
    } else {
        let mut equal = ballot(plane, takes_part);
        #[unroll]
        for bit in 0..bits {
            let is_set = value & comptime![1u32 << bit] != 0;
            let votes = ballot(plane, is_set);
            equal &= select(is_set, votes, !votes);
        }
        TeamSum { before: votes_before(plane, equal), total: equal.count_ones() }
    }
}
