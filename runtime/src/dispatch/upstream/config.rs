//! The file that lists the servers. Other programs read it too, so unknown keys are ignored.
//!
//! - Assumes: the operator wrote it.
//! - Does not trust: that it is free of mistakes. A message never quotes a value, which may be a token.

use std::collections::HashMap;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value as Json;

use super::names::identifier;
use super::secrets::Secrets;

const MOST_SERVERS: usize = 64;

pub(super) struct Config {
    /// As the file has it.
    pub key: String,
    /// As the guest has it.
    pub name: String,
    pub address: Address,
    pub timeout: Option<Duration>,
    pub secrets: Secrets,
}

pub(super) enum Address {
    Command(Command),
    Http { url: String, headers: HashMap<HeaderName, HeaderValue> },
}

pub(super) struct Command {
    pub program: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: Option<String>,
}

impl Config {
    pub fn names(&self) -> [&str; 2] {
        [&self.key, &self.name]
    }
}

/// Adds to `variables` those of the host's that it takes a secret from.
pub(super) fn parse(text: &str, variables: &mut Vec<String>) -> Result<Vec<Config>, String> {
    let file: Json = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|why| format!("this is not JSON: {why}"))?;
    let listed = file["mcpServers"].as_object().ok_or("it needs an object named mcpServers")?;
    let mut all: Vec<Config> = Vec::new();
    for (key, fields) in listed.iter().filter(|(_, fields)| fields["disabled"] != true) {
        let entry = Entry { fields, variables, secrets: Secrets::default() };
        let config = entry.read(key).map_err(|why| format!("the server {key:?}: {why}"))?;
        if let Some(other) = all.iter().find(|other| other.name == config.name) {
            return Err(format!("{:?} and {key:?} are both {} in Python", other.key, other.name));
        } else if all.len() == MOST_SERVERS {
            return Err(format!("it may have {MOST_SERVERS} servers"));
        }
        all.push(config);
    }
    Ok(all)
}

struct Entry<'a> {
    fields: &'a Json,
    variables: &'a mut Vec<String>,
    secrets: Secrets,
}

impl Entry<'_> {
    fn read(mut self, key: &str) -> Result<Config, String> {
        let address = match (self.optional("command")?, self.optional("url")?) {
            _ if self.fields["type"] == "sse" => {
                return Err("the transport sse is not supported; use streamable HTTP".into());
            }
            (Some(program), None) => Address::Command(self.command(program)?),
            (None, Some(url)) => self.http(url)?,
            _ => return Err("it needs either a command or a url".into()),
        };
        let seconds = |given: &Json| {
            let time = given.as_f64().and_then(|it| Duration::try_from_secs_f64(it).ok());
            time.filter(|time| !time.is_zero()).ok_or("timeout_s must be a number above 0")
        };
        let timeout = self.fields.get("timeout_s").map(seconds).transpose()?;
        Ok(Config {
            key: key.into(),
            name: identifier(key),
            address,
            timeout,
            secrets: self.secrets,
        })
    }

    fn command(&mut self, program: String) -> Result<Command, String> {
        let (mut args, mut flag) = (Vec::new(), "args".to_owned());
        for given in match &self.fields["args"] {
            Json::Null => &[][..],
            other => other.as_array().ok_or("args must be a list")?,
        } {
            let word = self.text("args", given)?;
            let (name, value) = word.split_once('=').unwrap_or((&flag, &word));
            self.secrets.add_argument(name, value);
            flag =
                if word.starts_with('-') && !word.contains('=') { word.clone() } else { "".into() };
            args.push(word);
        }
        Ok(Command { program, args, env: self.pairs("env")?, cwd: self.optional("cwd")? })
    }

    fn http(&mut self, url: String) -> Result<Address, String> {
        let parsed = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        self.secrets.add_url(&parsed.ok_or("url must start with http:// or https://")?);
        let header = |(name, value): (String, String)| {
            let unfit = || format!("the header {name:?} has a character that HTTP does not allow");
            let mut value = HeaderValue::try_from(value.trim()).map_err(|_| unfit())?;
            value.set_sensitive(true);
            Ok((HeaderName::try_from(&name).map_err(|_| unfit())?, value))
        };
        let headers = self.pairs("headers")?.into_iter().map(header);
        Ok(Address::Http { url, headers: headers.collect::<Result<_, String>>()? })
    }

    fn pairs(&mut self, key: &str) -> Result<Vec<(String, String)>, String> {
        let all = match &self.fields[key] {
            Json::Null => return Ok(Vec::new()),
            other => other.as_object().ok_or(format!("{key} must be an object"))?,
        };
        let pair = |(name, given): (&String, &Json)| {
            let value = self.text(key, given)?;
            self.secrets.add(name, &value);
            Ok((name.clone(), value))
        };
        all.iter().map(pair).collect()
    }

    fn optional(&mut self, key: &str) -> Result<Option<String>, String> {
        self.fields.get(key).filter(|it| !it.is_null()).map(|it| self.text(key, it)).transpose()
    }

    /// Fills in each `${NAME}` and `${NAME:-default}`.
    fn text(&mut self, key: &str, given: &Json) -> Result<String, String> {
        let mut rest = match given {
            Json::String(text) => text.as_str(),
            Json::Number(_) | Json::Bool(_) => return Ok(given.to_string()),
            _ => return Err(format!("{key} must hold text")),
        };
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once("${")
            && let Some((inside, after)) = after.split_once('}')
        {
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, it)| (name, Some(it)));
            let value = std::env::var(name).ok().or(default.map(String::from));
            let value =
                value.ok_or(format!("{key} needs the variable {name}, which is not set"))?;
            if matches!(key, "env" | "headers" | "url") || Secrets::is_credential(name) {
                self.secrets.add(name, &value);
                self.variables.push(name.into());
            }
            (text, rest) = (text + before + &value, after);
        }
        Ok(text + rest)
    }
}
