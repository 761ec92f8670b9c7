//! Keeps what a server was configured with out of what it says.
//!
//! Servers repeat their settings in errors, so those lose every setting. A result loses only
//! credentials: a setting such as a folder or a region belongs in it.
//!
//! - Assumes: a server leaks by accident. It could encode what it means to leak.
//! - Does not trust: its text.

use reqwest::Url;

const HIDDEN: &str = "[hidden]";
/// Shorter values match ordinary text.
const SHORTEST: usize = 8;
const CREDENTIAL_WORDS: [&str; 8] =
    ["auth", "cookie", "credential", "key", "pass", "_pat", "secret", "token"];

/// Each with whether it is a credential, the longest first.
#[derive(Default)]
pub(super) struct Secrets(Vec<(String, bool)>);

impl Secrets {
    pub fn is_credential(name: &str) -> bool {
        let name = name.to_ascii_lowercase().replace("path", "");
        CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
    }

    pub fn add(&mut self, name: &str, value: &str) {
        let is_credential = Self::is_credential(name);
        self.keep(value.trim(), is_credential);
        // As in `Bearer TOKEN`.
        self.keep(value.split_whitespace().last().unwrap_or_default(), is_credential);
        Url::parse(value).iter().for_each(|url| self.add_url(url));
    }

    pub fn add_argument(&mut self, flag: &str, value: &str) {
        if Self::is_credential(flag) || Url::parse(value).is_ok() {
            self.add(flag, value);
        }
    }

    pub fn add_url(&mut self, url: &Url) {
        self.keep(url.as_str(), false);
        self.keep(url.password().unwrap_or_default(), true);
        url.query_pairs().for_each(|(name, value)| self.keep(&value, Self::is_credential(&name)));
    }

    fn keep(&mut self, value: &str, is_credential: bool) {
        if value.len() >= SHORTEST {
            let quoted = serde_json::Value::from(value).to_string();
            let forms = [value, &quoted[1..quoted.len() - 1]];
            self.0.extend(forms.map(|form| (form.to_owned(), is_credential)));
            self.0.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
            self.0.dedup();
        }
    }

    pub fn hide_all(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, (value, _)| text.replace(value, HIDDEN))
    }

    pub fn hide_credentials(&self, text: &str) -> String {
        let credentials = self.0.iter().filter(|(_, is_credential)| *is_credential);
        credentials.fold(text.into(), |text, (value, _)| text.replace(value, HIDDEN))
    }

    pub fn hide_in_json(&self, json: &mut serde_json::Value) {
        use serde_json::Value::{Array, Object, String};
        match json {
            String(text) => *text = self.hide_credentials(text),
            Array(items) => items.iter_mut().for_each(|item| self.hide_in_json(item)),
            Object(fields) => {
                fields.values_mut().for_each(|value| self.hide_in_json(value));
                let all = std::mem::take(fields).into_iter();
                *fields = all.map(|(key, value)| (self.hide_credentials(&key), value)).collect();
            }
            _ => {}
        }
    }
}
