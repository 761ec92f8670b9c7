//! Policy files.

use std::sync::LazyLock;

use arbitrary::Result;

use super::generate::{damage, pick, several};
use super::{Input, allocation};
use wardian_base::ErrorKind;
use wardian_data::Policy;

const VALUES: &str = r#"0 1 8 -1 1024 4294967296 9223372036854775807 0.5 1e300 nan inf true false
    "" "1.5s" "1ns" "400years" "1.5MiB" "1.0001MiB" "16EiB" "8EiB" "1e9" "~" "/srv" "é" 2025-01-01
    [] ["os"] ["a.b","/x"] [1] {} {files=false} {A="b"} [{name="a",version="1",sha256="0"}]"#;

/// Every dotted key, with its default.
static SETTINGS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let mut settings = Vec::new();
    for (section, keys) in toml::Table::try_from(Policy::default()).unwrap() {
        for (key, default) in keys.as_table().into_iter().flatten() {
            settings.push((format!("{section}.{key}"), default.to_string()));
        }
    }
    settings.extend(["checks.allow_imports", "microvm.image"].map(|key| (key.into(), "[]".into())));
    settings
});

fn line(input: &mut Input<'_>) -> Result<String> {
    let (key, default) = input.choose(&SETTINGS)?;
    let other = pick(input, &VALUES.split_whitespace().collect::<Vec<_>>())?;
    Ok(format!("{key} = {}\n", if input.ratio(1, 3)? { default } else { other }))
}

pub fn policies(input: &mut Input<'_>) -> Result<()> {
    let lines = several(input, 3, line)?.concat();
    let text = String::from_utf8_lossy(&damage(input, lines)?).into_owned();
    // Only this line says `extends`, or a fuzzer could name any file of its machine.
    let parent = pick(input, &["default", "pure", "data", "shell", "coding", "math"])?;
    let text = format!("version = 1\nextends = {parent:?}\n{text}");

    let read = allocation::within((1 << 20) + 512 * text.len(), || Policy::from_toml(&text));
    match &read {
        Ok(policy) => {
            policy.validate().unwrap();
            // The Python package hands a policy to its workers as this text.
            assert_eq!(&Policy::from_toml(&policy.to_toml().unwrap()).unwrap(), policy);
        }
        Err(error) if error.kind() == ErrorKind::Config => {
            assert!(error.to_string().starts_with("the policy"), "{error}")
        }
        Err(other) => panic!("{other}"),
    }
    // A string of several lines keeps its line ends.
    if !["\r", "'''", "\"\"\""].iter().any(|mark| text.contains(mark)) {
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(Policy::from_toml(&from_windows).ok(), read.ok());
    }
    Ok(())
}
