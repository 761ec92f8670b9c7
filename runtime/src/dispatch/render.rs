//! Fits an outcome into what a model can read.
//!
//! - Assumes: the outcome is within the policy's limits.
//! - Does not trust: its text.

use serde_json::{Value as Json, json};
use wardian_formats::text::{brief, cut, json_text};

use super::content::{Content, object, would_be_rounded};
use wardian_base::Result;
use wardian_data::{Outcome, Pending, Status, Value, policy};
use wardian_formats::images::{self, Picture};

const MOST_IMAGES: usize = 4;
/// Those that cannot be shown count too, since each has to be decoded.
const MOST_IMAGES_TRIED: usize = 8;

/// Calls `render` with less and less room for each of its parts, until the whole fits.
pub(super) fn fit(limit: usize, render: impl Fn(usize) -> Value) -> Content {
    let mut room = limit;
    loop {
        let content = Content::object(render(room));
        if content.text.len() <= limit || room == 0 {
            return content;
        }
        room = room * 7 / 8;
    }
}

pub(super) fn is_error(outcome: &Outcome, tools: &policy::Tools) -> bool {
    match outcome.status {
        Status::Ok | Status::Suspended => false,
        Status::Exited if outcome.exit_code == Some(0) => false,
        Status::Exception | Status::Exited => tools.exception_is_error,
        _ => true,
    }
}

/// Each that is not among them is named in a warning, or counted in one.
async fn images_of(outcome: &mut Outcome, most: usize) -> Result<Vec<Picture>> {
    let files = outcome.files.iter();
    let mut candidates = files.filter_map(|file| Some((file, images::format_of(&file.content)?)));
    let mut images = Vec::new();
    for _ in 0..MOST_IMAGES_TRIED {
        let Some((file, format)) = (images.len() < most).then(|| candidates.next()).flatten()
        else {
            break;
        };
        match images::check(file.content.clone(), format).await? {
            Ok(image) => images.push(image),
            Err(why) => outcome.warnings.push(not_shown(&file.path, &why)),
        }
    }
    if let Some((first, _)) = candidates.next() {
        let why = match most {
            0 => "the call failed".into(),
            _ => format!("a result has at most {most}"),
        };
        let which = match candidates.count() {
            0 => format!("the image {:?} is", brief(&first.path)),
            more => format!("the image {:?} and {more} more are", brief(&first.path)),
        };
        outcome
            .warnings
            .push(format!("{which} not shown, because {why}; in a session, read_file shows one"));
    }
    Ok(images)
}

pub(super) async fn outcome(
    mut outcome: Outcome,
    is_new_session: bool,
    tools: &policy::Tools,
) -> Result<Content> {
    let is_error = is_error(&outcome, tools);
    // Anthropic refuses an image in an error, and MCP's clients pass both on.
    let images = images_of(&mut outcome, if is_error { 0 } else { MOST_IMAGES }).await?;
    let mut content = fit(tools.output as usize, |room| fields(&outcome, is_new_session, room));
    if let Some(Value::Dict(fields)) = &mut content.structured
        && let Some((key, result)) = fields.iter_mut().find(|it| it.0.as_str() == Some("result"))
        && would_be_rounded(result)
    {
        *key = "result_repr".into();
        *result = json_text(result).into();
    }
    Ok(Content { images, is_error, files: outcome.files, ..content })
}

pub(super) fn not_shown(path: &str, why: &str) -> String {
    format!("the image {:?} cannot be shown, because {why}", brief(path))
}

/// Leaves out what is empty, to spare the model's tokens.
fn fields(outcome: &Outcome, is_new_session: bool, room: usize) -> Value {
    let mut is_cut = outcome.truncated;
    let mut text = |text: &str| {
        is_cut |= text.len() > room;
        Value::from(cut(text, room))
    };
    let mut fields = vec![("ok", outcome.ok().into()), ("status", outcome.status.as_str().into())];
    if let (Some(result), Some(repr)) = (&outcome.result, &outcome.result_repr) {
        let is_small = repr.len() <= room
            && wardian_data::value::wire::Writer::new().value(result, 8 * room as u64).is_ok();
        fields.push(match is_small && result.as_json().is_some() {
            true => ("result", result.clone()),
            false => ("result_repr", text(repr)),
        });
    }
    for (name, output) in [("stdout", &outcome.stdout), ("stderr", &outcome.stderr)] {
        fields.extend((!output.is_empty()).then(|| (name, text(output))));
    }
    fields.extend(outcome.exit_code.map(|code| ("exit_code", code.into())));
    if let Some(error) = &outcome.error {
        let parts = [
            ("type", &error.type_name),
            ("message", &error.message),
            ("traceback", &error.traceback),
        ];
        fields.push(("error", parts.into_iter().map(|(name, part)| (name, text(part))).collect()));
    }
    let most_items = room / 64;
    let warnings: Vec<_> =
        outcome.warnings.iter().take(most_items).map(|warning| text(warning)).collect();
    let mut listed = outcome.files.iter();
    let files: Vec<_> =
        listed.by_ref().take(most_items).map(|f| file(&f.path, f.content.len() as u64)).collect();
    let pending = |call: &Pending| {
        let fields = call.as_plain_value();
        let is_small = |field: &(_, Value)| json_text(&field.1).len() <= room.max(64);
        fields.into_iter().filter(is_small).collect::<Value>()
    };
    let pending: Vec<_> = outcome.pending.iter().take(most_items).map(pending).collect();
    is_cut |= pending.len() < outcome.pending.len();
    is_cut |= warnings.len() < outcome.warnings.len() || listed.next().is_some();
    fields.extend(
        [("warnings", warnings), ("files", files), ("pending", pending)]
            .into_iter()
            .filter(|(_, all)| !all.is_empty())
            .map(|(name, all)| (name, all.into())),
    );
    fields.extend(
        [
            ("new_session", is_new_session),
            ("rolled_back", outcome.rolled_back),
            ("truncated", is_cut),
        ]
        .into_iter()
        .filter(|(_, is)| *is)
        .map(|(name, is)| (name, is.into())),
    );
    fields.push(("isolation", outcome.isolation.as_str().into()));
    fields.into_iter().collect()
}

pub(super) fn file(path: &str, size: u64) -> Value {
    object([("path", path.into()), ("size", size.into())])
}

pub(super) fn outcome_schema() -> Json {
    let text = json!({"type": "string"});
    let flag = json!({"type": "boolean"});
    json!({
        "type": "object",
        "required": ["ok", "status"],
        "properties": {
            "ok": flag, "status": text, "stdout": text, "stderr": text, "isolation": text,
            "result": {"description": "The result, where JSON holds it exactly"},
            "result_repr": {"type": "string", "description": "Otherwise, its repr"},
            "exit_code": {"type": "integer"},
            "error": {"type": "object", "properties": {"type": text, "message": text, "traceback": text}},
            "warnings": {"type": "array", "items": text},
            "files": {"type": "array", "items": {"type": "object", "properties": {"path": text, "size": {"type": "integer"}}}},
            "pending": {"type": "array", "items": {"type": "object"}},
            "new_session": flag, "rolled_back": flag, "truncated": flag,
        },
    })
}
