#![no_main]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wardian_fuzz::forged_answers(bytes));
