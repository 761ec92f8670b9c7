//! The file that lists the servers, in the forms that MCP's clients have for it.
//!
//! - Assumes: the operator wrote it.
//! - Does not trust: that it is free of mistakes. A message never quotes a value, which may be a token.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use jsonc_parser::ParseOptions;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value as Json;

use super::credentials::is_credential;
use super::names::identifier;
use super::secrets::Secrets;
use super::variables;

const MOST_SERVERS: usize = 64;
const PLACES_OF_THE_LIST: [&str; 3] = ["/mcpServers", "/servers", "/mcp/servers"];
const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];
const TURNED_OFF_KEYS: [&str; 2] = ["disabledTools", "excludeTools"];
const TURNED_ON_KEYS: [&str; 2] = ["enabledTools", "includeTools"];
const OTHER_KEYS: &str =
    "args command cwd description disabled enabled env envFile headers timeout_s transport type";

pub(super) struct Config {
    /// As the file has it.
    pub key: String,
    /// As the guest has it.
    pub name: String,
    /// The error says why this entry cannot be used.
    pub address: Result<Address, String>,
    pub timeout: Option<Duration>,
    pub offered: Offered,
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

/// Which of a server's tools exist, as far as the guest and the model can tell.
#[derive(Default)]
pub(super) struct Offered {
    only: Option<Vec<String>>,
    never: Vec<String>,
}

#[derive(Default)]
pub(super) struct File {
    pub servers: Vec<Config>,
    /// Those of the host's that a server takes a secret from.
    pub variables: Vec<String>,
    pub warnings: Vec<String>,
}

impl Config {
    pub fn names(&self) -> [&str; 2] {
        [&self.key, &self.name]
    }
}

impl Offered {
    pub fn has(&self, tool: &str) -> bool {
        let lists = |names: &Vec<String>| names.iter().any(|name| name == tool);
        self.only.as_ref().is_none_or(lists) && !lists(&self.never)
    }
}

/// An entry that cannot be used costs only itself, unless no other can be.
pub(super) fn parse(text: &str, workspace: &Path) -> Result<File, String> {
    let whole: Json = jsonc_parser::parse_to_serde_value(
        text.trim_start_matches('\u{feff}'),
        &ParseOptions::default(),
    )
    .map_err(|why| {
        let line = why.line_display();
        let column = why.column_display();
        format!("this is not JSON: see line {line}, column {column}")
    })?;
    let lists: Vec<_> =
        PLACES_OF_THE_LIST.iter().filter_map(|place| whole.pointer(place)?.as_object()).collect();
    if lists.is_empty() {
        return Err("it needs an object named mcpServers or servers".into());
    }
    let mut file = File::default();
    for (key, fields) in lists.into_iter().flatten() {
        if fields["disabled"] != true && fields["enabled"] != false {
            file.add(key, fields, workspace)?;
        }
    }
    let unusable =
        |it: &Config| Some(format!("the server {:?}: {}", it.key, it.address.as_ref().err()?));
    let reasons: Vec<_> = file.servers.iter().filter_map(unusable).collect();
    if !reasons.is_empty() && reasons.len() == file.servers.len() {
        return Err(reasons.join("; "));
    }
    Ok(file)
}

impl File {
    fn add(&mut self, key: &str, fields: &Json, workspace: &Path) -> Result<(), String> {
        let name = identifier(key);
        if let Some(other) = self.servers.iter().find(|other| other.name == name) {
            return Err(format!("{:?} and {key:?} are both {name} in Python", other.key));
        } else if self.servers.len() == MOST_SERVERS {
            return Err(format!("it may have {MOST_SERVERS} servers"));
        }
        let is_known = |field: &str| {
            let lists = [&URL_KEYS[..], &TURNED_OFF_KEYS, &TURNED_ON_KEYS].concat();
            lists.into_iter().chain(OTHER_KEYS.split(' ')).any(|known| known == field)
        };
        for field in fields.as_object().into_iter().flat_map(|all| all.keys()) {
            if !is_known(field) {
                self.warnings.push(format!("the upstream server {key:?}: {field:?} is ignored"));
            }
        }
        let variables = &mut self.variables;
        let mut entry = Entry { fields, workspace, variables, secrets: Secrets::default() };
        let (address, timeout, offered) = match entry.read() {
            Ok((address, timeout, offered)) => (Ok(address), timeout, offered),
            Err(why) => (Err(why), None, Offered::default()),
        };
        let mut secrets = entry.secrets;
        secrets.spare_words_in([key]);
        self.servers.push(Config { key: key.into(), name, address, timeout, offered, secrets });
        Ok(())
    }
}

struct Entry<'a> {
    fields: &'a Json,
    workspace: &'a Path,
    variables: &'a mut Vec<String>,
    secrets: Secrets,
}

impl Entry<'_> {
    fn read(&mut self) -> Result<(Address, Option<Duration>, Offered), String> {
        let fields = self.fields;
        let is_no_flag = |key: &&str| !(fields[key].is_null() || fields[key].is_boolean());
        if let Some(key) = ["disabled", "enabled"].into_iter().find(is_no_flag) {
            return Err(format!("{key} must be true or false"));
        } else if fields["type"] == "sse" || fields["transport"] == "sse" {
            return Err("the transport sse is not supported; use streamable HTTP".into());
        }
        let url_key = URL_KEYS.into_iter().find(|key| !fields[key].is_null()).unwrap_or("url");
        let address = match (self.optional("command")?, self.optional(url_key)?) {
            (Some(program), None) => Address::Command(self.command(program)?),
            (None, Some(url)) => self.http(url)?,
            _ => return Err("it needs either a command or a url".into()),
        };
        let seconds = |given: &Json| {
            let time = given.as_f64().and_then(|it| Duration::try_from_secs_f64(it).ok());
            time.filter(|time| !time.is_zero()).ok_or("timeout_s must be a number above 0")
        };
        let timeout = fields.get("timeout_s").map(seconds).transpose()?;
        let never = self.tool_names(TURNED_OFF_KEYS)?.unwrap_or_default();
        Ok((address, timeout, Offered { only: self.tool_names(TURNED_ON_KEYS)?, never }))
    }

    fn tool_names(&self, keys: [&str; 2]) -> Result<Option<Vec<String>>, String> {
        let mut all: Option<Vec<String>> = None;
        for key in keys.into_iter().filter(|key| !self.fields[key].is_null()) {
            let names: Vec<String> = serde_json::from_value(self.fields[key].clone())
                .map_err(|_| format!("{key} must be a list of names"))?;
            all.get_or_insert_default().extend(names);
        }
        Ok(all)
    }

    fn command(&mut self, program: String) -> Result<Command, String> {
        let (mut args, mut flag) = (Vec::new(), "args".to_owned());
        for given in match &self.fields["args"] {
            Json::Null => &[][..],
            other => other.as_array().ok_or("args must be a list")?,
        } {
            let word = self.text("args", given)?;
            let named = word.split_once('=').filter(|(name, _)| !name.contains("://"));
            let (name, value) = named.unwrap_or((&flag, &word));
            self.secrets.add_argument(name, value);
            flag =
                if word.starts_with('-') && !word.contains('=') { word.clone() } else { "".into() };
            args.push(word);
        }
        let env = [self.env_file()?, self.pairs("env")?].concat();
        let public = env.iter().filter(|(name, value)| !is_credential(name, value));
        let names = public.map(|(_, value)| value).filter(|value| Url::parse(value).is_err());
        for name in names {
            self.secrets.spare_credential(name);
        }
        Ok(Command { program, args, env, cwd: self.optional("cwd")? })
    }

    fn env_file(&mut self) -> Result<Vec<(String, String)>, String> {
        let Some(path) = self.optional("envFile")? else { return Ok(Vec::new()) };
        let text = std::fs::read_to_string(self.workspace.join(path))
            .map_err(|why| format!("its envFile cannot be read: {why}"))?;
        let lines = dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes());
        let pairs: Vec<_> = lines.collect::<Result<_, _>>().map_err(
            |_| "its envFile has a line that is not NAME=value; quote values with spaces",
        )?;
        for (name, value) in &pairs {
            self.secrets.add(name, value);
        }
        Ok(pairs)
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
        all.iter().filter(|(_, given)| !given.is_null()).map(pair).collect()
    }

    fn optional(&mut self, key: &str) -> Result<Option<String>, String> {
        self.fields.get(key).filter(|it| !it.is_null()).map(|it| self.text(key, it)).transpose()
    }

    fn text(&mut self, key: &str, given: &Json) -> Result<String, String> {
        let written = match given {
            Json::String(text) => text.as_str(),
            Json::Number(_) | Json::Bool(_) => return Ok(given.to_string()),
            _ => return Err(format!("{key} must hold text")),
        };
        let is_private = matches!(key, "env" | "headers") || URL_KEYS.contains(&key);
        let on_variable = |name: &str, value: &str| {
            if is_private || is_credential(name, value) {
                self.secrets.add(name, value);
                self.variables.push(name.into());
            }
        };
        variables::fill_in(written, self.workspace, on_variable)
            .map_err(|why| format!("{key} {why}"))
    }
}
