//! Control flow: where lanes that part at a branch meet again.

use super::{Instruction, Op};

/// The edges from each node. Nodes are instructions, and one more for the exit.
type Graph = Vec<Vec<usize>>;

/// Sets `rejoin` and `has_sync_ahead`.
pub fn analyse(code: &mut [Instruction]) {
    let exit = code.len();
    let mut successors: Graph = vec![Vec::new(); exit + 1];
    let mut predecessors = successors.clone();
    for (node, it) in code.iter().enumerate() {
        let jumps = matches!(it.op, Op::Branch | Op::Return | Op::Trap);
        let goes_on = !jumps || it.guard.is_some();
        for next in jumps.then_some(it.target).into_iter().chain(goes_on.then_some(node + 1)) {
            successors[node].push(next);
            predecessors[next].push(node);
        }
    }
    for (it, dominator) in code.iter_mut().zip(post_dominators(&successors, &predecessors)) {
        it.rejoin = dominator.unwrap_or(exit);
    }

    // Walk backwards from an extra node that leads to every synchronising instruction.
    predecessors.push((0..exit).filter(|&node| code[node].synchronises()).collect());
    for node in post_order(&predecessors, exit + 1).into_iter().filter(|&node| node < exit) {
        code[node].has_sync_ahead = true;
    }
}

/// The nodes that `root` reaches, in post-order.
fn post_order(edges: &Graph, root: usize) -> Vec<usize> {
    let mut order = Vec::new();
    let mut is_seen = vec![false; edges.len()];
    let mut stack = vec![(root, edges[root].iter())];
    is_seen[root] = true;
    while let Some((node, rest)) = stack.last_mut() {
        if let Some(&next) = rest.find(|&&next| !is_seen[next]) {
            is_seen[next] = true;
            stack.push((next, edges[next].iter()));
        } else {
            order.push(*node);
            stack.pop();
        }
    }
    order
}

/// The immediate post-dominator of each node that can reach the exit, by the method of Cooper,
/// Harvey and Kennedy.
fn post_dominators(successors: &Graph, predecessors: &Graph) -> Vec<Option<usize>> {
    let exit = successors.len() - 1;
    let order = post_order(predecessors, exit);
    let mut rank = vec![0; exit + 1];
    for (position, &node) in order.iter().enumerate() {
        rank[node] = position;
    }
    let mut dominators = vec![None; exit + 1];
    dominators[exit] = Some(exit);
    loop {
        let mut has_changed = false;
        for &node in order.iter().rev().skip(1) {
            let common = |mut first: usize, mut second: usize| {
                while first != second {
                    let lower = if rank[first] < rank[second] { &mut first } else { &mut second };
                    *lower = dominators[*lower].unwrap_or(exit);
                }
                first
            };
            let known = successors[node].iter().copied().filter(|&next| dominators[next].is_some());
            let nearest = known.reduce(common);
            has_changed |= dominators[node] != nearest;
            dominators[node] = nearest;
        }
        if !has_changed {
            return dominators;
        }
    }
}
