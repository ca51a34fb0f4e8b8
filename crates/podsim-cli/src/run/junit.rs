//! `--junit`: the results, as CI systems read them.

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::Ran;

pub fn render(runs: &[Ran]) -> Result<String, SerializeError> {
    let mut suite = TestSuite::new("scenarios");
    for ran in runs {
        let mut status =
            if ran.skipped { TestCaseStatus::skipped() } else { TestCaseStatus::success() };
        if let Some(failure) = &ran.failure {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(failure.lines().next().unwrap_or_default()).set_description(failure);
        }
        let mut case = TestCase::new(&ran.path, status);
        case.set_classname("podsim").set_time(ran.took).set_system_out(&ran.description);
        suite.add_test_case(case);
    }
    Report::new("podsim").add_test_suite(suite).to_string()
}
