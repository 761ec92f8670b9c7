//! A guest's images, whole and damaged. One that is let through can be decoded.

use std::io::Cursor;

use arbitrary::Result;
use image::ImageFormat::{Gif, Jpeg, Png, WebP};
use image::RgbImage;

use super::generate::{damage, pick};
use super::{Input, allocation};
use wardian_formats::images::{fit, format_of};

pub fn images(input: &mut Input<'_>) -> Result<()> {
    let (width, height) = (pick(input, &[1, 9, 2001])?, pick(input, &[1, 9])?);
    let (whole, mut bytes) =
        (RgbImage::from_fn(width, height, |x, _| [x as u8; 3].into()), Vec::new());
    whole.write_to(&mut Cursor::new(&mut bytes), pick(input, &[Png, Jpeg, Gif, WebP])?).unwrap();
    let bytes = damage(input, bytes)?;
    let Some(format) = format_of(&bytes) else { return Ok(()) };
    if let Ok(sent) = allocation::within(1 << 30, || fit(bytes, format)) {
        let decoded = image::load_from_memory(&sent.bytes).unwrap();
        assert!(decoded.width().max(decoded.height()) <= 2000);
        assert_eq!(format_of(&sent.bytes).unwrap().to_mime_type(), sent.media_type);
    }
    Ok(())
}
