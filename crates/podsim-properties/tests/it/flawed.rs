//! With the default faults, podsim finds each flaw, and nothing in the mended form.
//!
//! `PODSIM_SEEDS=2000` runs the mended forms on more seeds.

use podsim::{Failure, FailureKind, FaultKind, Faults, Sim, Summary};
use podsim_properties::flawed::{self, Form};

type Test = fn(Sim, Form) -> Result<Summary, Failure>;

fn is_found(test: Test, expected: FailureKind) {
    let failure = test(Sim::new().faults(Faults::all()).seeds(2_000), Form::Flawed).unwrap_err();
    println!("{}\n{failure}", failure.summary());
    assert_eq!(*failure.kind(), expected);
    assert!(failure.faults().len() <= 3);

    // The saved plan fails the same check again, unless hash order is not seeded on this platform.
    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        assert!(failure.repeats());
        let again = test(Sim::new().replay(failure.saved().unwrap()), Form::Flawed).unwrap_err();
        assert_eq!((again.kind(), again.faults()), (failure.kind(), failure.faults()));
    }
}

fn passes(test: Test) {
    let sim = Sim::new().faults(Faults::all()).seeds(24).crash_at_every_write();
    let summary = test(sim, Form::Mended).unwrap();
    println!("{summary}");
    assert_eq!(summary.warnings().collect::<Vec<_>>(), [""; 0]);
}

/// Other faults often find these two first.
#[test]
fn flaws_are_also_found_by_the_faults_that_first_showed_them() {
    let stories: [(Test, &[FaultKind]); 2] = [
        (flawed::old_deletion::test, &[FaultKind::Crash, FaultKind::StaleRead]),
        (flawed::overwritten_success::test, &[FaultKind::Lag]),
    ];
    for (test, kinds) in stories {
        let sim = Sim::new().faults(Faults::only(kinds.iter().copied())).seeds(2_000);
        let failure = test(sim, Form::Flawed).unwrap_err();
        println!("{}\n{failure}", failure.summary());
        assert!(matches!(failure.kind(), FailureKind::Check(_)));
        assert!(kinds.iter().all(|kind| failure.faults().iter().any(|f| f.fault_kind() == *kind)));
    }
}

macro_rules! flaws {
    ($($flaw:ident: $kind:expr;)*) => {$(
        mod $flaw {
            use super::*;

            #[test]
            fn is_found_and_shrunk() {
                is_found(flawed::$flaw::test, $kind);
            }

            #[test]
            fn is_gone_once_mended() {
                passes(flawed::$flaw::test);
            }
        }
    )*};
}

flaws! {
    stale_count: FailureKind::Check("there is at most one worker".into());
    old_deletion: FailureKind::Check("a live broker keeps its StatefulSet".into());
    missed_termination: FailureKind::Step("one claim remains".into());
    crash_between_writes: FailureKind::DifferentEnding;
    overwritten_success: FailureKind::Check("a final phase never changes".into());
    double_report: FailureKind::Check("a run is reported once".into());
    sidecar_exit: FailureKind::Check("a good build fails".into());
}
