//! Keeps what a server was configured with out of what it says.
//!
//! Servers repeat their settings in errors, so those lose every setting. A result loses only
//! credentials: a setting such as a folder or a region belongs in it. A password that is also an
//! ordinary word, such as `postgres`, is hidden only where it stands as a password.
//!
//! - Assumes: a server leaks by accident. It could encode what it means to leak.
//! - Does not trust: its text.

use std::cmp::Reverse;

use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::credentials::{is_a_word, is_credential, is_well_known};
use wardian_data::Value;

const HIDDEN: &str = "[hidden]";
/// Shorter values match ordinary text.
const SHORTEST: usize = 8;

/// The longest first.
#[derive(Clone, Default)]
pub struct Secrets(Vec<Secret>);

#[derive(Clone, PartialEq)]
struct Secret {
    text: String,
    replacement: String,
    kind: SecretKind,
}

#[derive(Clone, Copy, PartialEq)]
enum SecretKind {
    Setting,
    Credential,
}

impl Secrets {
    pub fn add(&mut self, name: &str, value: &str) {
        let value = value.trim();
        if is_credential(name, value) {
            self.add_credential(name, value);
            // As in `Bearer TOKEN`.
            self.add_credential(name, value.split_whitespace().last().unwrap_or_default());
        } else if !is_well_known(value) {
            self.keep(value, HIDDEN, SecretKind::Setting);
        }
        if let Ok(url) = Url::parse(value) {
            self.add_url(&url);
        }
    }

    pub fn add_argument(&mut self, flag: &str, value: &str) {
        if is_credential(flag, value) || Url::parse(value).is_ok() {
            self.add(flag, value);
        }
    }

    pub fn add_url(&mut self, url: &Url) {
        self.keep(url.as_str(), HIDDEN, SecretKind::Setting);
        if let Some(password) = url.password() {
            let user = url.username();
            let [written, hidden] = [password, HIDDEN].map(|it| format!("{user}:{it}@"));
            self.keep(&written, &hidden, SecretKind::Credential);
            self.add_credential("password", password);
            // A driver repeats it as it was before it was escaped.
            self.add_credential("password", &percent_decode_str(password).decode_utf8_lossy());
            self.spare_words_in([user, url.scheme(), url.path(), url.host_str().unwrap_or("")]);
        }
        for (name, value) in url.query_pairs() {
            self.add(&name, &value);
        }
    }

    fn add_credential(&mut self, name: &str, value: &str) {
        if !is_well_known(value) {
            self.keep(value, HIDDEN, SecretKind::Credential);
        }
        for sign in ["=", ": "].into_iter().filter(|_| is_a_word(value) && !value.is_empty()) {
            let [written, hidden] = [value, HIDDEN].map(|it| format!("{name}{sign}{it}"));
            self.keep(&written, &hidden, SecretKind::Credential);
        }
    }

    fn keep(&mut self, text: &str, replacement: &str, kind: SecretKind) {
        let quoted = serde_json::Value::from(text).to_string();
        for form in [text, &quoted[1..quoted.len() - 1]] {
            let secret = Secret { text: form.into(), replacement: replacement.into(), kind };
            if text.len() >= SHORTEST && !self.0.contains(&secret) {
                self.0.push(secret);
            }
        }
        self.0.sort_by_key(|secret| Reverse(secret.text.len()));
    }

    /// A word that stands in one of these public texts is no secret on its own.
    pub fn spare_words_in<'a>(&mut self, texts: impl IntoIterator<Item = &'a str>) {
        for text in texts.into_iter().map(str::to_lowercase) {
            self.0.retain(|it| !(is_a_word(&it.text) && text.contains(&it.text.to_lowercase())));
        }
    }

    /// Nor is a credential that is also, say, the user's name.
    pub fn spare_credential(&mut self, setting: &str) {
        self.0.retain(|it| {
            !(it.kind == SecretKind::Credential && it.text == setting && is_a_word(setting))
        });
    }

    /// For an error.
    pub fn hide_all(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, it| text.replace(&it.text, &it.replacement))
    }

    /// Says whether there were any.
    pub fn hide_credentials(&self, text: &mut String) -> bool {
        let mut has_hidden = false;
        for secret in self.0.iter().filter(|secret| secret.kind == SecretKind::Credential) {
            if text.contains(&secret.text) {
                *text = text.replace(&secret.text, &secret.replacement);
                has_hidden = true;
            }
        }
        has_hidden
    }

    /// Likewise.
    pub fn hide_in_value(&self, value: &mut Value) -> bool {
        let mut has_hidden = false;
        match value {
            Value::Str(text) | Value::Opaque { repr: text, .. } => {
                has_hidden = self.hide_credentials(text);
            }
            Value::List(items) => {
                for item in items {
                    has_hidden |= self.hide_in_value(item);
                }
            }
            Value::Dict(pairs) => {
                for (key, value) in pairs {
                    has_hidden |= self.hide_in_value(key) | self.hide_in_value(value);
                }
            }
            _ => {}
        }
        has_hidden
    }
}
