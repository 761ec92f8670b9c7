//! What a process sends to start a program, and the marks that programs' files hold.

use arbitrary::Result;

use super::generate::{bytes, damage, several};
use super::{Input, allocation};
use wardian_run::{Invocation, Texts};
use wardian_vfs::Mark;

pub fn invocations(input: &mut Input<'_>) -> Result<()> {
    let mut texts = || -> Result<Texts> {
        let texts = several(input, 5, |input| input.arbitrary::<String>())?;
        Ok(texts.iter().map(|text| text.replace('\0', "")).collect())
    };
    let invocation = Invocation::new("/usr/bin/env", texts()?, texts()?);
    let encoded = invocation.encode();
    assert_eq!(Invocation::decode(&encoded), Ok(invocation));

    let encoded = damage(input, encoded)?;
    if let Ok(mut decoded) = allocation::within(64 << 10, || Invocation::decode(&encoded)) {
        assert!(decoded.encode().len() <= encoded.len());
        assert_eq!(Invocation::decode(&decoded.encode()).as_ref(), Ok(&decoded));
        let count = decoded.arguments.iter().count();
        decoded.hand_to("/bin/sh", &["-e"]);
        assert_eq!(decoded.arguments.iter().count(), count.max(1) + 2);
    }
    let content = [b"\0wardian program\nunix ", &bytes(input)?[..]].concat();
    if let Some(Mark::Unix(name)) = Mark::of(&content) {
        assert!(!name.contains('\0'));
    }
    Ok(())
}
