//! Compares what each resource depends on, by `graph -type=plan`. A saved plan doesn't say that of
//! a resource that is still to be created.

use std::collections::{BTreeMap, BTreeSet, HashMap};

type Dependencies<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

pub fn differences(before: &str, after: &str, checkers: &[(String, String)]) -> Vec<String> {
    let [before, after] = [before, after].map(|graph| dependencies(graph, checkers));
    let blocks: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let changed = blocks
        .into_iter()
        .filter(|it| before.get(*it) != after.get(*it));
    changed
        .map(|it| format!("the dependencies of {it}"))
        .collect()
}

/// For each resource and data source, all those that it reaches through any other nodes.
fn dependencies<'a>(graph: &'a str, checkers: &[(String, String)]) -> Dependencies<'a> {
    let mut edges = HashMap::<_, Vec<_>>::new();
    for (from, to) in graph.lines().filter_map(|line| line.split_once("\" -> \"")) {
        let from = from.trim_start().trim_start_matches('"');
        edges
            .entry(from)
            .or_default()
            .push(to.trim_end().trim_end_matches('"'));
    }
    let named = |node| resource(node).filter(|it| !checkers.iter().any(|(new, _)| new == it));
    let mut dependencies = Dependencies::new();
    for (&start, block) in edges.keys().filter_map(|node| Some((node, named(*node)?))) {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(node) = pending.pop() {
            let next = edges.get(node).into_iter().flatten().copied();
            pending.extend(next.filter(|it| seen.insert(*it)));
        }
        let reached = dependencies.entry(block).or_default();
        reached.extend(seen.into_iter().filter_map(named));
    }
    dependencies
}

/// The address in a node's name such as `[root] module.a.aws_vpc.main (expand)`.
fn resource(node: &str) -> Option<&str> {
    let address = node.strip_prefix("[root] ")?.strip_suffix(" (expand)")?;
    let mut rest = address;
    while let Some(call) = rest.strip_prefix("module.") {
        rest = call.split_once('.')?.1;
    }
    let is_value = matches!(
        rest.split_once('.')?.0,
        "local" | "var" | "output" | "check"
    );
    (!is_value).then_some(address)
}
