//! The flags, as the user writes them.
//!
//! - Assumes: they come from the operator, so they may name the host's files and loosen limits.
//! - Does not trust: that they are well formed.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use wardian::dispatch::Format;
use wardian::{Value, units};

use crate::option_flags::OptionFlags;

/// Runs untrusted Python in a fresh WebAssembly instance.
#[derive(Parser)]
#[command(name = "wardian", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

const EXIT_CODES: &str = "Exit codes: 0 ok, 1 exception, 2 usage, 124 a limit, 125 host failure or \
                          crash, 126 rejected, or the program's own code if it exited.";

#[derive(Subcommand)]
pub enum Command {
    /// Print the value of an expression
    Eval(EvalArgs),
    /// Run a script as `python` would, streaming its output
    Run(RunArgs),
    /// Read one JSON request per line, and print one outcome per line, in order
    Batch(BatchArgs),
    /// Evaluate a formula for each row of a JSONL or CSV file, under the `formula` policy unless
    /// another is named
    Map(MapArgs),
    /// Read one solution with its cases per line, and print one report per line, in order
    Judge(JudgeArgs),
    /// Run a bash command: in a microVM under the usual policy, `shell`, or in process with `--policy unix`
    Shell(ShellArgs),
    /// Start an interactive session
    Repl(ReplArgs),
    /// Print the catalog of tools, for a model
    Tools(ToolsArgs),
    /// Read one tool call per line, and print each result in the call's own format
    Call(CallArgs),
    /// Serve the tools over MCP, on standard input and output
    Mcp(McpArgs),
    /// Serve runs, sessions, tools and MCP over HTTP
    Serve(ServeArgs),
    /// Let a model use the tools for a task, within hard caps
    Agent(AgentArgs),
    /// Build the caches ahead of use
    Prepare(PrepareArgs),
    /// Say what works on this machine, and why
    Doctor(DoctorArgs),
    /// Show or check a policy, or add packages to one
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// List or remove the guests that a state folder keeps
    #[command(subcommand)]
    State(StateCommand),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the licences of the software in the Python guest
    Licenses,
}

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Print every setting of a policy, after what it extends
    Show {
        #[arg(value_name = "NAME_OR_PATH", default_value = "default")]
        policy: PathBuf,
    },
    /// Pin packages and their dependencies in a policy file, which is made if need be
    Add {
        file: PathBuf,
        /// Such as sympy or "sympy<1.14"
        #[arg(value_name = "NAME", required = true)]
        packages: Vec<String>,
        /// For the microVM's Python, where wheels may be native
        #[arg(long)]
        vm: bool,
    },
    /// Say whether a policy is valid
    Check {
        #[arg(value_name = "NAME_OR_PATH")]
        policy: PathBuf,
    },
}

#[derive(Subcommand)]
pub enum StateCommand {
    /// Print each guest's digest, its size, and how many of the folder's sessions need it
    Guests {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Remove a guest. Sessions that were saved without it, and are kept elsewhere, no longer open
    Remove {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        digest: String,
    },
}

#[derive(Args)]
pub struct StateArgs {
    /// Keep the sessions in this folder, so that they outlive the process
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
}

#[derive(Args)]
pub struct UpstreamArgs {
    /// MCP servers whose tools the code may call: a file in the usual `mcpServers` form
    #[arg(long, value_name = "FILE")]
    pub upstream: Option<PathBuf>,
    /// Let these tools be called without an approval, such as 'crm.find_*'
    #[arg(long = "allow-tool", value_name = "SERVER.TOOL", requires = "upstream")]
    pub allow_tools: Vec<String>,
    /// The same, for the tools that this server marks as read-only
    #[arg(long, value_name = "SERVER", requires = "upstream")]
    pub trust_read_only: Vec<String>,
}

#[derive(Args)]
pub struct McpArgs {
    #[command(flatten)]
    pub files: ToolFileArgs,
    #[command(flatten)]
    pub state: StateArgs,
    #[command(flatten)]
    pub upstream: UpstreamArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
pub struct EvalArgs {
    /// A Python expression, or statements that end in one
    #[arg(allow_hyphen_values = true)]
    pub expr: String,
    #[command(flatten)]
    pub single: SingleRunArgs,
}

#[derive(Args)]
pub struct RunArgs {
    /// The script, or `-` to read it from standard input
    #[arg(
        required_unless_present = "code",
        conflicts_with = "code",
        id = "script",
        value_name = "FILE"
    )]
    pub script: Option<PathBuf>,
    /// The script's text
    #[arg(short = 'c', allow_hyphen_values = true)]
    pub code: Option<String>,
    /// The script's own arguments
    #[arg(last = true)]
    pub args: Vec<String>,
    #[command(flatten)]
    pub single: SingleRunArgs,
}

#[derive(Args)]
pub struct BatchArgs {
    /// The requests; standard input if left out or `-`
    #[arg(value_name = "FILE")]
    pub requests: Option<PathBuf>,
    /// How many to run at once [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub jobs: Option<u16>,
    /// Accepted for symmetry; outcomes are always JSON
    #[arg(long, hide = true)]
    pub json: bool,
    #[command(flatten)]
    pub request: RequestArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Decimal {
    Point,
    Comma,
}

#[derive(Args)]
#[command(mut_arg("result_format", |flag| flag.hide(true)))]
pub struct MapArgs {
    /// A Python expression, or statements that end in one
    #[arg(allow_hyphen_values = true)]
    pub formula: String,
    /// JSON objects, or CSV with a header; standard input if left out or `-`
    #[arg(value_name = "FILE")]
    pub rows: Option<PathBuf>,
    /// Read CSV, whatever the file's name
    #[arg(long)]
    pub csv: bool,
    /// Read CSV with this between its fields, such as '|' or 'tab' [default: what the header has]
    #[arg(long, value_name = "CHARACTER", value_parser = parse_delimiter)]
    pub delimiter: Option<u8>,
    /// The decimal mark of the CSV's numbers [default: what the file shows]
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Decimal>,
    /// Keep this column of the CSV as text, even where it looks like a number
    #[arg(long, value_name = "COLUMN")]
    pub text: Vec<String>,
    /// A variable for every row, such as `rate=1.5`
    #[arg(long = "input", value_name = "NAME=JSON", value_parser = parse_input)]
    pub inputs: Vec<(String, Value)>,
    #[command(flatten)]
    pub options: OptionFlags,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
pub struct JudgeArgs {
    /// The submissions; standard input if left out or `-`
    #[arg(value_name = "FILE")]
    pub submissions: Option<PathBuf>,
    /// How many to judge at once [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub jobs: Option<u16>,
    /// Output must be the same text, and not only the same tokens
    #[arg(long)]
    pub exact: bool,
    /// Compare output line by line, each by its tokens
    #[arg(long)]
    pub by_lines: bool,
    /// Python that runs before each solution, and before each test
    #[arg(long, value_name = "FILE")]
    pub prelude: Option<PathBuf>,
    /// The name by which tests import the solution
    #[arg(long, value_name = "NAME", default_value = "solution")]
    pub module: String,
    /// How far a float may be off, such as 1e-6
    #[arg(long, value_name = "NUMBER", default_value = "0", value_parser = parse_tolerance)]
    pub tolerance: f64,
    /// Let a tuple equal a list of the same items
    #[arg(long)]
    pub tuples_as_lists: bool,
    /// Run none of a solution's cases after one that fails
    #[arg(long)]
    pub stop_at_first_failure: bool,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
pub struct ShellArgs {
    /// The command, for bash
    #[arg(short = 'c', allow_hyphen_values = true)]
    pub command: String,
    /// Its $1, $2 and so on
    #[arg(last = true)]
    pub args: Vec<String>,
    #[command(flatten)]
    pub single: SingleRunArgs,
}

#[derive(Args)]
pub struct PrepareArgs {
    /// Also build and boot the microVM, and print its image's folder
    #[arg(long)]
    pub vm: bool,
    /// For an image: let every user read the cache, and add code for any CPU of this architecture
    #[arg(long)]
    pub shared: bool,
    /// For `scripts/release`: add the interpreter, compiled for any CPU, to this package's folder
    #[arg(long, hide = true)]
    pub ship: Option<PathBuf>,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
pub struct ReplArgs {
    #[command(flatten)]
    pub request: RequestArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
pub struct ToolsArgs {
    /// openai, responses, anthropic or mcp
    #[arg(long, default_value = "openai")]
    pub format: Format,
    #[command(flatten)]
    pub upstream: UpstreamArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
pub struct CallArgs {
    /// The calls; standard input if left out or `-`
    #[arg(value_name = "FILE")]
    pub calls: Option<PathBuf>,
    /// How many to run at once
    #[arg(long, short, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..=64))]
    pub jobs: u16,
    #[command(flatten)]
    pub files: ToolFileArgs,
    #[command(flatten)]
    pub state: StateArgs,
    #[command(flatten)]
    pub upstream: UpstreamArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
pub struct ServeArgs {
    /// Any address but loopback needs --tokens. Port 0 picks a free one
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8377")]
    pub listen: SocketAddr,
    /// A file of callers, each with a bearer token, a policy and a quota
    #[arg(long, value_name = "FILE")]
    pub tokens: Option<PathBuf>,
    /// A name by which clients reach this server
    #[arg(long = "allow-host", value_name = "NAME")]
    pub allow_hosts: Vec<String>,
    /// An Origin header to accept, such as https://app.example
    #[arg(long = "allow-origin", value_name = "ORIGIN")]
    pub allow_origins: Vec<String>,
    /// Calls that each caller may have running
    #[arg(long, value_name = "N", default_value_t = 32)]
    pub concurrency: u16,
    /// Calls that each caller may have waiting; more get a 429 [default: 128, or 4096 with
    /// --sandbox-fusion]
    #[arg(long, value_name = "N")]
    pub queue: Option<u16>,
    /// Also answer POST /run_code as SandboxFusion does, for trainers such as verl
    #[arg(long)]
    pub sandbox_fusion: bool,
    /// The largest request
    #[arg(long, value_name = "SIZE", default_value = "16MiB", value_parser = units::parse_size)]
    pub max_body: u64,
    /// Memory for each caller's requests that wait and answers that are unread [default: 256MiB, or
    /// 5 times --max-body]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    pub max_buffered: Option<u64>,
    /// Connections open at once; those without a token give way first
    #[arg(long, value_name = "N", default_value = "4096")]
    pub max_connections: std::num::NonZeroU32,
    /// How long a client may take over its headers, its body, or reading
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = units::parse_duration)]
    pub client_timeout: Duration,
    #[command(flatten)]
    pub state: StateArgs,
    #[command(flatten)]
    pub upstream: UpstreamArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
pub struct AgentArgs {
    /// What the model should do
    pub task: String,
    /// An OpenAI-compatible API, such as http://127.0.0.1:8000/v1
    #[arg(long, value_name = "URL")]
    pub base_url: String,
    /// The model's name there
    #[arg(long, value_name = "NAME")]
    pub model: String,
    /// The environment variable that holds the API key, if one is needed
    #[arg(long, value_name = "VARIABLE", default_value = "OPENAI_API_KEY")]
    pub key_env: String,
    /// A system prompt
    #[arg(long, value_name = "TEXT")]
    pub system: Option<String>,
    /// The cap on requests to the model
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub max_turns: u32,
    /// The cap on tool calls
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub max_calls: u32,
    /// The cap on the whole task's time
    #[arg(long, value_name = "TIME", default_value = "10min", value_parser = units::parse_duration)]
    pub max_time: Duration,
    /// Print the ending and the whole conversation as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub upstream: UpstreamArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
pub struct DoctorArgs {
    /// Print the findings as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
pub struct SingleRunArgs {
    /// Print the whole outcome as one line of JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub request: RequestArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct RequestArgs {
    /// A global variable, such as `x=20` or `name='"Ada"'`
    #[arg(long = "input", value_name = "NAME=JSON", value_parser = parse_input)]
    pub inputs: Vec<(String, Value)>,
    /// Copy a file into the working directory
    #[arg(long = "file", value_name = "HOST_PATH[:NAME]", value_parser = parse_placement)]
    pub files: Vec<Placement>,
    /// Show a file or folder there read-only; it must be below the policy's mount_roots
    #[arg(long = "mount", value_name = "HOST_PATH[:NAME]", value_parser = parse_placement)]
    pub mounts: Vec<Placement>,
    /// Save new and changed files in this folder; in a batch, under each line's number
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub options: OptionFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Files")]
pub struct ToolFileArgs {
    /// Start every call and session with a copy of this file
    #[arg(long = "file", value_name = "HOST_PATH[:NAME]", value_parser = parse_placement)]
    pub files: Vec<Placement>,
    /// Show this file or folder to every call and session, read-only
    #[arg(long = "mount", value_name = "HOST_PATH[:NAME]", value_parser = parse_placement)]
    pub mounts: Vec<Placement>,
    /// Save each call's new and changed files in this folder, and never over another file
    #[arg(long, value_name = "DIR", value_parser = parse_host_path)]
    pub out: Option<PathBuf>,
    /// The most to save there in all
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = units::parse_size)]
    pub out_limit: u64,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Policy")]
pub struct SandboxArgs {
    /// pure, formula, default, data, analysis, science, shell, math, or a policy file
    #[arg(long, value_name = "NAME_OR_PATH")]
    pub policy: Option<PathBuf>,
    /// Append a record of each run to this file
    #[arg(long, value_name = "FILE")]
    pub audit: Option<PathBuf>,
    /// Wall time for each run, such as 2s
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    pub timeout: Option<Duration>,
    /// Units of work for each run
    #[arg(long, value_name = "N")]
    pub fuel: Option<u64>,
    /// Memory for each run, such as 64MiB
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    pub memory: Option<u64>,
    /// How much of each output stream to keep, such as 8MiB
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    pub output: Option<u64>,
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        [one] => Ok(*one),
        _ => Err("give one ASCII character, or tab"),
    }
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    let is_sound = |number: &f64| number.is_finite() && *number >= 0.0;
    text.parse().ok().filter(is_sound).ok_or("give a number that is not negative, like 1e-6")
}

fn parse_input(text: &str) -> Result<(String, Value), String> {
    let (name, json) = text.split_once('=').ok_or("write it like x=20")?;
    let value = Value::from_json(json).map_err(|why| {
        format!("the value is not JSON ({why}); text needs quotes, like {name}='\"text\"'")
    })?;
    Ok((name.trim().into(), value))
}

/// One of the host's files, and its name in the workspace.
#[derive(Clone)]
pub struct Placement {
    pub host_path: PathBuf,
    pub name: String,
}

fn parse_placement(text: &str) -> Result<Placement, String> {
    let named = text.rsplit_once(':').filter(|_| !Path::new(text).exists());
    let own_name = || Path::new(text).file_name()?.to_str().map(|name| (text, name));
    let (host_path, name) = named.or_else(own_name).ok_or("give it a name, like .:data")?;
    let expanded = parse_host_path(host_path)?;
    std::fs::metadata(&expanded).map_err(|error| format!("cannot read {host_path}: {error}"))?;
    Ok(Placement { host_path: expanded, name: name.into() })
}

/// An MCP client starts its server with no shell, which would have expanded `~`.
fn parse_host_path(text: &str) -> Result<PathBuf, String> {
    let Some(rest) = text.strip_prefix("~/") else { return Ok(text.into()) };
    Ok(std::env::home_dir().ok_or("there is no home for `~`")?.join(rest))
}
