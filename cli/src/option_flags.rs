//! A flag for each of the library's options that has one.
//!
//! - Assumes: the flags are the operator's.
//! - Does not trust: that they are well formed.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use wardian::named::{self, BadValue, Form, NamedOption};
use wardian::{Request, Value};

/// The options that were given, each with a value that it takes.
pub struct OptionFlags(Vec<(&'static NamedOption, Value)>);

impl OptionFlags {
    pub fn apply(&self, mut request: Request) -> Request {
        for (option, value) in &self.0 {
            request = option.set(request, value.clone()).expect("`read` has tried it");
        }
        request
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(option, _)| option.name == name)
    }
}

fn read(option: &NamedOption, text: &str) -> Result<Value, BadValue> {
    let value = match (option.form, text.parse::<u64>()) {
        (Form::Number, Ok(number)) => number.into(),
        _ => Value::from(text),
    };
    option.set(Request::new(""), value.clone()).map(|_| value)
}

impl Args for OptionFlags {
    fn augment_args(mut command: Command) -> Command {
        for option in named::ALL {
            let Some(flag) = option.flag else { continue };
            let argument = Arg::new(option.name)
                .long(option.name.replace('_', "-"))
                .value_name(flag.value_name)
                .help(flag.help)
                .value_parser(move |text: &str| read(option, text));
            command = command.arg(argument);
        }
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for OptionFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let flagged = named::ALL.iter().filter(|option| option.flag.is_some());
        let given = |option: &'static NamedOption| {
            Some((option, matches.get_one::<Value>(option.name)?.clone()))
        };
        Ok(Self(flagged.filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
