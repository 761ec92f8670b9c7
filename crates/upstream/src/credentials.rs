//! Tells a credential from a setting such as `GIT_AUTHOR_NAME` or `JIRA_PROJECT_KEY`.
//!
//! - Assumes: a server's variables, headers and flags are named as is usual.
//! - Takes no untrusted input.

/// A name with one of these words holds a credential.
const SURE_WORDS: &str = "authorization bearer cookie cookies credential credentials creds key pass \
                          passphrase pat pwd";
/// So does one with a word that ends like this, as `PGPASSWORD` does.
const SURE_ENDINGS: &str = "accesskey apikey passwd password privatekey secret secretkey token";
/// One with these letters anywhere does if its value looks generated.
const HINTS: &str = "auth cookie credential key pass secret token";
/// With one of these as its last word, a name only tells something about a credential.
const ABOUT: &str = "dir email enabled endpoint field file host id method mode name path prefix \
                     provider region scheme scope scopes server type uri url user username";
/// A key of one of these is a name.
const NAMED_BY_KEYS: &str = "board bucket cache foreign hash index issue object partition primary \
                             project public queue range repo routing row sort space team workspace";
/// Examples and test setups have these as passwords, and data has them as words.
const WELL_KNOWN: &str = "administrator changeme clickhouse database developer development example \
                          examples localhost minioadmin mongodb password postgres postgresql \
                          rabbitmq username";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// In lower case, of `API_KEY`, `x-api-key` and `apiKey` alike.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() { letter } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn looks_generated(value: &str) -> bool {
    let has = |is_kind: fn(&char) -> bool| value.chars().any(|it| is_kind(&it));
    value.len() >= 16 && has(char::is_ascii_digit) && has(char::is_ascii_alphabetic)
}

pub(super) fn is_credential(name: &str, value: &str) -> bool {
    let mut words = words(name);
    words.retain(|word| !["author", "authors", "authority"].contains(&word.as_str()));
    if words.last().is_none_or(|last| is_among(ABOUT, last)) {
        return false;
    }
    let is_a_name = |pair: &[String]| is_among(NAMED_BY_KEYS, &pair[0]) && pair[1] == "key";
    if words.windows(2).any(is_a_name) {
        return looks_generated(value) && !value.contains(['/', ' ']);
    }
    let is_sure = |word: &String| {
        is_among(SURE_WORDS, word) || SURE_ENDINGS.split(' ').any(|end| word.ends_with(end))
    };
    let has_a_hint = |word: &String| HINTS.split(' ').any(|hint| word.contains(hint));
    words.iter().any(is_sure)
        || words.last().is_some_and(|last| last == "auth") && !is_a_word(value)
        || words.iter().any(has_a_hint) && looks_generated(value)
}

/// Whether ordinary text could have it.
pub(super) fn is_a_word(value: &str) -> bool {
    value.len() <= 20 && value.bytes().all(|byte| byte.is_ascii_alphabetic())
}

pub(super) fn is_well_known(value: &str) -> bool {
    is_among(WELL_KNOWN, &value.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::is_credential;

    #[test]
    fn a_credential_is_told_from_a_setting() {
        let generated = "sk-0123456789abcdef";
        for name in ["PGPASSWORD", "x-api-key", "apiKey", "--token", "GH_PAT", "SECRET_KEY_BASE"] {
            assert!(is_credential(name, "correcthorse"), "{name}");
        }
        for name in ["MYKEYS", "AUTHHEADER", "LANGFUSE_PROJECT_KEY", "BASIC_AUTH"] {
            assert!(is_credential(name, generated), "{name}");
        }
        for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR", "TOKEN_URL", "SSH_KEY_PATH", "DATABASE_ID"] {
            assert!(!is_credential(name, generated), "{name}");
        }
        for name in ["JIRA_PROJECT_KEY", "MAX_TOKENS", "KEYBOARD", "BYPASS_LIST", "AUTH"] {
            assert!(!is_credential(name, "PLATFORM"), "{name}");
        }
    }
}
