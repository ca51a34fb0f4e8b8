//! Shortens a long story: folds what repeats, and keeps what surrounds its faults and its end.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use tracing::Level;

use super::lines::{Line, Sort};

/// A story of this length has no gaps. A longer one has at most as many faults.
const SHORT_STORY: usize = 40;
/// A line that comes this often is routine.
const ROUTINE: u64 = 8;
/// This many of the first faults, and of the last, are shown with their surroundings.
const FAULTS_IN_FULL: usize = 3;
/// This many different refusals and warnings are shown, however early they came.
const FIRST_TROUBLES: usize = 5;

/// How many lines are shown before a fault, after it, and at the end.
struct Allowance {
    before: usize,
    after: usize,
    last: usize,
}

const OF_EVENTS: Allowance = Allowance { before: 4, after: 8, last: 30 };
/// Output is counted apart, or a talkative program would push the writes out.
const OF_OUTPUT: Allowance = Allowance { before: 2, after: 4, last: 15 };

#[derive(Debug)]
pub(super) enum Row {
    Line(Line),
    /// So many lines are left out.
    Gap(u64),
}

pub(super) fn abridge(lines: Vec<Line>) -> Vec<Row> {
    let lines = fold(lines);
    if lines.len() <= SHORT_STORY {
        return lines.into_iter().map(Row::Line).collect();
    }
    let shown = choose(&lines);
    // A gap would take the room of the one line that it stands for.
    let is_alone = |at: usize| shown.contains(&(at + 1)) && (at == 0 || shown.contains(&(at - 1)));
    let mut rows = Vec::new();
    for (at, line) in lines.into_iter().enumerate() {
        match rows.last_mut() {
            _ if shown.contains(&at) || is_alone(at) => rows.push(Row::Line(line)),
            Some(Row::Gap(count)) => *count += line.count,
            _ => rows.push(Row::Gap(line.count)),
        }
    }
    rows
}

/// Between one fault or step and the next, a routine line is told once, where it came last.
///
/// Its very first time stays too, and its first after each fault, for their order shows the cause.
pub(super) fn fold(mut lines: Vec<Line>) -> Vec<Line> {
    let mut sorts = BTreeMap::new();
    let number = |line: &Line| {
        let next = sorts.len();
        *sorts.entry((line.sort, line.gist.clone())).or_insert(next)
    };
    let numbers: Vec<_> = lines.iter().map(number).collect();
    let mut totals = vec![0; sorts.len()];
    lines.iter().zip(&numbers).for_each(|(line, number)| totals[*number] += line.count);
    let has_few_faults = lines.iter().filter(|it| it.sort == Sort::Fault).count() <= SHORT_STORY;

    let (mut since_the_fault, mut latest) = (BTreeSet::new(), BTreeMap::new());
    for (at, number) in numbers.into_iter().enumerate() {
        let sort = lines[at].sort;
        let is_routine = totals[number] >= ROUTINE && !(sort == Sort::Fault && has_few_faults);
        if !is_routine {
            if sort == Sort::Fault {
                since_the_fault.clear();
            }
            if matches!(sort, Sort::Fault | Sort::Step) {
                latest.clear();
            }
        } else if !since_the_fault.insert(number)
            && let Some(earlier) = latest.insert(number, at)
        {
            let Line { at: then, since, count, .. } = &mut lines[earlier];
            let (since, count) = (since.unwrap_or(*then), std::mem::take(count));
            (lines[at].since, lines[at].count) = (Some(since), lines[at].count + count);
        }
    }
    lines.retain(|line| line.count > 0);
    lines
}

/// The indices of the lines to show.
fn choose(lines: &[Line]) -> BTreeSet<usize> {
    let such = |is_it: &dyn Fn(&Line) -> bool| -> Vec<usize> {
        (0..lines.len()).filter(|at| is_it(&lines[*at])).collect()
    };
    let faults = such(&|line| line.sort == Sort::Fault);
    let mut shown: BTreeSet<_> = faults.iter().copied().take(SHORT_STORY).collect();
    let in_full =
        faults.iter().take(FAULTS_IN_FULL).chain(faults.iter().rev().take(FAULTS_IN_FULL));
    shown.extend(in_full.clone());
    for (is_output, Allowance { before, after, last }) in [(false, OF_EVENTS), (true, OF_OUTPUT)] {
        let track = such(&|line| line.sort != Sort::Fault && line.is_output() == is_output);
        let mut show =
            |part: Range<usize>| shown.extend(track.iter().take(part.end).skip(part.start));
        show(track.len().saturating_sub(last)..track.len());
        for fault in in_full.clone() {
            let place = track.partition_point(|at| at < fault);
            show(place.saturating_sub(before)..place + after);
        }
    }
    let troubles = such(&|line| match line.sort {
        Sort::Log(level) | Sort::Output(level) => level <= Level::WARN,
        sort => matches!(sort, Sort::Refusal(_)),
    });
    let mut seen = BTreeSet::new();
    let different = troubles.into_iter().filter(|at| seen.insert(&lines[*at].gist));
    shown.extend(different.take(FIRST_TROUBLES));
    shown
}
