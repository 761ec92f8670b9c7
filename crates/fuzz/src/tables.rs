//! Arrays and tables from a guest, with fields that nearly agree.

use arbitrary::Result;

use super::generate::{damage, encoded, pick, several, text, value};
use super::{Input, allocation, scene};
use wardian_data::value::record;
use wardian_data::value::wire::{Reader, Writer};
use wardian_data::{Request, Value};

fn nearly(input: &mut Input<'_>, right: usize) -> Result<usize> {
    Ok(if input.ratio(1, 24)? { pick(input, &[0, right + 1, 1 << 31, 1 << 62])? } else { right })
}

fn filled(input: &mut Input<'_>, right: usize) -> Result<Value> {
    let byte = |input: &mut Input<'_>| {
        let any = input.arbitrary()?;
        pick(input, &[0, 0, 0, 1, 0x80, 0xff, any])
    };
    let count = nearly(input, right)?.min(right + 1);
    Ok(Value::Bytes((0..count).map(|_| byte(input)).collect::<Result<_>>()?))
}

fn array(input: &mut Input<'_>, shape: &[usize]) -> Result<Vec<Value>> {
    let types = [("bool", 1), ("int16", 2), ("uint64", 8), ("float16", 2), ("complex64", 8)];
    let more = [
        ("datetime64[D]", 8),
        ("datetime64[ns]", 8),
        ("timedelta64[s]", 8),
        ("str", 0),
        ("object", 0),
    ];
    let ((dtype, size), count) = (pick(input, &[types, more].concat())?, shape.iter().product());
    let items = match dtype {
        "str" => (0..count).map(|_| text(input)).collect::<Result<Vec<_>>>()?.into(),
        "object" => (0..count).map(|_| value(input, 1)).collect::<Result<Vec<_>>>()?.into(),
        _ => filled(input, count * size)?,
    };
    let shape = shape.iter().map(|length| nearly(input, *length).map(Value::from));
    Ok(vec![dtype.into(), Value::Tuple(shape.collect::<Result<_>>()?), items])
}

fn column(input: &mut Input<'_>, rows: usize) -> Result<Value> {
    let categories = input.ratio(1, 4)?.then_some(2);
    let count = categories.unwrap_or(rows);
    let (name, items) = (value(input, 1)?, array(input, &[count])?);
    let is_of_times = items[0].as_str().is_some_and(|dtype| dtype.starts_with("datetime"));
    let zone = pick(input, &[None, Some("Europe/Oslo"), Some("+02:00"), Some("../x")])?;
    let missing = if input.ratio(1, 4)? { filled(input, count)? } else { Value::None };
    let codes =
        (0..rows).map(|_| pick(input, &[0, 0, 1, 1, 1, -1, -1, 2, -2]).map(i32::to_le_bytes));
    let codes = codes.collect::<Result<Vec<_>>>()?;
    let (zone, codes) = (zone.filter(|_| is_of_times), categories.map(|_| codes.as_flattened()));
    Ok(Value::Tuple(vec![
        name,
        Value::Tuple(items),
        missing,
        zone.into(),
        codes.into(),
        false.into(),
    ]))
}

pub fn tables(input: &mut Input<'_>) -> Result<()> {
    let (kind, fields) = if input.arbitrary()? {
        let shape = several(input, 3, |input| input.int_in_range(0..=3))?;
        (record::ARRAY, array(input, &shape)?)
    } else {
        let rows = input.int_in_range(0..=3)?;
        let (columns, index) =
            (several(input, 3, |i| column(i, rows))?, several(input, 2, |i| column(i, rows))?);
        (
            record::TABLE,
            vec![columns.into(), index.into(), vec![()].into(), input.ratio(1, 8)?.into()],
        )
    };
    let mut writer = Writer::new();
    writer.record(kind);
    writer.encoded(&encoded(&Value::Tuple(fields)));
    let frame = damage(input, writer.finish())?;
    // Checked fields take the place of the plain ones, a column at a time.
    let decode = || Reader(&frame).value(u64::MAX);
    let Ok(decoded) = allocation::within(6 * frame.len() + 4096, decode) else { return Ok(()) };
    let listing = match &decoded {
        Value::Array(array) => array.values().map(drop).count().to_string(),
        Value::Table(table) => table.rows().map(drop).count().to_string(),
        _ => return Ok(()),
    };
    // The guest's `frames.py` is also the host package's, and must read all that gets this far.
    let code = "n = len(x.rows()) if hasattr(x, 'rows') else len(x._flat())\n\
        x.index if hasattr(x, 'rows') else x.tolist() if n else 0\n\
        print(n, end='')\nx";
    let request = Request::new(code).input("x", decoded.clone());
    let outcome = scene::sandbox().run_blocking(request).unwrap();
    // Damage can also make an item that Python cannot hold, such as a set of lists.
    if outcome.status != wardian_data::Status::Rejected {
        assert_eq!((outcome.ok(), &outcome.stdout), (true, &listing), "{outcome:?}");
    }
    Ok(())
}
