//! `--junit`: the results, as CI systems read them.

use podsim_kube::printable;
use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{Ran, Verdict};

pub fn render(runs: &[Ran], warnings: &[String]) -> Result<String, SerializeError> {
    let mut suite = TestSuite::new("scenarios");
    suite.add_test_cases(runs.iter().map(case));
    if !warnings.is_empty() {
        suite.set_system_err(listed(warnings));
    }
    Report::new("podsim").add_test_suite(suite).to_string()
}

fn case(ran: &Ran) -> TestCase {
    let mut status = match ran.verdict {
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::Skipped => TestCaseStatus::skipped(),
        Verdict::Failed(_) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Invalid(_) | Verdict::Unfinished => {
            TestCaseStatus::non_success(NonSuccessKind::Error)
        }
    };
    if let Some(problem) = ran.verdict.problem().map(text) {
        status.set_message(problem.lines().next().unwrap_or_default()).set_description(&problem);
    }
    let (mut case, summary) = (TestCase::new(text(&ran.path), status), &ran.summary);
    case.set_classname("podsim").set_time(ran.took);
    case.set_system_out(text(&format!("{}\n{summary}", ran.description)));
    let counts = [
        ("seed", ran.seed),
        ("seeds", summary.seeds()),
        ("crashPoints", summary.crash_points()),
        ("requests", summary.requests()),
        ("endings.compared", summary.endings_compared()),
        ("endings.passedOver", summary.endings_passed_over()),
    ];
    let faults = summary.strikes().map(|(kind, count)| (format!("faults.{kind}"), count));
    let counts = counts.map(|(name, count)| (name.to_owned(), count)).into_iter().chain(faults);
    case.add_properties(counts.map(|(name, count)| (name, count.to_string())));
    if !ran.warnings.is_empty() {
        case.set_system_err(listed(&ran.warnings));
    }
    case
}

fn listed(warnings: &[String]) -> String {
    warnings.iter().map(|warning| format!("warning: {}\n", text(warning))).collect()
}

/// XML has no way to write U+FFFE and U+FFFF, nor most control characters.
fn text(text: &str) -> String {
    printable(text).replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}
