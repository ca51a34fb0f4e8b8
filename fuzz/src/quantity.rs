//! A quantity that is read can be reckoned with, and its canonical form reads the same.
#![no_main]

use podsim_kube::Quantity;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(quantity) = text.parse::<Quantity>() {
        assert_eq!(quantity.to_string().parse(), Ok(quantity));
        assert_eq!(quantity.millis().signum(), quantity.units().signum());
        assert_eq!(quantity.rounded_to_millis().millis(), quantity.millis());
    }
});
